"""Standardization of the features and the target."""

from typing import Any, NamedTuple, Self

import numpy as np

from .validation import Rows

CONSTANT_RANGE = 1e-12  # relative to the column's magnitude
ROUND_OFF = 1e-12
BLOCK_CELLS = 2**15
WILD_FRACTION = 0.01
WILD_FACTOR = 5


def column_moments(X: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and population standard deviation.

    A constant column gets an infinite scale, so that it is 0 whatever values come later.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    constant = high - low <= CONSTANT_RANGE * np.maximum(abs(low), abs(high))
    span = np.where(constant, 1.0, high - low)
    # On [0, 1], a large offset costs no precision and squares cannot overflow. einsum, unlike
    # BLAS, sums in an order that does not depend on the number of threads.
    share, blocks = weight / weight.sum(), _blocks(X)
    mean = sum(np.einsum("i,ij->j", share[rows], (X[rows] - low) / span) for rows in blocks)
    variance = sum(
        np.einsum("i,ij->j", share[rows], ((X[rows] - low) / span - mean) ** 2) for rows in blocks
    )
    mean, scale = low + span * mean, np.where(constant, np.inf, span * np.sqrt(variance))
    # A column that is standardized already stays as it is, which keeps formulas clean.
    done = (abs(mean) < ROUND_OFF) & (abs(scale - 1) < ROUND_OFF)
    return np.where(done, 0.0, mean), np.where(done, 1.0, scale)


def target_moments(y: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the target's mean and scale, from its clipped values if a few labels are wild."""
    tail = min(max(1, int(WILD_FRACTION * len(y))), (len(y) - 1) // 2)
    low, high = np.partition(y, [tail, -1 - tail])[[tail, -1 - tail]]
    mean, scale = column_moments(np.column_stack([y, np.clip(y, low, high)]), weight)
    chosen = int(scale[0] > WILD_FACTOR * scale[1])
    return float(mean[chosen]), float(scale[chosen]) if np.isfinite(scale[chosen]) else 1.0


def standardize(
    X: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """Return the standardized columns, as a copy or in `out`."""
    if X.size <= BLOCK_CELLS:
        return np.divide(X - mean, scale, out=out)
    out = np.empty(X.shape) if out is None else out
    for rows in _blocks(X):
        np.divide(X[rows] - mean, scale, out=out[rows])
    return out


def _blocks(X: np.ndarray) -> list[slice]:
    """Cut the rows into blocks that stay in the CPU's cache."""
    step = max(1, BLOCK_CELLS // max(1, X.shape[1]))
    return [slice(start, start + step) for start in range(0, len(X), step)]


class Scaling(NamedTuple):
    """The map between the caller's units and standardized ones."""

    x_mean: np.ndarray
    x_scale: np.ndarray
    y_mean: float
    y_scale: float

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Measure the scaling of the training rows."""
        return cls(*column_moments(rows.X, rows.weight), *target_moments(rows.y, rows.weight))

    def features(self, X: np.ndarray) -> np.ndarray:
        """Standardize features."""
        return standardize(X, self.x_mean, self.x_scale)

    def target(self, y: np.ndarray) -> np.ndarray:
        """Standardize labels or predictions."""
        return (y - self.y_mean) / self.y_scale

    def restore_target(self, y: Any) -> Any:
        """Bring standardized predictions back to the caller's units."""
        return y * self.y_scale + self.y_mean

    def rows(self, rows: Rows) -> Rows:
        """Standardize features and labels."""
        return Rows(self.features(rows.X), self.target(rows.y), rows.weight)
