"""Training of the packed networks, steered by their out-of-fold predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.loss import BASE_LOSSES, base_loss
from .._estimator import Problem
from ..neural._loop import CompiledLoop, Shape, borrow, capacity
from ._folds import Folds
from ._packed import Budget, first_weights, mean_prediction, network_inputs
from ._packed_keras import PackedNetworks, PackedOptimizer
from ._residual_correction import WILD_LABEL, ResidualCorrection, RowLoss, unexplained

# Checks in each cycle of the learning rate. A noisy table is often fitted best by a short cycle,
# and a long one starts with the wrong labels already known.
CYCLES = 2, 5, 13
CHECKS = sum(CYCLES)
WARM_UP_CHECKS = 2
# Where most labels are (nearly) equal, that value is a trap: it is hard to beat on absolute error,
# which passes for noise. Such a table gets two cycles of warm-up, and less restraint.
TIED = 0.1  # the median distance from the median label, over the mean distance
TIED_WARM_UP_CHECKS, TIED_RESTRAINT = 7, 0.3
# Until the networks have learned the table, a large residual says little about its label.
MIN_SCALE_AT_FIRST, MIN_SCALE_DECAY = 0.325, 0.65
UNEXPLAINED = 0.17, 0.5  # the shares of the labels' spread at which restraint is 0 and 1
FULL_RESTRAINT_ROWS = 1_000

Weights = dict[str, np.ndarray]


class Checkpoint(NamedTuple):
    """The members at one check."""

    number: int
    weights: Weights
    predicted: np.ndarray  # out of fold, for each training row


def train(
    problem: Problem,
    budget: Budget,
    loss: str,
    groups: np.ndarray | None,
    snapshot: Callable[[Weights], dict[str, Any]],
) -> tuple[Checkpoint, ResidualCorrection]:
    """Return the best check and its correction; `snapshot` turns weights into fitted attributes."""
    rng, rows = np.random.default_rng(problem.seed), problem.train
    folds = Folds(len(rows.y), groups, budget.n_members, rng)
    correction = ResidualCorrection(rows, problem.k_neighbors, loss)
    weights = first_weights(rows.X.shape[1], budget, rng)
    inputs = network_inputs(rows.X).astype(np.float32)
    steps = -(-budget.n_steps // CHECKS)
    cycle_starts = dict(zip(np.cumsum((0, *CYCLES[:-1])), CYCLES, strict=True))
    best, terms, left = None, correction.warm_up_loss(), 1.0
    warm_up, most = (TIED_WARM_UP_CHECKS, TIED_RESTRAINT) if _tied(rows.y) else (WARM_UP_CHECKS, 1)
    problem.progress.start(CHECKS, "check")
    with _borrow_loop(weights, inputs, budget) as loop:
        loop.start([*weights.values(), np.zeros(())])
        loop.load_features(inputs)
        for number in range(CHECKS):
            if number in cycle_starts:
                loop.optimizer.begin_cycle(steps * cycle_starts[number])
            loop.model.restraint.assign(most * _restraint(left, len(rows.y)))
            mean_loss, weights = _run(loop, terms, folds.batches(steps * budget.batch_size))
            now = Checkpoint(number, weights, folds.predict(weights, inputs))
            if number + 1 >= warm_up:
                if problem.k_neighbors:
                    floor = MIN_SCALE_AT_FIRST * MIN_SCALE_DECAY ** (number + 1 - warm_up)
                    correction.update(now.predicted, floor)
                terms = correction.row_loss()
            left = unexplained(rows.y, now.predicted, terms.weight)
            best = min(best or now, now, key=lambda check: _error(terms, loss, check.predicted))
            values = _history(problem, now)
            if problem.progress.record(partial(snapshot, weights), loss=mean_loss, **values):
                break
    assert best is not None
    correction.conclude(best.predicted)
    return best, correction


def _loss(xp: Any, y_pred: Any, y_true: Any, knee: Any, curvature: Any) -> Any:
    return base_loss(xp, y_true - y_pred, knee, curvature)


def _borrow_loop(weights: Weights, inputs: np.ndarray, budget: Budget) -> Any:
    n_terms, members = len(RowLoss._fields), (budget.n_members,)
    shape = Shape(capacity(*inputs.shape), inputs.shape[1], n_terms, 0, budget.batch_size, members)

    def make() -> CompiledLoop:
        model = PackedNetworks(weights, budget.batch_size)
        return CompiledLoop(model, PackedOptimizer(model.restraint), _loss, shape)

    return borrow((shape, budget.width), make)


def _run(loop: CompiledLoop, terms: RowLoss, order: np.ndarray) -> tuple[float, Weights]:
    loop.load_loss(terms, ())
    total = 0.0
    for start in range(0, order.shape[1], loop.max_rows):
        loss, weights = loop.run(order[:, start : start + loop.max_rows])
        total += loss[0]
    if not np.isfinite(total):
        raise ValueError("Training diverged: the loss is not finite. Look for extreme labels.")
    pairs = zip(loop.model.trainable_variables, weights, strict=True)
    return total / order.size, {variable.name: weight[0] for variable, weight in pairs}


def _tied(y: np.ndarray) -> bool:
    distance = np.minimum(abs(y - np.median(y)), WILD_LABEL)
    return bool(np.median(distance) < TIED * distance.mean())


def _restraint(left: float, n_rows: int) -> float:
    """Regularize as much as there is noise to overfit, and less on more rows."""
    noisiness = np.interp(left, UNEXPLAINED, (0, 1))
    return float(noisiness * min(1, FULL_RESTRAINT_ROWS / n_rows) ** 0.5)


def _error(terms: RowLoss, loss: str, predicted: np.ndarray) -> float:
    """Return the base loss on the labels that are now trusted."""
    return np.sum(terms.weight * _loss(np, predicted, terms.y_true, *BASE_LOSSES[loss][:2]))


def _history(problem: Problem, check: Checkpoint) -> dict[str, Any]:
    _, y, weight = problem.train
    values = {"oof_mae": np.mean(weight * abs(y - check.predicted))}
    if problem.val is not None:
        X, y, weight = problem.val
        values["val_mae"] = np.mean(weight * abs(y - mean_prediction(check.weights, X)))
    return values
