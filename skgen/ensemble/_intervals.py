"""Approximately conformal intervals from out-of-fold residuals, in standardized units.

A residual is divided by the spread that is usual around its row. An interval is that spread at
the new row, times a quantile of those ratios.
"""

from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._core.reference import reference_sample
from .._core.validation import Rows
from .._neighbors.search import nearest_neighbors
from ._packed import mean_prediction
from ._residual_correction import by_level

CALIBRATION_ROWS = 10_000
GAIN_ROWS = 500
MAX_GAIN = 0.87  # measured on the tuning tables
MIN_SPREAD = 1e-9
TAIL = 0.98  # residuals beyond this quantile widen their surroundings no further
TABLE_SHARE = 0.2  # of the spread; the rest is local


def calibrate(
    rows: Rows,
    predicted: np.ndarray,
    weights: dict[str, np.ndarray],
    neighbors: np.ndarray | None,
    reference_size: int,
) -> dict[str, Any]:
    """Reduce the out-of-fold predictions to the arrays that `half_widths` needs."""
    size = abs(rows.y - predicted)
    clipped = np.minimum(size, np.quantile(size, TAIL, method="lower")) + MIN_SPREAD
    levels, spreads = by_level(predicted, clipped, np.mean)
    calibration: dict[str, Any] = {"levels": levels, "spreads": spreads, "ratios": {}}
    size *= _gain_of_averaging(rows, size, weights)
    spread = _spread(calibration, predicted)
    calibration["ratios"]["alone"] = _distribution(size / spread, rows.weight)
    if neighbors is not None and reference_size > (k := neighbors.shape[1]):
        # The estimator keeps these same rows as its reference sample.
        sample = reference_sample(rows._replace(y=np.arange(len(size))), reference_size)
        assert sample is not None
        kept = sample["y"]
        if len(kept) < len(size):
            neighbors = nearest_neighbors(sample["X"], k)
        calibration["residuals"] = clipped[kept]
        spread = _spread(calibration, predicted[kept], neighbors)
        calibration["ratios"]["neighbors"] = _distribution(size[kept] / spread, sample["weight"])
    return calibration


def half_widths(
    calibration: dict[str, Any],
    X: np.ndarray,
    predicted: np.ndarray,
    reference: np.ndarray | None,
    k: int,
    coverage: float,
) -> np.ndarray:
    """Return each row's distance from its prediction to either end of its interval."""
    neighbors, kind = None, "alone"
    if reference is not None and "residuals" in calibration:
        index = NearestNeighbors(n_neighbors=k).fit(reference)
        neighbors, kind = index.kneighbors(X, return_distance=False), "neighbors"
    ratios, shares = calibration["ratios"][kind]
    position = np.searchsorted(shares, coverage * (1 + 1 / len(ratios)))
    return ratios[min(position, len(ratios) - 1)] * _spread(calibration, predicted, neighbors)


def _gain_of_averaging(rows: Rows, size: np.ndarray, weights: dict[str, np.ndarray]) -> float:
    """Estimate the error of the members' mean over that of one member, whose residuals we have.

    Members differ, and so gain from averaging, as far as each has memorized its own rows.
    """
    sample = slice(None, None, -(-len(size) // GAIN_ROWS))
    seen = np.median(abs(rows.y[sample] - mean_prediction(weights, rows.X[sample])))
    return float(np.interp(seen / (np.median(size[sample]) + MIN_SPREAD), (0, 1), (MAX_GAIN, 1)))


def _spread(
    calibration: dict[str, Any], predicted: np.ndarray, neighbors: np.ndarray | None = None
) -> np.ndarray:
    local = np.interp(predicted, calibration["levels"], calibration["spreads"])
    if neighbors is not None:
        local = (local + calibration["residuals"][neighbors].mean(axis=1)) / 2
    return TABLE_SHARE * calibration["spreads"].mean() + (1 - TABLE_SHARE) * local


def _distribution(ratios: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return sorted ratios, thinned to `CALIBRATION_ROWS`, above their cumulative shares."""
    order = np.argsort(ratios)
    table = np.stack([ratios[order], np.cumsum(weight[order]) / weight.sum()])
    kept = np.linspace(0, len(order) - 1, min(len(order), CALIBRATION_ROWS))
    return table[:, np.rint(kept).astype(int)]
