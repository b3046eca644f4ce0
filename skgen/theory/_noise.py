"""The variance of the label noise, from what a smooth trend and local fits leave unexplained.

Each fit is a linear regression, so a row's residual is a weighted sum ``a @ y``. Where the fit
follows the signal, ``(a @ y)**2 / |a|**2`` has the noise variance as its mean. Signal that the fit
misses can only add to that, so the lowest of several fits is taken.
"""

import warnings
from collections.abc import Iterator
from math import comb
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import rfft
from scipy.sparse import csr_array, eye_array
from scipy.spatial import KDTree
from sklearn.cluster import kmeans_plusplus
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from .. import CorrectedEnsembleRegressor
from ._records import variance_of_mean
from ._units import number_units

MIN_ROWS = 20
MAX_COLUMNS = 20
MAX_LOCAL_COLUMNS = 6
KNOTS = 10
MAX_BUMPS = 700
MAX_UNITS = 24
MIN_GAIN = 0.04
SURE = 3  # standard errors; a gain that rests on one row has 1
CHECK_EVERY = 8  # rows, of which the network is not shown one
MAX_CYCLES = 8
FALSE_CYCLES = 0.01  # the chance of finding one in noise
MIN_NEIGHBORS = 12
BLOCK_ROWS = 1000
JITTER_SEED = 0x5EED_0F_7135  # not a small one, with which a user may have drawn the noise itself
CAVEAT = (
    "Signal that the estimate misses passes for noise: "
    "read the noise as an upper bound, and the squared bias as a lower one."
)


class NoiseEstimate(NamedTuple):
    """Each row's estimate of the noise variance, their mean's standard error, and a caveat."""

    rows: np.ndarray
    standard_error: float
    caveat: str | None = None


def estimate_noise(Z: np.ndarray, y: np.ndarray) -> NoiseEstimate:
    """Estimate the noise variance from standardized features and labels in any units."""
    unit = number_units(Z, y, None)
    distinct = np.unique(unit, return_index=True)[1]  # a copy would explain its twin's noise
    if len(distinct) < MIN_ROWS:
        raise ValueError(
            f"Estimating the noise needs {MIN_ROWS} distinct rows, but there are {len(distinct)}. "
            "Pass its variance as noise=, or noise=0 to count it as bias."
        )
    scale = y.std() or 1.0
    y = (y[distinct] - y.mean()) / scale
    basis, contrast, rows = _closest_fit(Z[distinct], y)
    # Rows that share neighbours or a trend share noise, so they count as fewer independent ones.
    overlap = (contrast @ contrast.T).power(2).sum() / len(y)
    independent_rows = (len(y) - basis.shape[1]) / overlap
    rows *= scale**2
    return NoiseEstimate(rows[unit], float(rows.std(ddof=1) / np.sqrt(independent_rows)), CAVEAT)


def estimate_noise_of_new_groups(X: Any, y: np.ndarray, unit: np.ndarray) -> NoiseEstimate:
    """Bound the noise by the ensemble's errors on groups that it left out.

    Local fits would find each group's own offset, which for a new group is noise.
    """
    ensemble = CorrectedEnsembleRegressor(k_neighbors=0, reference_size=0, random_state=0)
    rows = (y - ensemble.fit(X, y, groups=unit).oof_prediction_) ** 2
    return NoiseEstimate(rows, float(np.sqrt(variance_of_mean(rows, unit))), CAVEAT)


def _closest_fit(Z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, csr_array, np.ndarray]:
    """Return the fit that leaves the least, and its rows' noise.

    The plain minimum would be too low, by luck or by a fit that swallows a few wild labels.
    """
    fits = _fits(Z, y)
    best = next(fits)
    rows = _row_noise(*best, y)
    for fit in fits:
        candidate = _row_noise(*fit, y)
        luck = max(SURE * np.sqrt(variance_of_mean(rows - candidate)), MIN_GAIN * rows.mean())
        if (rows - candidate).mean() > luck:
            best, rows = fit, candidate
    return *best, rows


def _fits(Z: np.ndarray, y: np.ndarray) -> Iterator[tuple[np.ndarray, csr_array]]:
    """Yield orthonormal columns to regress on, and unit rows that combine the residuals."""
    n = len(y)
    each_row = eye_array(n, format="csr")
    linear = _orthonormal(np.ones(n), Z if Z.shape[1] <= n // 2 else Z[:, :0])
    importance = _importance(Z, _remove(linear, y))
    trend = _with_splines(linear, Z[:, _largest(importance, min(MAX_COLUMNS, n // (8 * KNOTS)))])
    trend = _with_cycles(trend, Z, y)
    yield trend, each_row

    # Local fits need few columns. Those that act together show in what the trend leaves.
    joint_importance = _importance(Z, _remove(trend, y))
    main = _largest(importance + joint_importance, MAX_COLUMNS)
    local = main[:MAX_LOCAL_COLUMNS]
    points = Z[:, local[_largest(joint_importance[local], len(local))]]
    # Without it, tied rows would all get the same few neighbours, after a quadratic search.
    points = points + np.random.default_rng(JITTER_SEED).normal(scale=1e-6, size=points.shape)
    for d in range(1, len(local) + 1):
        k = max(MIN_NEIGHBORS, 2 * comb(d + 2, 2))
        if k < n:
            yield trend, _local_contrast(points[:, :d], k)
        n_bumps = min(12 * 3**d, MAX_BUMPS, 2 * n // 5 - trend.shape[1])
        if n_bumps > 0 and d in (2, 3, len(local)):
            yield _with_bumps(trend, points[:, :d], n_bumps), each_row

    for columns in [local] if len(main) == len(local) else [local, main]:
        n_units = min(MAX_UNITS, n // (10 * (len(columns) + 2)))
        if n_units > 0:
            yield _with_network(trend, Z[:, columns], _remove(linear, y), n_units), each_row


def _row_noise(basis: np.ndarray, contrast: csr_array, y: np.ndarray) -> np.ndarray:
    """Square each contrast of the residuals, and undo the share of noise that the basis took."""
    kept = 1 - np.square(contrast @ basis).sum(axis=1)
    # A row that the basis all but interpolates, such as an outlying one, tells little.
    weight = 1 / np.maximum(kept, 0.5)
    return (contrast @ _remove(basis, y)) ** 2 * weight / (kept * weight).mean()


def _with_cycles(basis: np.ndarray, Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Extend the basis by waves along single columns, which may be too fast for local fits."""
    n = len(y)
    columns = [z for z in Z.T if len(np.unique(z)) > 2 * KNOTS]
    places = [(z - z.min()) / np.ptp(z) for z in columns]
    n_bins = 2 ** int(np.log2(4 * n) + 1)
    bins = [np.rint(place * n_bins).astype(int) for place in places]
    for _ in range(min(MAX_CYCLES, (n // 2 - basis.shape[1]) // 4) if places else 0):
        residual, peaks = _remove(basis, y), []
        for its_bins in bins:
            power = abs(rfft(np.bincount(its_bins, residual), 4 * n_bins)) ** 2
            peaks.append((power.max(), power.argmax() / 4))
        strongest = max(range(len(peaks)), key=peaks.__getitem__)
        (power, n_cycles), place = peaks[strongest], places[strongest]
        # Noise has an exponentially distributed power at each frequency.
        if power <= residual @ residual * np.log(n_bins * len(bins) / FALSE_CYCLES):
            break
        wave = np.exp(2j * np.pi * n_cycles * place)
        # The last two columns make up for a frequency that is a little off.
        basis = _orthonormal(basis, wave.real, wave.imag, place * wave.real, place * wave.imag)
    return basis


def _with_bumps(basis: np.ndarray, points: np.ndarray, n_bumps: int) -> np.ndarray:
    """Extend the basis by Gaussian bumps, centred on rows that lie far apart."""
    centres = kmeans_plusplus(points, n_bumps, random_state=0, n_local_trials=1)[0]
    bumps = rbf_kernel(points, centres, gamma=(2 / points.shape[1]) ** 2)
    return _orthonormal(basis, bumps)


def _with_splines(basis: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Extend the basis by a cubic spline in each column."""
    if points.shape[1] == 0:
        return basis
    return _orthonormal(basis, SplineTransformer(KNOTS, knots="quantile").fit_transform(points))


def _with_network(basis: np.ndarray, points: np.ndarray, y: np.ndarray, n_units: int) -> np.ndarray:
    """Extend the basis by a small network, which finds bends that follow no axis.

    Its derivatives by its weights are the columns, so each weight costs a degree of freedom. Where
    it has only noise to follow, it takes more than that; so it must first predict unseen rows.
    """
    network = MLPRegressor(
        hidden_layer_sizes=n_units,
        activation="tanh",
        solver="lbfgs",
        max_iter=400,
        tol=1e-7,
        random_state=0,
    )
    y, unseen = y / (y.std() or 1.0), np.arange(len(y)) % CHECK_EVERY == 0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(points[~unseen], y[~unseen])
    left = _remove(basis, y) / (1 - basis.shape[1] / len(y))  # as on rows that the basis left out
    own, *rivals = (np.mean(miss[unseen] ** 2) for miss in (network.predict(points) - y, y, left))
    if own >= min(rivals):
        return basis
    hidden = np.tanh(points @ network.coefs_[0] + network.intercepts_[0])
    slope = 1 - hidden**2
    return _orthonormal(basis, hidden, slope, *(slope * column[:, None] for column in points.T))


def _orthonormal(*columns: np.ndarray) -> np.ndarray:
    design = np.column_stack(columns)
    values, vectors = np.linalg.eigh(design.T @ design)
    spanned = values > 1e-13 * values[-1]
    return design @ (vectors[:, spanned] / np.sqrt(values[spanned]))


def _remove(basis: np.ndarray, y: np.ndarray) -> np.ndarray:
    return y - basis @ (y @ basis)


def _largest(values: np.ndarray, n: int) -> np.ndarray:
    return np.argsort(-values, kind="stable")[:n]


def _importance(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Measure how much of `y` each column explains, alone or together."""
    forest = ExtraTreesRegressor(
        n_estimators=16, max_depth=8, min_samples_leaf=5, max_features=100, random_state=0
    )
    return forest.fit(Z, y).feature_importances_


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
