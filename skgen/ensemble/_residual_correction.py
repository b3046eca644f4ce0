"""The residual correction: how far each label is trusted, given its out-of-fold residual.

A right label's residual follows Student's t at the scale that is usual around its row. A wrong
label does not depend on its row: it is misplaced (a draw from all labels) or arbitrary (uniform
over their range). A row's trust is the posterior probability that its label is right. All values
are in standardized units.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import beta

from .._core.loss import BASE_LOSSES
from .._core.validation import Rows
from .._neighbors.search import nearest_neighbors

DEGREES_OF_FREEDOM = 8
T_PEAK = 1 / (DEGREES_OF_FREEDOM**0.5 * beta(0.5, DEGREES_OF_FREEDOM / 2))
MEDIAN_TO_SCALE = 1.3
MIN_SCALE = 1e-3
MIN_SHARE = 0.002  # of each kind of wrong label
# Where the features explain little, right labels look misplaced too, and the likelihood is flat in
# the share of that kind. This much doubt in each step lets it fall unless the residuals hold it up.
DOUBT = 0.08
# As the unexplained share rises from the first value to the second, so do the pairs below move
# from their first to their second, until only labels far from all others lose their weight.
UNINFORMATIVE = 0.65, 0.85
MAX_SHARES = (0.35, MIN_SHARE), (0.35, 0.1)  # of misplaced and of arbitrary labels
FULL_TRUST = 1.0, 0.1  # the trust that earns a row its whole weight
EM_STEPS = 6
LABEL_BANDWIDTH = 0.4
KNEE = 0.7  # of the scale; below it the absolute error is rounded off
WARM_UP_KNEE = 1.0
WILD_LABEL = 10.0
MIN_LEVEL_ROWS, MAX_LEVELS = 20, 100
BLOCK_ROWS = 2**14


class RowLoss(NamedTuple):
    """The arguments of the loss, with one value a row."""

    weight: np.ndarray
    y_true: np.ndarray
    knee: np.ndarray
    curvature: np.ndarray


def by_level(
    predicted: np.ndarray, size: np.ndarray, average: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Bin the rows by their prediction; return each bin's middle and its `average` of `size`."""
    n_bins = int(np.clip(len(size) // MIN_LEVEL_ROWS, 1, MAX_LEVELS))
    bins = np.array_split(np.argsort(predicted), n_bins)
    middles = predicted[[rows[len(rows) // 2] for rows in bins]]
    return middles, np.array([average(size[rows]) for rows in bins])


def unexplained(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> float:
    """Return the absolute error as a share of that of a constant, and at most 1."""
    error, spread = (np.sum(weight * abs(y - p)) for p in (predicted, np.median(y)))
    return float(error / spread) if error < spread else 1.0


def _median(values: np.ndarray) -> np.ndarray:
    """Return the median along the last axis; on short rows, sorting beats ``np.median``."""
    ordered, n = np.sort(values), values.shape[-1]
    return (ordered[..., (n - 1) // 2] + ordered[..., n // 2]) / 2


def _neighbor_sizes(size: np.ndarray, neighbors: np.ndarray | None) -> list[np.ndarray]:
    """Return the median residual of each row's neighbours, or nothing if there are none."""
    if neighbors is None:
        return []
    blocks = np.split(neighbors, range(BLOCK_ROWS, len(size), BLOCK_ROWS))
    return [np.concatenate([_median(size[block]) for block in blocks])]


class ResidualCorrection:
    """Turns out-of-fold predictions into each row's trust, and into its loss unless ``k == 0``."""

    def __init__(self, rows: Rows, k: int, loss: str) -> None:
        self._rows, self._loss = rows, loss
        self.neighbors = nearest_neighbors(rows.X, k) if k else None
        order = np.argsort(rows.y)
        self._sorted_labels = rows.y[order]
        self._share_below = np.append(0, np.cumsum(rows.weight[order])) / rows.weight.sum()
        self._wrong_densities = self._label_densities(rows.y)
        self._full_trust = 1.0
        self.wrong_shares = np.array([0.1, 0.03])  # misplaced and arbitrary labels
        # Before any residual is known, only a label far from all others is suspect.
        self.trust = self._plausible = 1 / (1 + (rows.y / WILD_LABEL) ** 4)
        self._usual_scale = 0.5
        self._scale = np.full(len(rows.y), self._usual_scale)

    def update(self, predicted: np.ndarray, min_scale: float = MIN_SCALE) -> None:
        """Fit the scale and the share of wrong labels by expectation-maximization."""
        size, weight, nu = abs(self._rows.y - predicted), self._rows.weight, DEGREES_OF_FREEDOM
        median = np.median(size) + MIN_SCALE
        relative = self._local_size(predicted, size, median) / median
        squared = (size / relative) ** 2
        usual = MEDIAN_TO_SCALE * median
        left = unexplained(self._rows.y, predicted, weight * self._plausible)
        most = [np.interp(left, UNINFORMATIVE, ends) for ends in MAX_SHARES]
        self._full_trust = float(np.interp(left, UNINFORMATIVE, FULL_TRUST))
        for _ in range(EM_STEPS):
            self._usual_scale, self._scale = usual, np.maximum(usual * relative, min_scale)
            self.trust, wrong = self._posterior(size, self._scale, self._wrong_densities)
            trusted = weight * self.trust
            shares = (wrong * weight).mean(axis=1) * (1 - DOUBT, 1)
            self.wrong_shares = np.clip(shares, MIN_SHARE, most)
            damped = squared * (nu + 1) / (nu + squared / usual**2)
            usual = np.sqrt(np.average(damped, weights=trusted)) + MIN_SCALE

    def conclude(self, predicted: np.ndarray) -> None:
        """Judge the labels by the final predictions, after fitting a line from those to them.

        On a noisy table a single member is too bold, which makes right labels look wrong.
        """
        self.update(predicted)
        _, y, weight = self._rows
        root = np.sqrt(weight * self.trust)
        design = np.column_stack([np.ones_like(predicted), predicted])
        self.update(design @ np.linalg.lstsq(design * root[:, None], y * root)[0])

    def trust_of_others(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Judge labels that took no part in the fit, at the table's usual scale."""
        return self._posterior(abs(y - predicted), self._usual_scale, self._label_densities(y))[0]

    def warm_up_loss(self) -> RowLoss:
        """Return the loss to begin with, in which the absolute error is rounded off widely.

        Where most labels are equal, the plain one would stay at that value, and the other labels
        would then all look wrong.
        """
        terms = self.row_loss()
        if self._loss != "absolute_error":
            return terms
        knee = np.full_like(terms.knee, WARM_UP_KNEE)
        return terms._replace(knee=knee, curvature=0.5 / knee)

    def row_loss(self) -> RowLoss:
        """Return the loss to train on until the next `update`."""
        _, y, weight = self._rows
        knee, curvature = (np.full(len(y), value) for value in BASE_LOSSES[self._loss][:2])
        if self.neighbors is None:
            return RowLoss(weight, y, knee, curvature)
        if self._loss == "absolute_error":  # within the noise, a mean is more exact than a median
            knee = KNEE * self._scale
            curvature = 0.5 / knee
        return RowLoss(weight * np.minimum(self.trust / self._full_trust, 1), y, knee, curvature)

    def _local_size(self, predicted: np.ndarray, size: np.ndarray, median: float) -> np.ndarray:
        """Blend the median residuals of the table, of like predictions and of the neighbours.

        Wrong labels fall anywhere. Large residuals that come together are the model's fault or
        the noise of that region, so they widen the scale there and keep their rows' trust.
        """
        parts = [median, np.interp(predicted, *by_level(predicted, size, _median))]
        parts += _neighbor_sizes(size, self.neighbors)
        return sum(parts) / len(parts)  # type: ignore[return-value]

    def _posterior(
        self, size: np.ndarray, scale: Any, wrong_densities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability ``(n,)`` of a right label, and ``(2, n)`` of each wrong kind."""
        nu = DEGREES_OF_FREEDOM
        right_density = T_PEAK / scale * (1 + (size / scale) ** 2 / nu) ** (-(nu + 1) / 2)
        right = (1 - self.wrong_shares.sum()) * right_density
        wrong = self.wrong_shares[:, None] * wrong_densities
        total = right + wrong.sum(axis=0)
        return right / total, wrong / total

    def _label_densities(self, y: np.ndarray) -> np.ndarray:
        """Return the density of each label among misplaced labels and among arbitrary ones."""
        labels = self._sorted_labels
        low, high = np.searchsorted(labels, [y - LABEL_BANDWIDTH, y + LABEL_BANDWIDTH])
        observed = (self._share_below[high] - self._share_below[low]) / (2 * LABEL_BANDWIDTH)
        uniform = 1 / (labels[-1] - labels[0] + 2 * LABEL_BANDWIDTH)
        return np.stack([observed, np.full(len(y), uniform)])
