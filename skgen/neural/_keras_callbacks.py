"""Keras' callbacks, driven from outside the compiled loop."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._core.loss import BASE_LOSSES
from ._tensorflow import keras
from ._validation_scores import Predict, ValidationScores

BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")


class KerasCallbacks:
    """Calls the hooks that Keras' ``fit`` calls, with logs in the units of ``history_``."""

    def __init__(self, callbacks: Sequence[Any], loss: str, y_scale: float) -> None:
        self._callbacks = callbacks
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
        self._y_scale, self._loss_scale = y_scale, BASE_LOSSES[loss].unit(y_scale)
        self._logs: dict[str, float] = {}

    @contextmanager
    def watching(self, model: Any, epochs: range, n_steps: int) -> Iterator[None]:
        """Announce the start and the end of training, for `epochs` of `n_steps` batches."""
        self._model, self._epoch = model, epochs.start
        model.stop_training = False
        self._call("set_params", {"epochs": epochs.stop, "steps": n_steps, "verbose": 0})
        self._call("set_model", model)
        try:
            self._call("on_train_begin", {})
            yield
            self._call("on_train_end", self._logs)
        finally:
            self._call("set_model", None)  # other fits reuse the model, and pickles must lack it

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


NO_CALLBACKS = KerasCallbacks((), "absolute_error", 1.0)
