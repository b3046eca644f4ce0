"""The distribution of a label around its prediction, calibrated on out-of-fold residuals.

A residual is divided by the spread that is usual for its prediction and its features. Quantiles
of those ratios are kept for a few levels of the prediction, so their skew may change with it.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from ._levels import by_level

N_PROBABILITIES = 101
LEVEL_ROWS, MAX_LEVELS = 300, 12
POOL_ROWS = 12  # a level needs this many rows beyond a quantile to count as much as all levels
TAIL = 0.99  # residuals beyond this quantile raise the spread no further
MIN_SPREAD = 1e-9


def spread_curve(predicted: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Return the mean size of the residuals by level of the prediction, for `spread_at`."""

    def typical(sizes: np.ndarray) -> float:
        return np.minimum(sizes, np.quantile(sizes, TAIL, method="lower")).mean()

    curve = by_level(predicted, abs(residual), typical, min_rows=60)
    curve[1] += 0.03 * curve[1].mean() + MIN_SPREAD
    return curve


class Calibration(NamedTuple):
    """Quantiles of the ratio of a residual to its spread."""

    levels: np.ndarray  # of the prediction, rising
    probabilities: np.ndarray  # rising; the first and the last are the most extreme that are known
    ratios: np.ndarray  # (len(levels), len(probabilities))

    @classmethod
    def of(cls, predicted: np.ndarray, ratio: np.ndarray, weight: np.ndarray, n_rows: int) -> Self:
        """Calibrate on rows of which `n_rows` are no copies of each other."""
        first = 1 / (n_rows + 1)
        probabilities = ndtr(np.linspace(-1, 1, N_PROBABILITIES) * -ndtri(first))
        order = np.argsort(ratio, kind="stable")
        ratio, weight, predicted = ratio[order], weight[order], predicted[order]
        pooled = _quantiles(ratio, weight, probabilities)
        n_levels = min(max(1, n_rows // LEVEL_ROWS), MAX_LEVELS)
        levels = np.unique(np.quantile(predicted, (np.arange(n_levels) + 0.5) / n_levels))
        position = np.interp(predicted, levels, np.arange(len(levels)))
        beyond = np.minimum(probabilities, 1 - probabilities) * 1.5 * n_rows / len(levels)
        say, ratios = beyond / (beyond + POOL_ROWS), []
        for level in range(len(levels)):
            closeness = weight * np.maximum(1 - abs(position - level), 0)
            near = closeness > 0
            own = _quantiles(ratio[near], closeness[near], probabilities) if near.any() else pooled
            ratios.append(np.sort(say * own + (1 - say) * pooled))
        # One more label is the farthest of all, on either side, with the chance `first`.
        farthest = np.full((len(levels), 1), 1.0001 * abs(ratio).max())
        ends = np.r_[first / 2, probabilities, 1 - first / 2]
        return cls(levels, ends, np.hstack([-farthest, ratios, farthest]))

    def check(self, quantiles: np.ndarray) -> None:
        """Refuse quantiles that are too extreme for the number of training rows."""
        tail = np.minimum(quantiles, 1 - quantiles).min()
        if tail < self.probabilities[0] * (1 - 1e-9):
            n_rows, needed = 0.5 / self.probabilities[0] - 1, np.ceil(0.5 / tail - 1 - 1e-6)
            raise ValueError(
                f"A coverage of {1 - 2 * tail:.6g}, or the quantile {tail:.6g} or {1 - tail:.6g}, "
                f"takes at least {needed:,.0f} distinct training rows, but there were "
                f"{n_rows:,.0f}. They support a coverage of up to {n_rows:,.0f}/{n_rows + 1:,.0f}."
            )

    def offsets(
        self, predicted: np.ndarray, spread: np.ndarray, doubt: np.ndarray, quantiles: np.ndarray
    ) -> np.ndarray:
        """Return ``(n, len(quantiles))`` distances from the predictions.

        `doubt` is the standard deviation of a further error, which the training rows did not have.
        """
        wanted, known = ndtri(np.append(quantiles, 0.5)), ndtri(self.probabilities)
        by_level = np.array([np.interp(wanted, known, ratios) for ratios in self.ratios])
        offsets = spread * np.array([np.interp(predicted, self.levels, r) for r in by_level.T])
        middle, wanted = offsets[-1], wanted[:-1, None]
        return (middle + np.sign(wanted) * np.hypot(offsets[:-1] - middle, wanted * doubt)).T


def _quantiles(ordered: np.ndarray, weight: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return quantiles for one more value: the i-th of n lies above it with chance i / (n + 1)."""
    typical = weight @ weight / weight.sum()
    below = (np.cumsum(weight) + (typical - weight) / 2) / (weight.sum() + typical)
    return np.interp(probabilities, below, ordered)
