"""A fit's network and optimizer, on a borrowed loop."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from .._core.validation import Rows
from .._estimator import Problem
from .._neighbors.neighborhoods import make_objective
from ._averaging import RunningAverage
from ._dense import block_rows, for_columns, forward, glorot_weights, in_blocks
from ._forks import check_not_forked
from ._keras_callbacks import NO_CALLBACKS, KerasCallbacks
from ._keras_models import (
    architecture,
    build_model,
    constant_rate,
    describe_optimizer,
    keras_predict,
    make_optimizer,
)
from ._loop import CompiledLoop, Shape, borrow, shared_width, zero_padded
from ._records import Layers, Settings, State, Weights
from ._restraint import Restraint
from ._tensorflow import keras

DIVERGED = 1e4  # times the loss of predicting the mean


@contextmanager
def borrow_learner(
    settings: Settings, problem: Problem, earlier: State | None
) -> Iterator["Learner"]:
    """Lend a learner that starts from new weights, or from where an `earlier` fit ended."""
    check_not_forked()
    network, rng = settings.network, np.random.default_rng(problem.seed)
    n_rows, n_features = problem.train.X.shape
    optimizer = make_optimizer(settings.optimizer, settings.learning_rate)
    width = shared_width(n_features) if _may_pad(settings, optimizer) else n_features
    shape = Shape.of(n_rows, width, settings.batch_size)
    design: Hashable | None
    restraint = None
    if isinstance(network, Layers):
        model, design = None, network
        weights = glorot_weights([n_features, *network.hidden_layer_sizes, 1], rng)
        if settings.epochs == "auto":
            restraint, shape = Restraint.of(problem.train.X), shape._replace(restrained=True)
            weights[0] = zero_padded(weights[0] * restraint.pace, width, weights[0].shape[1])
    else:
        model = build_model(network, n_features, problem.seed, optimizer)
        design, weights = architecture(model), model.get_weights()
        design = design and (design, model.dtype_policy.name)
        optimizer = getattr(model, "optimizer", None) or optimizer

    def make() -> CompiledLoop:
        built = model or build_model(network, width, problem.seed)
        built.compile(optimizer)  # which adds loss scaling to a mixed_float16 model
        return CompiledLoop(built, shape)

    rate = constant_rate(optimizer)
    # A schedule or an optimizer of the user's may depend on more than its configuration.
    stock = getattr(optimizer, "inner_optimizer", optimizer).__module__.startswith("keras.")
    key = shape, design, describe_optimizer(optimizer), keras.config.floatx()
    with borrow(key if design and stock and rate is not None else None, make) as loop:
        seeds = [rng.integers(2**31, size=2) for _ in _seed_variables(loop.model)]
        first = {"shuffle": rng.bit_generator.state, "dropout_state": seeds}
        if earlier:
            weights, first = earlier.weights, first | _still_usable(earlier.resume, loop)
        if restraint:
            loop.restrain(restraint)
        yield Learner(loop, settings, weights, first, rate)


def _may_pad(settings: Settings, optimizer: Any) -> bool:
    """Tell whether further inputs, which are always 0, would go unnoticed.

    Callbacks and a warm start see the variables, and some optimizers depend on a kernel's shape.
    """
    automatic = isinstance(settings.network, Layers) and settings.epochs == "auto"
    seen = settings.callbacks or settings.warm_start
    return automatic and not seen and isinstance(optimizer, keras.optimizers.Adam)


def _still_usable(resume: dict[str, Any], loop: CompiledLoop) -> dict[str, Any]:
    """Leave out the state of an optimizer or of dropout whose settings have changed since."""
    usable = dict(resume)
    if resume.get("optimizer") != describe_optimizer(loop.optimizer):
        usable.pop("optimizer_state", None)
    if len(resume.get("dropout_state", ())) != len(_seed_variables(loop.model)):
        usable.pop("dropout_state", None)
    return usable


def _seed_variables(model: Any) -> list[Any]:
    return [variable for variable in model.variables if variable.name == "seed_generator_state"]


class Learner:
    """Trains a network by epochs. Each `start` goes back to the same weights and random streams.

    With ``epochs="auto"``, the weights that it gives out are a running average.
    """

    def __init__(
        self,
        loop: CompiledLoop,
        settings: Settings,
        weights: Weights,
        resume: dict[str, Any],
        rate: float | None,
    ) -> None:
        self.model, self._loop, self._settings = loop.model, loop, settings
        self._first_weights, self._first, self._rate = weights, resume, rate
        self._built_in = isinstance(settings.network, Layers)

    def start(self, rows: Rows, k_neighbors: int) -> None:
        """Give every variable its first value, and load the rows to train on."""
        loop, settings = self._loop, self._settings
        loop.start(self._first_weights, self._first.get("optimizer_state"))
        if self._rate is not None:
            loop.optimizer.learning_rate = self._rate
        seeds = zip(_seed_variables(self.model), self._first["dropout_state"], strict=True)
        for variable, seed in seeds:
            variable.assign(seed)
        self._rng = np.random.default_rng()
        self._rng.bit_generator.state = self._first["shuffle"]
        self._average = RunningAverage() if settings.epochs == "auto" else None
        self._set_aside: Weights = []  # the trained weights, while the model holds their average
        self._n_rows = len(rows.y)
        objective = make_objective(rows, k_neighbors, settings.loss, settings.max_ratio)
        self._loss_limit = DIVERGED * (1 + objective.mean_loss(np.zeros(self._n_rows)))
        loop.load(rows.X, objective)

    @property
    def steps_an_epoch(self) -> int:
        """The number of batches."""
        return -(-self._n_rows // self._loop.shape.batch_size)

    @property
    def max_epochs(self) -> int:
        """The most that one call of `train` can take."""
        if not self._built_in:  # it may have weights that the loop does not record
            return 1
        return max(1, min(self._loop.max_rounds, self._loop.max_rows // self._n_rows))

    def train(
        self, n_epochs: int, callbacks: KerasCallbacks = NO_CALLBACKS
    ) -> tuple[np.ndarray, Weights]:
        """Return each epoch's mean loss, and the weights with a leading axis of epochs."""
        self._take_back_average()
        rows = np.tile(np.arange(self._n_rows), (n_epochs, 1))
        order = self._rng.permuted(rows, axis=1, out=rows).ravel()
        step = self._loop.shape.batch_size if callbacks.want_batches else self._loop.max_rows
        total = np.zeros(n_epochs)
        for number, start in enumerate(range(0, len(order), step)):
            callbacks.begin_batch(number)
            loss, weights = self._loop.run(order[start : start + step], n_epochs)
            total += loss
            callbacks.end_batch(number, total[0] / min(start + step, len(order)))
        if not self._built_in:
            weights = [weight[None] for weight in self.model.get_weights()]
        self._check_converging(total / self._n_rows, weights)
        return total / self._n_rows, self._average.add(weights) if self._average else weights

    def publish(self) -> None:
        """Make the model hold the last weights that `train` returned, until it is called again."""
        if self._average and self._average.weights and not self._set_aside:
            self._set_aside = self.model.get_weights()
            self.model.set_weights(self._average.weights)

    def predict(self, weights: Weights, X: np.ndarray) -> np.ndarray:
        """Predict ``(n_epochs, n)`` with the weights that `train` has just returned."""
        if isinstance(self._settings.network, Layers):
            activation = self._settings.network.activation
            predict = partial(forward, for_columns(weights, X.shape[1]), activation)
            return in_blocks(lambda rows: predict(rows.T), X, block_rows(weights))
        self.publish()
        return keras_predict(self.model, X)[None]

    def finish(self) -> dict[str, Any]:
        """Let the optimizer conclude, and return what a warm start needs besides the weights."""
        loop = self._loop
        loop.optimizer.finalize_variable_values(self.model.trainable_variables)
        resume: dict[str, Any] = {"shuffle": self._rng.bit_generator.state}
        if self._settings.warm_start:
            resume |= {
                "optimizer": describe_optimizer(loop.optimizer),
                "optimizer_state": loop.optimizer_state(),
                "dropout_state": [variable.numpy() for variable in _seed_variables(self.model)],
            }
        return resume

    def _take_back_average(self) -> None:
        """Undo `publish`, but for the weights that a callback has set since."""
        if self._average and self._set_aside:
            parts = self.model.get_weights(), self._average.weights, self._set_aside
            self.model.set_weights(
                [np.where(now == shown, own, now) for now, shown, own in zip(*parts, strict=True)]
            )
            self._set_aside = []

    def _check_converging(self, loss: np.ndarray, weights: Weights) -> None:
        finite = all(np.isfinite(weight[-1]).all() for weight in weights)
        if not (finite and (loss < self._loss_limit).all()):
            rate = float(keras.ops.convert_to_numpy(self._loop.optimizer.learning_rate))
            raise ValueError(
                f"Training diverged at learning_rate={rate:.3g}: the loss reached "
                f"{loss.max():.3g}. Lower learning_rate, or max_ratio if it is large."
            )
