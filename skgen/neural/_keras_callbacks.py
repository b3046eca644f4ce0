"""Keras' callbacks, driven from outside the compiled loop."""

from typing import TYPE_CHECKING, Self

import numpy as np

from .._core.loss import BASE_LOSSES
from .._estimator import Problem
from ._loop import CompiledLoop
from ._tensorflow import keras
from ._validation_scores import Predict, ValidationScores

if TYPE_CHECKING:
    from ._mlp import CorrectedMLPRegressor

BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class KerasCallbacks:
    """Calls the hooks that Keras' ``fit`` calls, with logs in the units of ``history_``."""

    def __init__(
        self, estimator: "CorrectedMLPRegressor", problem: Problem, loop: CompiledLoop
    ) -> None:
        self._callbacks, self._model = list(estimator.callbacks or ()), loop.model
        for callback in self._callbacks:
            if not isinstance(callback, keras.callbacks.Callback):
                raise TypeError(
                    f"callbacks must be Keras callbacks, got {callback!r}. "
                    "scikit-learn's callbacks go to set_callbacks."
                )
        self.want_batches = any(
            getattr(getattr(callback, hook), "__func__", None)
            is not getattr(keras.callbacks.Callback, hook)
            for callback in self._callbacks
            for hook in BATCH_HOOKS
        )
        self._y_scale = problem.scaling.y_scale
        self._loss_scale = BASE_LOSSES[estimator.loss].unit(self._y_scale)
        self._epoch = len(estimator.history_["loss"]) if problem.warm else 0
        self._params = {
            "epochs": self._epoch + estimator.epochs,
            "steps": -(-len(problem.train.y) // loop.shape.batch_size),
            "verbose": 0,
        }
        self._logs: dict[str, float] = {}

    def __enter__(self) -> Self:
        self._model.stop_training = False
        self._call("set_params", self._params)
        self._call("set_model", self._model)
        self._call("on_train_begin", {})
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is None:
            self._call("on_train_end", self._logs)
        self._call("set_model", None)  # other fits will reuse the model, and pickles must lack it

    def begin_epoch(self) -> None:
        """Announce the next epoch."""
        self._call("on_epoch_begin", self._epoch, {})

    def end_epoch(
        self, values: dict[str, np.ndarray], scores: ValidationScores | None, predict: Predict
    ) -> bool:
        """Report one epoch's standardized values, and return whether a callback asks to stop."""
        if not self._callbacks:
            return False
        if scores:
            values = values | {"val_loss": scores.mean_loss(predict)}
        units = {"loss": self._loss_scale, "val_loss": self._loss_scale, "val_mae": self._y_scale}
        self._logs = {name: float(value[0]) * units.get(name, 1) for name, value in values.items()}
        self._call("on_epoch_end", self._epoch, self._logs)
        self._epoch += 1
        return bool(self._model.stop_training)

    def begin_batch(self, number: int) -> None:
        """Announce a batch."""
        self._call("on_train_batch_begin", number, {})

    def end_batch(self, number: int, mean_loss: float) -> None:
        """Report the epoch's standardized loss so far."""
        self._call("on_train_batch_end", number, {"loss": mean_loss * self._loss_scale})

    def _call(self, hook: str, *arguments: object) -> None:
        for callback in self._callbacks:
            getattr(callback, hook)(*arguments)
