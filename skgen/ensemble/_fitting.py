"""The ensemble's fit, from the table to the model and the verdict on each label."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.scaling import target_moments
from .._core.threads import Map
from .._estimator import Problem
from .._neighbors.copies import number_copies
from .._neighbors.search import nearest_neighbors
from .._tables.numeric import NumberEncoder
from ._blend import forecast
from ._folds import Folds
from ._inputs import level_counts, member_inputs
from ._labels import NO_KNEE, Labels
from ._levels import spread_at
from ._loss import ABSOLUTE, Link, Loss, Targets
from ._model import Model
from ._quantiles import Calibration, spread_curve
from ._screening import Screening
from ._settings import Settings
from ._shares import ALONE, Trial
from ._training import Check, Training
from ._trust import Judge
from ._unfamiliar import Range, StandIns

SPREAD_LINK = Link(log=True, center=1.0, spread=1.0, power=1.5)
MIN_PILE, PILE_SHARE = 10, 0.05
SIZE_RANGE = 0.02, 8.0  # of a residual, in spreads, as the trees that predict its size see it


class Fit(NamedTuple):
    """The result of a fit; the arrays have one value for each row given to ``fit``."""

    model: Model
    best_check: int
    oof_prediction: np.ndarray
    label_quality: np.ndarray


def fit_ensemble(
    problem: Problem,
    encoder: NumberEncoder,
    loss: Loss,
    groups: np.ndarray | None,
    settings: Settings,
    map_threads: Map,
    snapshot: Callable[[Model], dict[str, Any]],
) -> Fit:
    """Train and calibrate; `snapshot` turns a model into fitted attributes for callbacks."""
    rng, index = np.random.default_rng(problem.seed), problem.train_index
    cells = problem.cells if problem.given.weight.all() else problem.cells.take(index)
    y, weight = problem.given.y[index], problem.train.weight
    screening = Screening.of(y, settings.trust)
    plausible = y == screening.tamed
    y_scale = target_moments(y[plausible], weight[plausible])[1]
    screening = screening._replace(tamed=screening.tamed / y_scale)
    labels = Labels(y / y_scale, weight, _neighbors(problem), screening, loss, settings)
    inputs = member_inputs(encoder, cells)
    related = number_copies(cells.packed(), y) if groups is None else groups
    folds = Folds(related, settings.n_members, rng, map_threads)
    training = Training(inputs, level_counts(cells), labels, folds, settings, rng)
    box = Range.of(inputs.numbers)

    def model_at(check: Check) -> Model:
        curve = spread_curve(check.predicted, labels.y - check.predicted)
        return Model(y_scale, check.blend, box.weighed(check.trees.gains.sum(axis=0)), curve)

    best, number = _watch(training, problem, encoder, model_at, y_scale, snapshot)
    n_distinct = len(y) if groups is not None else int(related.max()) + 1
    model, noise = _calibrated(model_at(best), training, best, n_distinct, settings)
    model = model._replace(stand_ins=StandIns.of(cells, rng), bounds=_bounds(labels.y))
    if len(y) < settings.small_rows:  # here, out-of-fold predictions have another total
        factor, shift = training.total_kept(forecast(best.blend, inputs).mean)
        correction = np.multiply(factor, best.blend["correction"]) + np.array([0, shift])
        model = model._replace(blend=best.blend | {"correction": tuple(correction.tolist())})
    predicted, quality = np.empty((2, len(problem.given.y)))
    predicted[index] = y_scale * best.predicted
    quality[index] = labels.quality(best.predicted, noise)
    if (dropped := problem.given.weight == 0).any():
        predicted[dropped] = model.predict(encoder, problem.cells.take(dropped))
        _, y, weight = problem.given
        screening = Screening.of(y, settings.trust)
        judge = Judge(y / y_scale, weight + 1e-9, None, screening, settings.trust)
        quality[dropped] = judge(predicted / y_scale).trust[dropped]
    return Fit(model, number, predicted, quality)


def _bounds(y: np.ndarray) -> tuple[float, float]:
    """Return the ends of the labels' scale: a value at which they pile up, or 0, or none."""
    ends = []
    for side in -1, 1:
        end = np.max(side * y)
        piled = np.sum(side * y == end) >= max(MIN_PILE, PILE_SHARE * len(y))
        ends.append(side * float(end if piled else 0 if end <= 0 else np.inf) + 0.0)
    return ends[0], ends[1]


def _neighbors(problem: Problem) -> np.ndarray | None:
    """Search with every column at variance 1, so that the rows of a rare group lie together."""
    if not problem.k_neighbors:
        return None
    X = problem.train.X
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    scaled = np.allclose(spread[spread > 0], 1, atol=0.1)
    return nearest_neighbors(X if scaled else X / np.where(spread, spread, 1), problem.k_neighbors)


def _watch(
    training: Training,
    problem: Problem,
    encoder: NumberEncoder,
    model_at: Callable[[Check], Model],
    y_scale: float,
    snapshot: Callable[[Model], dict[str, Any]],
) -> tuple[Check, int]:
    """Run the training and record it; return its last check, and when that state was reached."""
    labels, unit, best, reached = training.labels, y_scale / problem.scaling.y_scale, None, 0
    problem.progress.start(training.n_checks, "check")
    for number, check in enumerate(training.run()):
        if not (best and best.trees is check.trees and best.networks is check.networks):
            reached = number
        best = check
        values = {
            "loss": labels.error(best.predicted) * labels.loss.unit(unit),
            "oof_mae": np.mean(labels.given_weight * abs(labels.y - best.predicted)) * unit,
        }
        if problem.given_val is not None and problem.cells_val is not None:
            errors = model_at(best).predict(encoder, problem.cells_val) - problem.given_val.y
            values["val_mae"] = np.mean(abs(errors)) / problem.scaling.y_scale
        if problem.progress.record(partial(lambda now: snapshot(model_at(now)), best), **values):
            break
    assert best is not None
    return best, reached


def _calibrated(
    model: Model, training: Training, check: Check, n_distinct: int, settings: Settings
) -> tuple[Model, np.ndarray]:
    """Add what the quantiles need: trees that predict the residuals' size, and the ratios.

    Also returns those trees' out-of-fold factor on each row's spread.
    """
    y, weight, probes = training.labels.y, training.labels.given_weight, training.folds.probes
    residual, spread = y - check.predicted, spread_at(model.spread_curve, check.predicted)
    sizes = np.clip(abs(residual) / spread, *SIZE_RANGE)
    targets = Targets.of(SPREAD_LINK, sizes, weight, np.full(len(y), NO_KNEE))

    def error(scores: np.ndarray) -> float:  # of a Laplace distribution, as a positive number
        return float(np.exp(np.mean(weight * (scores + sizes * np.exp(-scores)))))

    trees = training.trees.fit(check.linear.summaries, targets, settings.spread_trees, error)
    noise = np.exp(trees.members.oof)
    spread *= noise
    # The residuals are one member's, and the members' mean errs less.
    ratio, apart = residual / spread, (check.second - check.predicted[probes]) / spread[probes]
    trial = Trial(0 * ratio[None], apart[None], probes, ratio, weight, ABSOLUTE)
    ratio = ratio * trial.gain(ALONE)
    calibrated = model._replace(
        spread_trees=trees.members.state,
        calibration=Calibration.of(check.predicted, ratio, weight, n_distinct),
    )
    return calibrated, noise
