"""The corrected loss, written once for NumPy arrays, Keras tensors and numba scalars.

All values are in standardized units, and numbers in brackets are the thesis' equations. ``xp`` is
the namespace that supplies ``minimum`` and ``sqrt``: ``numpy`` (also under numba) or ``keras.ops``.
"""

from typing import Any, NamedTuple

import numpy as np


class BaseLoss(NamedTuple):
    """A loss that is quadratic up to a residual of `knee` and linear beyond it.

    All three base losses have this shape, so one compiled loop serves them all.
    """

    knee: float
    curvature: float
    power: int  # of the target's unit, in a value of the loss
    smooth: bool  # whether its gradient passes through 0 without a jump

    def __call__(self, residual: np.ndarray) -> np.ndarray:
        """Return the loss of each standardized residual."""
        return base_loss(np, residual, self.knee, self.curvature)

    def unit(self, y_scale: float) -> float:
        """Return the factor that brings a standardized loss to the target's units."""
        return y_scale**self.power


BASE_LOSSES = {
    "absolute_error": BaseLoss(knee=0.0, curvature=0.0, power=1, smooth=False),
    "squared_error": BaseLoss(knee=np.inf, curvature=1.0, power=2, smooth=True),
    "huber": BaseLoss(knee=1.0, curvature=0.5, power=2, smooth=True),
}


def base_loss(xp: Any, residual: Any, knee: Any, curvature: Any) -> Any:
    """Return the uncorrected loss of each residual."""
    size = abs(residual)
    inner = xp.minimum(size, knee)
    return curvature * inner * inner + (size - inner)


def ratio(
    xp: Any, y_pred: Any, centroid: Any, offset: Any, inverse_radius: Any, max_ratio: Any
) -> Any:
    """Return ``|(x, y_pred) - c| / |(x, y) - c|`` [5.3], capped; see `Objective` for the terms."""
    rise = (y_pred - centroid) * inverse_radius
    return xp.minimum(xp.sqrt(offset + rise * rise), max_ratio)


def row_loss(
    xp: Any,
    y_pred: Any,
    y_true: Any,
    centroid: Any,
    offset: Any,
    inverse_radius: Any,
    max_ratio: Any,
    knee: Any,
    curvature: Any,
) -> Any:
    """Return the corrected loss of each prediction [5.4]."""
    base = base_loss(xp, y_true - y_pred, knee, curvature)
    return base * ratio(xp, y_pred, centroid, offset, inverse_radius, max_ratio)


class Objective(NamedTuple):
    """All that the corrected loss needs; each array is float64 with one value a training row.

    With ``(c_x, c_y)`` the mean of a row's neighbours and ``radius = |(x, y) - c|``, `centroid`
    is ``c_y`` and `offset` is ``(|x - c_x| / radius) ** 2``. An uncorrected row has an `offset`
    of 1 and an `inverse_radius` of 0, which makes its ratio exactly 1. `weight` has mean 1.
    """

    weight: np.ndarray
    y_true: np.ndarray
    centroid: np.ndarray
    offset: np.ndarray
    inverse_radius: np.ndarray
    max_ratio: float
    loss: BaseLoss

    @property
    def terms(self) -> tuple[np.ndarray, ...]:
        """The arrays: `weight`, and then the arguments of `row_loss` that differ by row."""
        return self.weight, self.y_true, self.centroid, self.offset, self.inverse_radius

    @property
    def constants(self) -> tuple[float, ...]:
        """The last arguments of `row_loss`, which all rows share."""
        return self.max_ratio, self.loss.knee, self.loss.curvature

    def row_losses(self, y_pred: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """Return the corrected loss, without weights, of predictions for some or all `rows`."""
        _, *terms = (term[rows] for term in self.terms)
        return row_loss(np, y_pred, *terms, *self.constants)

    def mean_loss(self, y_pred: np.ndarray) -> float:
        """Return the weighted mean of the corrected loss."""
        return float(np.mean(self.weight * self.row_losses(y_pred)))
