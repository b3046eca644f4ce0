"""Centroids and radii of the training rows, and the corrected loss that follows from them."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils import check_array, check_consistent_length

from .._core.loss import BASE_LOSSES, Objective
from .._core.scaling import Scaling
from .._core.validation import (
    LOSS,
    MAX_RATIO,
    Rows,
    check_rows,
    check_size,
    check_target,
    integer,
    validate_params,
)
from .search import nearest_neighbors

DEFAULT_NEIGHBORS = 20
MIN_RADIUS = 1e-6
MIN_OFFSET = 1e-30  # keeps the gradient of the ratio's root finite, also in float32


def usable_neighbors(k_neighbors: int, n_rows: int) -> int:
    """Return how many neighbours each row can have, with a warning if the caller chose more."""
    if k_neighbors >= n_rows and k_neighbors != DEFAULT_NEIGHBORS:
        warnings.warn(
            f"k_neighbors={k_neighbors} needs more than the {n_rows} training rows; "
            f"using {n_rows - 1}.",
            stacklevel=2,
        )
    return min(int(k_neighbors), n_rows - 1)


def _centroids(points: np.ndarray, neighbors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weighted mean of each row's neighbours [5.2]."""
    n, k = neighbors.shape
    share = weight[neighbors]
    share /= share.sum(axis=1, keepdims=True)
    return csr_array((share.ravel(), neighbors.ravel(), np.arange(n + 1) * k), (n, n)) @ points


def make_objective(rows: Rows, k: int, loss: str, max_ratio: float) -> Objective:
    """Reduce the neighbourhoods of standardized rows to three numbers a row; ``0 <= k < n``."""
    n = len(rows.y)
    centroid, offset, inverse_radius = np.zeros(n), np.ones(n), np.zeros(n)
    if k > 0:
        points = np.column_stack([rows.X, rows.y])
        away = _centroids(points, nearest_neighbors(points, k), rows.weight)
        centroid = away[:, -1].copy()
        away -= points
        dx2 = np.einsum("ij,ij->i", away[:, :-1], away[:, :-1])
        radius = np.sqrt(dx2 + away[:, -1] ** 2)
        corrected = radius >= MIN_RADIUS
        inverse_radius[corrected] = 1 / radius[corrected]
        offset[corrected] = np.maximum(dx2 * inverse_radius**2, MIN_OFFSET)[corrected]
    return Objective(
        rows.weight, rows.y, centroid, offset, inverse_radius, float(max_ratio), BASE_LOSSES[loss]
    )


def _checked_table(X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Rows:
    check_size(X)
    return check_rows(check_array(X, dtype=np.float64, order="C", input_name="X"), y, sample_weight)


@validate_params(
    {"k_neighbors": [integer(0)], "max_ratio": MAX_RATIO, "loss": LOSS},
    prefer_skip_nested_validation=True,
)
def corrected_loss(
    X: ArrayLike,
    y: ArrayLike,
    y_pred: ArrayLike,
    k_neighbors: int = 20,
    max_ratio: float = 4.0,
    loss: str = "absolute_error",
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the neighbourhood-corrected loss of a model's predictions on its training rows.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Training features, in any units.
    y, y_pred : array-like of shape (n_samples,)
        Training labels, and the model's predictions for them.
    k_neighbors : int, default=20
        Neighbours of each row; 0 gives the base loss.
    max_ratio : float, default=4.0
        Cap on the correction; ``inf`` gives the thesis' formula.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss.
    sample_weight : array-like of shape (n_samples,), default=None
        Weighs the loss, the standardization and the centroids.

    Returns
    -------
    float
        The mean loss in the target's units (squared, for the last two base losses).

    Examples
    --------
    Missing the last label towards its neighbours costs less than missing it away from them:

    >>> X, y = [[0], [1], [2], [3]], [0, 1, 2, 9]
    >>> round(corrected_loss(X, y, [0, 1, 2, 5], k_neighbors=2), 2)
    0.47
    >>> round(corrected_loss(X, y, [0, 1, 2, 13], k_neighbors=2), 2)
    1.53
    """
    given = _checked_table(X, y, sample_weight)
    predicted = check_target(y_pred, "y_pred")
    check_consistent_length(given.y, predicted)
    rows = given.weighted()
    scaling = Scaling.of(rows)
    k = usable_neighbors(k_neighbors, len(rows.y))
    objective = make_objective(scaling.rows(rows), k, loss, max_ratio)
    value = objective.mean_loss(scaling.target(predicted[given.weight > 0]))
    return value * objective.loss.unit(scaling.y_scale)


class Neighborhood(NamedTuple):
    """One row's neighbourhood in the standardized joint space, whose last column is the target.

    Attributes
    ----------
    points : ndarray of shape (n_samples, n_features + 1)
        All rows.
    neighbors : ndarray of shape (k_neighbors,)
        Positions of the row's neighbours, nearest first.
    centroid : ndarray of shape (n_features + 1,)
        Their mean.
    radius : float
        The row's distance from the centroid.
    y_pred : ndarray of shape (n_predictions,)
        Standardized predictions on both sides of the ball.
    base, corrected : ndarray of shape (n_predictions,)
        The row's base loss and corrected loss at each of them.
    """

    points: np.ndarray
    neighbors: np.ndarray
    centroid: np.ndarray
    radius: float
    y_pred: np.ndarray
    base: np.ndarray
    corrected: np.ndarray


@validate_params(
    {"row": [integer(0)], "k_neighbors": [integer(1)], "max_ratio": MAX_RATIO, "loss": LOSS},
    prefer_skip_nested_validation=True,
)
def describe_neighborhood(
    X: ArrayLike,
    y: ArrayLike,
    row: int,
    k_neighbors: int = 20,
    max_ratio: float = 4.0,
    loss: str = "absolute_error",
) -> Neighborhood:
    """Show what the corrected loss sees around the row at position `row`.

    The other parameters are those of :func:`corrected_loss`.
    """
    rows = _checked_table(X, y, None)
    return neighborhood_of(Scaling.of(rows).rows(rows), row, k_neighbors, max_ratio, loss)


def neighborhood_of(
    rows: Rows, row: int, k_neighbors: int, max_ratio: float, loss: str
) -> Neighborhood:
    """Describe one of some standardized rows."""
    if not 0 <= row < len(rows.y) or len(rows.y) < 2:
        raise ValueError(f"row={row} has no neighbourhood in a table of {len(rows.y)} rows.")
    k = usable_neighbors(k_neighbors, len(rows.y))
    points = np.column_stack([rows.X, rows.y])
    neighbors = nearest_neighbors(points, k)[row]
    centroid = points[neighbors].mean(axis=0)
    radius = float(np.linalg.norm(points[row] - centroid))
    y_pred = np.union1d(centroid[-1] + np.linspace(-2, 2, 401) * radius, rows.y[row])
    objective = make_objective(rows, k, loss, max_ratio)
    base = objective.loss(rows.y[row] - y_pred)
    return Neighborhood(
        points, neighbors, centroid, radius, y_pred, base, objective.row_losses(y_pred, row)
    )
