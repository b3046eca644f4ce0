"""The variance of the label noise, from what a smooth trend and local fits leave unexplained.

Each fit is linear in the labels, so a row's residual is a weighted sum ``a @ y``. Where the fit
follows the signal, ``(a @ y)**2 / |a|**2`` has the noise variance as its mean. Signal that the fit
misses can only add to that, so the lowest of several fits is taken.
"""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.spatial import KDTree
from sklearn.cluster import kmeans_plusplus
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from ._records import variance_of_mean

MIN_ROWS = 20
MAX_CURVED_COLUMNS = 20
MAX_LOCAL_COLUMNS = 6
KNOTS = 10
MAX_BUMPS = 700
TRUSTED_COLUMNS = 5
TRUSTED_ROWS = 1000
MIN_NEIGHBORS = 12
BLOCK_ROWS = 1000


class NoiseEstimate(NamedTuple):
    """Each row's estimate of the noise variance, their mean's standard error, and any doubt."""

    rows: np.ndarray
    standard_error: float
    caveat: str | None = None


def estimate_noise(Z: np.ndarray, y: np.ndarray) -> NoiseEstimate:
    """Estimate the noise variance from standardized features and labels in any units."""
    if len(y) < MIN_ROWS:
        raise ValueError(
            f"Estimating the noise needs {MIN_ROWS} rows, but there are {len(y)}. "
            "Pass its variance as noise=, or noise=0 to count it as bias."
        )
    scale = y.std() or 1.0
    y = (y - y.mean()) / scale
    trend = _additive_basis(Z, y)
    columns = _by_importance(Z, _remove(trend, y))[:MAX_LOCAL_COLUMNS]
    # Without it, tied rows would all get the same few neighbours, after a quadratic search.
    jitter = np.random.default_rng(0).normal(scale=1e-6, size=(len(y), len(columns)))
    best = trend, eye_array(len(y), format="csr")
    rows = _row_noise(*best, y)
    for fit in _local_fits(trend, Z[:, columns] + jitter):
        candidate = _row_noise(*fit, y)
        # The plain minimum over many fits would be too low by luck.
        if (rows - candidate).mean() > np.sqrt(variance_of_mean(rows - candidate)):
            best, rows = fit, candidate
    basis, contrast = best
    # Rows that share neighbours or a trend share noise, so they count as fewer independent ones.
    overlap = (contrast @ contrast.T).power(2).sum() / len(y)
    independent_rows = (len(y) - basis.shape[1]) / overlap
    rows *= scale**2
    return NoiseEstimate(rows, float(rows.std(ddof=1) / np.sqrt(independent_rows)), _caveat(Z))


def _caveat(Z: np.ndarray) -> str | None:
    n, d = Z.shape
    if d <= TRUSTED_COLUMNS and n >= TRUSTED_ROWS:
        return None
    return (
        f"Local fits can miss signal in a table of {n} x {d}: read the noise as an upper bound, "
        "and the bias as a lower one."
    )


def _local_fits(trend: np.ndarray, points: np.ndarray) -> Iterator[tuple[np.ndarray, csr_array]]:
    """Yield a basis to regress on, and unit rows that combine its residuals.

    The fits use the first column of `points`, then the first two, and so on.
    """
    n = len(points)
    each_row = eye_array(n, format="csr")
    n_bumps = min(MAX_BUMPS, 2 * n // 5 - trend.shape[1])
    for d in range(1, points.shape[1] + 1):
        k = max(MIN_NEIGHBORS, 2 * comb(d + 2, 2))
        if k < n:
            yield trend, _local_contrast(points[:, :d], k)
        if d > 1 and n_bumps > 0:
            yield _with_bumps(trend, points[:, :d], min(n_bumps, 4 * 6**d)), each_row


def _row_noise(basis: np.ndarray, contrast: csr_array, y: np.ndarray) -> np.ndarray:
    """Square each contrast of the residuals, and undo the share of noise that the basis took."""
    kept = 1 - np.square(contrast @ basis).sum(axis=1)
    # A row that the basis all but interpolates, such as an outlying one, tells little.
    weight = 1 / np.maximum(kept, 0.5)
    return (contrast @ _remove(basis, y)) ** 2 * weight / (kept * weight).mean()


def _with_bumps(trend: np.ndarray, points: np.ndarray, n_bumps: int) -> np.ndarray:
    """Extend the trend by Gaussian bumps, centred on rows that lie far apart."""
    centres = kmeans_plusplus(points, n_bumps, random_state=0, n_local_trials=1)[0]
    bumps = rbf_kernel(points, centres, gamma=(2 / points.shape[1]) ** 2)
    return _orthonormal(trend, bumps)


def _additive_basis(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span a slope for each feature and a spline for the main ones.

    The slopes take at most half of the rows' degrees of freedom, and the splines an eighth.
    """
    n = len(y)
    linear = _orthonormal(np.ones(n), Z if Z.shape[1] <= n // 2 else Z[:, :0])
    n_curved = min(MAX_CURVED_COLUMNS, n // (8 * KNOTS))
    if n_curved == 0:
        return linear
    curved = Z[:, _by_importance(Z, _remove(linear, y))[:n_curved]]
    return _orthonormal(linear, SplineTransformer(KNOTS, knots="quantile").fit_transform(curved))


def _orthonormal(*columns: np.ndarray) -> np.ndarray:
    design = np.column_stack(columns)
    values, vectors = np.linalg.eigh(design.T @ design)
    spanned = values > 1e-13 * values[-1]
    return design @ (vectors[:, spanned] / np.sqrt(values[spanned]))


def _remove(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y - basis @ (y @ basis)


def _by_importance(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Order the columns by how much of `y` they explain, alone or together."""
    forest = ExtraTreesRegressor(
        n_estimators=16, max_depth=8, min_samples_leaf=5, max_features=100, random_state=0
    )
    return np.argsort(-forest.fit(Z, y).feature_importances_, kind="stable")


def _local_contrast(points: np.ndarray, k: int) -> csr_array:
    """Return unit rows that compare each label with a quadratic fit to its `k` neighbours."""
    n, d = points.shape
    near = KDTree(points).query(points, k + 1)[1]  # the row itself comes first
    weights = np.ones((n, k + 1))
    for start in range(0, n, BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        offset = points[near[block, 1:]] - points[block, None]
        offset /= abs(offset).max(axis=(1, 2), keepdims=True)
        terms = PolynomialFeatures(2).fit_transform(offset.reshape(-1, d))
        terms = terms.reshape(len(offset), k, -1)
        identity = np.eye(terms.shape[2])
        # The fit's value at the row is its intercept. The ridge serves columns of few values.
        gram = terms.mT @ terms + 1e-8 * identity
        weights[block, 1:] = -(terms @ np.linalg.solve(gram, identity[:, :1]))[..., 0]
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return csr_array((weights.ravel(), near.ravel(), np.arange(n + 1) * (k + 1)), (n, n))
