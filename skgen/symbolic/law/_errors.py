"""Standard errors of a form's constants, and intervals for new rows.

The corrected loss has no textbook errors. So near the fitted constants the formula is taken to be
linear, and is fitted once more by an efficient method that has them: least squares, or Huber's for
a robust loss. An efficient fit's error is uncorrelated with its distance from any other fit, so the
fitted constants' squared error is the efficient fit's variance plus that distance squared.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from ..._core.loss import BaseLoss
from ..._core.validation import Rows
from .._program import Program, evaluate
from ._form import Form, linearize, substituted

MAX_ROWS = 100_000  # of more, a sample is measured
SINGULAR = 1e-12  # of the largest singular value
ROUND_OFF = 1e-11  # of the labels' mean size
KNEE = 1.5  # of Huber's fit, in standard deviations of the noise
MEDIAN_SIZE = 0.6745  # of a standard normal number
HUBER_STEPS = 30
SPREAD_ROWS = 5000
SPREAD_POWERS = (0.5, 1.0, 1.5)
SPREAD_EVIDENCE = 6.0  # twice the log-likelihood that noise which grows must gain
TAILS = np.array([0.5, 0.25, 0.1, 0.05, 0.025, 0.01, 0.005, 0.001, 1e-17])
SHAPE_ROWS = 50  # with fewer, the noise is taken to be normal
TAIL_ROWS = 2.5  # that must lie beyond a quantile for it to be measured
MISSING_NEGATIVES = 3  # expected labels below 0 whose absence shows that there are none


class Directions(NamedTuple):
    """The changes of the constants that the rows can see."""

    basis: np.ndarray  # (rows, rank), orthonormal changes of the predictions
    moves: np.ndarray  # (constants, rank), the changes of the constants that cause them
    open: np.ndarray  # (constants,), whether the rows leave each undetermined

    @classmethod
    def of(cls, slopes: np.ndarray) -> "Directions":
        """Decompose ``(constants, rows)`` derivatives."""
        scale = abs(slopes).max(axis=1, keepdims=True)
        scale[scale == 0] = 1
        basis, singular, turn = np.linalg.svd((slopes / scale).T, full_matrices=False)
        seen = singular > SINGULAR * singular.max(initial=0)
        moves = turn[seen].T / singular[seen] / scale
        return cls(basis[:, seen], moves, (turn[seen] ** 2).sum(axis=0) < 1 - 1e-8)

    def restored(self, residual: np.ndarray) -> np.ndarray:
        """Undo the shrinking of each residual by its own row's pull on the fit."""
        return residual / np.sqrt(np.maximum(1 - (self.basis**2).sum(axis=1), 1e-6))


class Gaps(NamedTuple):
    """The cells of the first columns that a mean stands in for, and each column's deviation."""

    filled: np.ndarray
    scale: np.ndarray

    def deviation(self, program: Program, X: np.ndarray) -> np.ndarray:
        """Return how far each prediction may move once these cells are known."""
        deviation = np.zeros(len(X))
        for j in set(np.flatnonzero(self.filled.any(axis=0)).tolist()) & set(program):
            rows, step = self.filled[:, j], np.nan_to_num(self.scale[j], posinf=0)
            below, at, above = (
                evaluate(substituted(program, {j: ["add", j, float(by * step)]}), X[rows])
                for by in (-1, 0, 1)
            )
            deviation[rows] = np.hypot(deviation[rows], np.fmax(abs(below - at), abs(above - at)))
        return deviation


def measure_errors(form: Form, rows: Rows, loss: BaseLoss, corrected: bool) -> dict[str, Any]:
    """Return all that errors and intervals need, as plain numbers and arrays.

    The constants' covariance is ``factor @ factor.T``. The noise at a prediction is ``spread``'s
    law times ``quantiles``, which has the lower and the upper end for each of `TAILS`.
    """
    n_rows = len(rows.y)
    if n_rows > MAX_ROWS:
        rows = rows.take(np.random.default_rng(0).choice(n_rows, MAX_ROWS, replace=False))
    predicted, slopes = linearize(form.program, rows.X, form.values, range(len(form.names)))
    residual, root = rows.y - predicted, np.sqrt(rows.weight)
    directions = Directions.of(slopes * root)
    dof = len(residual) - directions.basis.shape[1]
    if dof < 1:
        return {"dof": 0, "standard_errors": np.full(len(form.names), np.inf)}
    robust = np.isfinite(loss.knee)
    if robust or corrected:
        law = _spread_law(predicted, directions.restored(root * residual))
        root = root / _spread(law, predicted)
        directions = Directions.of(slopes * root) if law[1] else directions
    shift, deviation = _efficient_fit(directions.basis, root * residual, robust)
    factor = directions.moves * deviation
    if robust or corrected or n_rows <= MAX_ROWS:  # else the shift is the sample's own error
        factor = np.column_stack([factor, directions.moves @ shift])
    factor *= np.sqrt(len(residual) / n_rows)
    return {
        "dof": dof + n_rows - len(residual),
        "standard_errors": np.where(directions.open, np.inf, np.hypot.reduce(factor, 1, initial=0)),
        "factor": factor,
        **_describe_noise(rows.y, predicted, directions.basis @ shift / root, directions),
    }


def prediction_interval(
    form: Form,
    errors: dict[str, Any],
    X: np.ndarray,
    gaps: Gaps,
    predicted: np.ndarray,
    coverage: float,
) -> np.ndarray:
    """Return ``(rows, 2)`` ends that allow for the noise, the constants' errors and gaps."""
    if not errors["dof"]:
        return np.tile([-np.inf, np.inf], (len(X), 1))
    factor, scores = errors["factor"], -stdtrit(errors["dof"], TAILS)
    score, doubt = -stdtrit(errors["dof"], (1 - coverage) / 2), np.empty(len(X))
    for start in range(0, len(X), MAX_ROWS):
        block = slice(start, start + MAX_ROWS)
        _, slopes = linearize(form.program, X[block], form.values, range(len(factor)))
        doubt[block] = np.linalg.norm(factor.T @ slopes, axis=0)
    doubt = score * np.hypot(doubt, gaps.deviation(form.numeric, X))
    spread = _spread(errors["spread"], predicted)
    below, above = (np.interp(score, scores, side) * spread for side in errors["quantiles"])
    low, high = predicted - np.hypot(below, doubt), predicted + np.hypot(above, doubt)
    if errors["never_negative"]:
        low = np.maximum(low, np.minimum(predicted, 0))
    return np.column_stack([low, high])


def description_length(form: Form, rows: Rows, loss: BaseLoss) -> float:
    """Return the Bayesian information criterion, with a cost for each node and for few rows."""
    n, k = len(rows.y), len(form.names)
    predicted, size = linearize(form.program, rows.X, form.values)[0], abs(rows.y).mean() or 1.0
    if not np.isfinite(predicted).all():
        return np.inf
    error = np.maximum(abs(rows.y - predicted), ROUND_OFF * size) * np.sqrt(rows.weight)
    # Where a few rows have most of the noise, a wiggle through them is no great gain.
    law = _spread_law(predicted, error)
    spread, power = _spread(law, predicted), 2 if np.isinf(loss.knee) else 1
    misfit = np.log(np.mean((error / spread / size) ** power)) / power + np.log(spread).mean()
    return float(2 * n * misfit + (k * np.log(n) + len(form.program)) * n / max(n - k - 1, 0.1))


def is_exact(predicted: np.ndarray, y: np.ndarray) -> bool:
    """Tell whether only round-off is left."""
    return bool(abs(y - predicted).mean() <= 10 * ROUND_OFF * abs(y).mean())


def _efficient_fit(basis: np.ndarray, residual: np.ndarray, robust: bool) -> tuple[Any, float]:
    """Fit residuals in an orthonormal basis; return the coefficients, and the error of each."""
    n, rank = basis.shape
    # A fit on absolute error passes through as many rows as it has constants.
    sizes = np.sort(abs(residual))[rank:]
    knee = KNEE / MEDIAN_SIZE * (np.median(sizes) or sizes.mean()) if robust else np.inf
    shift = np.zeros(rank)
    for _ in range(HUBER_STEPS if robust else 1):
        shift = shift + np.clip(residual - basis @ shift, -knee, knee) @ basis
    left = residual - basis @ shift
    inside = max(np.mean(abs(left) <= knee), 1 / n)
    few_rows = 1 + rank / n * (1 - inside) / inside  # Huber, Robust Statistics, section 7.6
    if robust:  # the knee is a guess from few rows too; measured in ``benchmarks.coverage``
        few_rows *= 1 + 0.5 / (n - rank)
    return shift, few_rows / inside * _root_mean_square(np.clip(left, -knee, knee), n - rank)


def _spread(law: Any, predicted: np.ndarray) -> np.ndarray:
    """Return the relative size of the noise at each prediction."""
    offset, power = law
    return (1 + abs(predicted) / offset) ** power


def _spread_law(predicted: np.ndarray, noise: np.ndarray) -> list[float]:
    """Find how the noise grows with the prediction, if the rows show that it does."""
    step = len(noise) // SPREAD_ROWS + 1
    predicted, noise = predicted[::step], noise[::step]

    def deviance(law: Any) -> float:
        spread = _spread(law, predicted)
        return 2 * len(noise) * (np.log(np.mean(abs(noise) / spread)) + np.log(spread).mean())

    even, level = [1.0, 0.0], abs(predicted[predicted != 0])
    if not len(level) or np.median(abs(noise)) <= 10 * ROUND_OFF * level.mean():
        return even
    offsets = np.quantile(level, [0.01, 0.01, 0.1, 0.5, 0.9]) * [0.1, 1, 1, 1, 1]
    offsets = np.maximum(offsets, ROUND_OFF * level.max())
    best = min(product(offsets.tolist(), SPREAD_POWERS), key=deviance)
    size = abs(noise) / _spread(best, predicted)
    dispersion = np.var(size / size.mean(), ddof=1)  # long tails gain more by chance
    return list(best) if deviance(even) - deviance(best) > SPREAD_EVIDENCE * dispersion else even


def _describe_noise(
    y: np.ndarray, predicted: np.ndarray, centre: np.ndarray, directions: Directions
) -> dict[str, Any]:
    """Summarize the labels' noise about the efficient fit, which is `centre` off the formula."""
    residual, dof = y - predicted - centre, len(y) - directions.basis.shape[1]
    noise = directions.restored(residual)
    law = _spread_law(predicted, noise)
    spread = _spread(law, predicted)
    deviation = _root_mean_square(residual / spread, dof)
    quantiles = np.tile(-stdtrit(dof, TAILS) * deviation, (2, 1))
    measured = (TAILS < 0.5) & (TAILS * len(y) >= TAIL_ROWS) & (len(y) >= SHAPE_ROWS)
    for side, sign in enumerate((-1, 1)):
        beyond = sign * (noise + centre) / spread
        quantiles[side, measured] = np.quantile(beyond, 1 - TAILS[measured], method="weibull")
    expected_negatives = ndtr(-abs(predicted) / (deviation * spread)).sum() if deviation else 0
    return {
        "spread": law,
        "quantiles": np.maximum.accumulate(quantiles, axis=1),
        "never_negative": bool(y.min() >= 0 and expected_negatives > MISSING_NEGATIVES),
    }


def _root_mean_square(values: np.ndarray, dof: int) -> float:
    return float(np.hypot.reduce(values, initial=0) / np.sqrt(dof))
