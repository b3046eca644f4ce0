"""The residual correction: how far each label is trusted, given its out-of-fold residual.

A label is either right, and then its residual follows Student's t at the scale that is usual
around its row, or wrong, and then it is a draw from all labels, whatever the row. A row's trust
is the posterior probability of the first. All values are in standardized units.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import beta

from .._loss import BASE_LOSSES
from .._neighbor_search import nearest_neighbors
from .._validation import Rows

DEGREES_OF_FREEDOM = 8
T_PEAK = 1 / (DEGREES_OF_FREEDOM**0.5 * beta(0.5, DEGREES_OF_FREEDOM / 2))
MEDIAN_TO_SCALE = 1.3
MIN_SCALE = 1e-3
WRONG_SHARE = 0.005, 0.4  # the least and the most
EM_STEPS = 6
LABEL_BANDWIDTH = 0.4
UNIFORM_SHARE = 0.3  # of the wrong labels, which may also lie where no right one does
KNEE = 0.7  # of the scale; below it the absolute error is rounded off
WILD_LABEL = 10.0
MIN_LEVEL_ROWS, MAX_LEVELS = 20, 100
BLOCK_ROWS = 2**14


class RowLoss(NamedTuple):
    """The arguments of the loss, with one value a row."""

    weight: np.ndarray
    y_true: np.ndarray
    knee: np.ndarray
    curvature: np.ndarray


def by_level(predicted: np.ndarray, size: np.ndarray, average: Any) -> tuple[np.ndarray, ...]:
    """Bin the rows by their prediction; return each bin's middle and its `average` of `size`."""
    n_bins = int(np.clip(len(size) // MIN_LEVEL_ROWS, 1, MAX_LEVELS))
    bins = np.array_split(np.argsort(predicted), n_bins)
    middles = predicted[[rows[len(rows) // 2] for rows in bins]]
    return middles, np.array([average(size[rows]) for rows in bins])


def _median(values: np.ndarray) -> np.ndarray:
    """Return the median along the last axis; on short rows, sorting beats ``np.median``."""
    ordered, n = np.sort(values), values.shape[-1]
    return (ordered[..., (n - 1) // 2] + ordered[..., n // 2]) / 2


class ResidualCorrection:
    """Turns out-of-fold predictions into each row's trust, and into its loss unless ``k == 0``."""

    def __init__(self, rows: Rows, k: int, loss: str) -> None:
        self._rows, self._loss = rows, loss
        self.neighbors = nearest_neighbors(rows.X, k) if k else None
        order = np.argsort(rows.y)
        self._sorted_labels = rows.y[order]
        self._share_below = np.append(0, np.cumsum(rows.weight[order])) / rows.weight.sum()
        self._wrong_density = self._label_density(rows.y)
        self.wrong_share = 0.1
        # Before any residual is known, only a label far from all others is suspect.
        self.trust = 1 / (1 + (rows.y / WILD_LABEL) ** 4)
        self._usual_scale = 0.5
        self._scale = np.full(len(rows.y), self._usual_scale)

    def update(self, predicted: np.ndarray) -> None:
        """Fit the scale and the share of wrong labels by expectation-maximization."""
        size, weight, nu = abs(self._rows.y - predicted), self._rows.weight, DEGREES_OF_FREEDOM
        median = np.median(size) + MIN_SCALE
        relative = self._local_size(predicted, size, median) / median
        squared = (size / relative) ** 2
        usual = MEDIAN_TO_SCALE * median
        for _ in range(EM_STEPS):
            self._usual_scale, self._scale = usual, usual * relative
            self.trust = self._posterior(size, self._scale, self._wrong_density)
            trusted = weight * self.trust
            self.wrong_share = float(np.clip(1 - trusted.mean(), *WRONG_SHARE))
            damped = squared * (nu + 1) / (nu + squared / usual**2)
            usual = np.sqrt(np.average(damped, weights=trusted)) + MIN_SCALE

    def trust_of_others(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Judge labels that took no part in the fit, at the table's usual scale."""
        return self._posterior(abs(y - predicted), self._usual_scale, self._label_density(y))

    def row_loss(self) -> RowLoss:
        """Return the loss to train on until the next `update`."""
        _, y, weight = self._rows
        knee, curvature = (np.full(len(y), value) for value in BASE_LOSSES[self._loss][:2])
        if self.neighbors is None:
            return RowLoss(weight, y, knee, curvature)
        if self._loss == "absolute_error":  # within the noise, a mean is more exact than a median
            knee = KNEE * self._scale
            curvature = 0.5 / knee
        return RowLoss(weight * self.trust, y, knee, curvature)

    def _local_size(self, predicted: np.ndarray, size: np.ndarray, median: float) -> np.ndarray:
        """Blend the median residuals of the table, of like predictions and of the neighbours.

        Wrong labels fall anywhere. Large residuals that come together are the model's fault or
        the noise of that region, so they widen the scale there and keep their rows' trust.
        """
        parts = [median, np.interp(predicted, *by_level(predicted, size, _median))]
        if self.neighbors is not None:
            blocks = np.split(self.neighbors, range(BLOCK_ROWS, len(size), BLOCK_ROWS))
            parts.append(np.concatenate([_median(size[block]) for block in blocks]))
        return sum(parts) / len(parts)  # type: ignore[return-value]

    def _posterior(self, size: np.ndarray, scale: Any, wrong_density: np.ndarray) -> np.ndarray:
        nu = DEGREES_OF_FREEDOM
        right_density = T_PEAK / scale * (1 + (size / scale) ** 2 / nu) ** (-(nu + 1) / 2)
        right = (1 - self.wrong_share) * right_density
        return right / (right + self.wrong_share * wrong_density)

    def _label_density(self, y: np.ndarray) -> np.ndarray:
        labels = self._sorted_labels
        low, high = np.searchsorted(labels, [y - LABEL_BANDWIDTH, y + LABEL_BANDWIDTH])
        observed = (self._share_below[high] - self._share_below[low]) / (2 * LABEL_BANDWIDTH)
        uniform = 1 / (labels[-1] - labels[0] + 2 * LABEL_BANDWIDTH)
        return (1 - UNIFORM_SHARE) * observed + UNIFORM_SHARE * uniform
