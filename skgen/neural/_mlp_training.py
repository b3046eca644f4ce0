"""Training of one network under the thesis' loss."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._core.loss import row_loss
from .._estimator import Problem
from .._neighbors.neighborhoods import make_objective
from ._dense import block_rows, forward, glorot_weights, in_blocks
from ._keras_callbacks import KerasCallbacks
from ._keras_models import architecture, build_model, dense_model, keras_predict, make_optimizer
from ._loop import CompiledLoop, Shape, borrow, capacity, power_of_two
from ._tensorflow import keras
from ._validation_scores import EarlyStopping, ValidationScores

if TYPE_CHECKING:
    from ._mlp import CorrectedMLPRegressor

N_TERMS = 5  # the fields of an Objective that have one value a row; the others are constants
N_CONSTANTS = 3
DIVERGED = 1e4  # times the loss of predicting the mean


class Trained(NamedTuple):
    """What training leaves."""

    weights: list[np.ndarray]
    best_epoch: int | None
    resume: dict[str, Any]  # what a warm start goes on from, besides the weights


def train(
    estimator: "CorrectedMLPRegressor",
    problem: Problem,
    snapshot: Callable[[list[np.ndarray]], dict[str, Any]],
) -> Trained:
    """Run the estimator's epochs; `snapshot` turns weights into fitted attributes."""
    rng = np.random.default_rng(problem.seed)
    with _started_loop(estimator, problem, rng) as loop:
        epochs = _Epochs(estimator, problem, loop, rng)
        epochs.run(snapshot)
        loop.optimizer.finalize_variable_values(loop.model.trainable_variables)
        if epochs.stopping:
            loop.model.set_weights(epochs.stopping.weights)
        resume: dict[str, Any] = {"shuffle": rng.bit_generator.state}
        if estimator.warm_start:
            resume |= {
                "optimizer": _describe(loop.optimizer),
                "optimizer_state": loop.optimizer_state(),
                "dropout_state": [variable.numpy() for variable in _seed_variables(loop.model)],
            }
        best_epoch = epochs.stopping.best_epoch if epochs.stopping else None
        return Trained(loop.model.get_weights(), best_epoch, resume)


@contextmanager
def _started_loop(
    estimator: "CorrectedMLPRegressor", problem: Problem, rng: np.random.Generator
) -> Iterator[CompiledLoop]:
    """Lend a loop in which every variable has this fit's first value."""
    n_rows, n_features = problem.train.X.shape
    batch_size = min(int(estimator.batch_size), power_of_two(max(n_rows, 32)))
    shape = Shape(capacity(n_rows, n_features), n_features, N_TERMS, N_CONSTANTS, batch_size)
    optimizer = make_optimizer(estimator.optimizer, estimator.learning_rate)
    design: Hashable | None
    if estimator.model is None:
        layers = estimator._dense_layers()
        model, design = None, tuple(layers.items())
        weights = glorot_weights([n_features, *layers["hidden_layer_sizes"], 1], rng)
    else:
        model = build_model(estimator.model, n_features, problem.seed, optimizer)
        design, weights = architecture(model), model.get_weights()
        optimizer = getattr(model, "optimizer", None) or optimizer

    def make() -> CompiledLoop:
        built = model or build_model(partial(dense_model, **layers), n_features, problem.seed)
        built.compile(optimizer)
        return CompiledLoop(built, built.optimizer, row_loss, shape)

    rate = optimizer.get_config()["learning_rate"]
    # A schedule or an optimizer of the user's may depend on more than its configuration.
    shared = design and isinstance(rate, float) and optimizer.__module__.startswith("keras.")
    with borrow((shape, design, _describe(optimizer)) if shared else None, make) as loop:
        seeds = [rng.integers(2**31, size=2) for _ in _seed_variables(loop.model)]
        state = None
        if problem.warm:
            resume = estimator._resume
            weights, rng.bit_generator.state = estimator.network_["weights"], resume["shuffle"]
            if resume.get("optimizer") == _describe(loop.optimizer):
                state = resume["optimizer_state"]
            if len(resume.get("dropout_state", ())) == len(seeds):
                seeds = resume.get("dropout_state", seeds)
        loop.start(weights, state)
        if isinstance(rate, float):
            loop.optimizer.learning_rate = rate
        for variable, seed in zip(_seed_variables(loop.model), seeds, strict=True):
            variable.assign(seed)
        yield loop


def _describe(optimizer: Any) -> str:
    """Name an optimizer's settings, but for a constant learning rate, which is a variable."""
    config = optimizer.get_config() | {"name": type(optimizer).__name__}
    if isinstance(config["learning_rate"], float):
        del config["learning_rate"]
    return repr(config)


def _seed_variables(model: Any) -> list[Any]:
    return [variable for variable in model.variables if variable.name == "seed_generator_state"]


class _Epochs:
    """Runs as many epochs in a call as the observers of the fit allow."""

    def __init__(
        self,
        estimator: "CorrectedMLPRegressor",
        problem: Problem,
        loop: CompiledLoop,
        rng: np.random.Generator,
    ) -> None:
        self._estimator, self._problem, self._loop, self._rng = estimator, problem, loop, rng
        self._n_rows = len(problem.train.y)
        objective = make_objective(
            problem.train, problem.k_neighbors, estimator.loss, estimator.max_ratio
        )
        self._loss_limit = DIVERGED * (1 + objective.mean_loss(np.zeros(self._n_rows)))
        loop.load_features(problem.train.X)
        loop.load_loss(objective.terms, objective.constants)
        self._scores = None
        if problem.val is not None:
            probability = estimator.early_stopping == "probability"
            self._scores = ValidationScores(problem, estimator.loss, probability=probability)
        self.stopping = None
        if estimator.early_stopping:
            self.stopping = EarlyStopping(estimator.n_iter_no_change)
            if problem.warm and self._scores:
                weights = [weight[None] for weight in loop.model.get_weights()]
                self.stopping.begin_at(self._scores(partial(self._predict, weights)), weights)
        self._callbacks = KerasCallbacks(estimator, problem, loop)

    def run(self, snapshot: Callable[[list[np.ndarray]], dict[str, Any]]) -> None:
        """Train until the epochs are spent or something asks to stop."""
        estimator, progress, loop = self._estimator, self._problem.progress, self._loop
        singly = progress.watched or estimator.callbacks or estimator.model
        at_once = 1 if singly else max(1, min(loop.max_rounds, loop.max_rows // self._n_rows))
        progress.start(estimator.epochs, "epoch")
        with self._callbacks:
            for done in range(0, estimator.epochs, at_once):
                self._callbacks.begin_epoch()
                loss, weights = self._train(min(at_once, estimator.epochs - done))
                self._check_converging(loss, weights)
                predict = partial(self._predict, weights)
                values = {"loss": loss} | (self._scores(predict) if self._scores else {})
                if self.stopping:
                    n_counted = self.stopping.watch(values, weights)
                    values = {name: value[:n_counted] for name, value in values.items()}
                stop = progress.record(lambda: snapshot(loop.model.get_weights()), **values)
                stop |= self._callbacks.end_epoch(values, self._scores, predict)
                if stop or (self.stopping and self.stopping.over):
                    break

    def _train(self, n_epochs: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return each epoch's mean loss, and the weights with a leading axis of epochs."""
        rows = np.tile(np.arange(self._n_rows), (n_epochs, 1))
        order = self._rng.permuted(rows, axis=1, out=rows).ravel()
        step = self._loop.shape.batch_size if self._callbacks.want_batches else self._loop.max_rows
        total = np.zeros(n_epochs)
        for number, start in enumerate(range(0, len(order), step)):
            self._callbacks.begin_batch(number)
            loss, weights = self._loop.run(order[start : start + step], n_epochs)
            total += loss
            self._callbacks.end_batch(number, total[0] / min(start + step, len(order)))
        if self._estimator.model:  # it may have weights that are not trained, such as averages
            weights = [weight[None] for weight in self._loop.model.get_weights()]
        return total / self._n_rows, weights

    def _predict(self, weights: list[np.ndarray], X: np.ndarray) -> np.ndarray:
        if self._estimator.model:
            return keras_predict(self._loop.model, X)[None]
        activation = self._estimator.activation
        return in_blocks(lambda rows: forward(weights, activation, rows.T), X, block_rows(weights))

    def _check_converging(self, loss: np.ndarray, weights: list[np.ndarray]) -> None:
        finite = all(np.isfinite(weight[-1]).all() for weight in weights)
        if not (finite and (loss < self._loss_limit).all()):
            rate = float(keras.ops.convert_to_numpy(self._loop.optimizer.learning_rate))
            raise ValueError(
                f"Training diverged at learning_rate={rate:.3g}: the loss reached "
                f"{loss.max():.3g}. Lower learning_rate, or max_ratio if it is large."
            )
