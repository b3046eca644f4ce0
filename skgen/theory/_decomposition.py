"""Bias, variance and noise from one table."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing, indexable

from .. import Standardizer
from .._core.threads import one_thread
from .._core.validation import check_target, integer, validate_params
from ._halves import Design, Moments, Pair, halve, measure, pair_misses
from ._noise import NoiseEstimate, estimate_noise, estimate_noise_of_new_groups
from ._records import BiasVariance, BiasVarianceCurve, summarize, variance_of_mean
from ._rounds import MAX_SEED, NOISE, ROUNDS, ignore_new_categories, make_generator, run_rounds
from ._units import number_units

MAX_FOLDS = 5
SAMPLE_ROWS = 10_000
ROUND_OFF = 1e-12
OPTIONS = {"noise": [NOISE, None], "n_train": [integer(1), None], **ROUNDS}


@validate_params(OPTIONS, prefer_skip_nested_validation=False)
def bias_variance_decomposition(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    X_test: Any = None,
    y_test: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    noise: float | None = None,
    n_rounds: int = 100,
    n_train: int | None = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    verbose: int = 0,
) -> BiasVariance:
    """Split a regressor's squared error into squared bias, variance and noise.

    Models are trained in pairs, on disjoint rows without repeats. The result therefore describes a
    model trained on ``result.n_train`` rows, which is at most half of the table.

    Parameters
    ----------
    estimator : regressor
        It is cloned for each fit, and every ``random_state`` in it is drawn anew, so the variance
        includes its own randomness.
    X : array-like or DataFrame of shape (n_samples, n_features)
        The rows. The estimator gets them in the container that they came in.
    y : array-like of shape (n_samples,)
        Labels.
    X_test, y_test : array-like, default=None
        Rows to measure on. By default each row of `X`, or a sample of 10,000, is predicted by the
        models that left its fold out.
    groups : array-like of shape (n_samples,), default=None
        Rows of `X` with one value, such as a patient's, are never parted, so the result holds for
        new groups. Without it, that goes for the copies of a row.
    noise : float, default=None
        The variance of the label noise; 0 counts it as bias. By default it is estimated. Signal
        that the estimate misses passes for noise and hides as much bias, so the noise is then an
        upper bound, and the squared bias a lower one.
    n_rounds : int, default=100
        Models to fit; rounded up to an even number of at least 4.
    n_train : int, default=None
        Rows for each model. By default as many as possible: half of `X` with `X_test`, and 40%
        without (less below 10 rounds).
    n_jobs : int, default=None
        Fits to run at once, each on one thread. It does not change the result.
    random_state : int or RandomState, default=None
        With one seed, different estimators get the same rows.
    verbose : int, default=0
        Above 0, report progress.

    Returns
    -------
    BiasVariance
        The parts, their standard errors, and their values for each test row.

    Examples
    --------
    A full-grown tree copies the noise of its training labels, which shows as variance:

    >>> from sklearn.tree import DecisionTreeRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(1000, 1))
    >>> y = 2 * X[:, 0] + rng.normal(size=1000)
    >>> result = bias_variance_decomposition(DecisionTreeRegressor(), X, y, random_state=0)
    >>> round(result.bias_squared), round(result.variance), round(result.noise), result.n_train
    (0, 1, 1, 400)
    """
    rng = make_generator(random_state)
    design = _plan(X, y, X_test, y_test, groups, n_rounds, n_train, rng)
    return _decompose([estimator], design, noise, rng, n_jobs, verbose)[0]


@validate_params(
    {"param_name": [str], "param_range": [Iterable], **OPTIONS}, prefer_skip_nested_validation=False
)
def bias_variance_curve(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    param_name: str,
    param_range: Iterable[Any],
    X_test: Any = None,
    y_test: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    noise: float | None = None,
    n_rounds: int = 100,
    n_train: int | None = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    verbose: int = 0,
) -> BiasVarianceCurve:
    """Decompose the error at each value in `param_range` of the parameter `param_name`.

    All values share their rows, seeds and noise, so the differences between them are more precise
    than their standard errors. The other parameters are those of
    :func:`bias_variance_decomposition`.

    Returns
    -------
    BiasVarianceCurve
        The parts at each value.
    """
    values = list(param_range)
    if not values:
        raise ValueError("param_range is empty.")
    estimators = [clone(estimator).set_params(**{param_name: value}) for value in values]
    rng = make_generator(random_state)
    design = _plan(X, y, X_test, y_test, groups, n_rounds, n_train, rng)
    results = _decompose(estimators, design, noise, rng, n_jobs, verbose)
    return BiasVarianceCurve(param_name, values, results, results[0].noise_caveat)


def _plan(
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    groups: Any,
    n_rounds: int,
    n_train: int | None,
    rng: np.random.Generator,
) -> Design:
    if (X_test is None) != (y_test is None):
        raise ValueError("X_test and y_test must be given together.")
    X, y = indexable(X, check_target(y, "y"))
    n, unit = len(y), number_units(X, y, groups)
    if (n_units := unit.max() + 1) < MAX_FOLDS:
        kind = "groups" if groups is not None else "rows" if n_units == n else "distinct rows"
        raise ValueError(f"X has {n_units} {kind}, but a decomposition needs {MAX_FOLDS}.")
    seeds = rng.integers(MAX_SEED, size=max(2, (n_rounds + 1) // 2))
    cross_fitted = X_test is None
    if cross_fitted:
        n_folds = min(MAX_FOLDS, len(seeds))
        fold = rng.permutation(n_units)[unit] % n_folds
        test_index = np.flatnonzero(rng.permutation(n) < SAMPLE_ROWS)
        X_test, y_test, test_unit = _safe_indexing(X, test_index), y[test_index], unit[test_index]
        splits = [
            (np.flatnonzero(fold != i), np.flatnonzero(fold[test_index] == i))
            for i in np.unique(fold[test_index])
        ]
    else:
        X_test, y_test = indexable(X_test, check_target(y_test, "y_test"))
        test_index, test_unit = np.arange(len(y_test)), number_units(X_test, y_test, None)
        splits = [(np.arange(n), test_index)]
    pairs = [Pair(*splits[i % len(splits)], seed) for i, seed in enumerate(seeds)]
    most = min(
        len(half) for p in pairs for half in halve(p.pool, unit, np.random.default_rng(p.seed))
    )
    if n_train is not None and n_train > most:
        raise ValueError(
            f"n_train={n_train} is above {most}, the most that two models can get without "
            "sharing rows."
        )
    units = unit, test_unit, groups is not None
    return Design(
        X, y, X_test, y_test, test_index, *units, cross_fitted, int(n_train or most), pairs
    )


def _decompose(
    estimators: list[Any],
    design: Design,
    noise: float | None,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: int,
) -> list[BiasVariance]:
    n_test = len(design.y_test)
    if noise is None:
        estimate = _noise_of_test_rows(design, rng)
    else:
        estimate = NoiseEstimate(np.full(n_test, float(noise)), 0.0)
    moments = []
    for estimator in estimators:
        calls = ((estimator, design, pair) for pair in design.pairs)
        moments.append(measure(design, run_rounds(pair_misses, calls, estimator, n_jobs, verbose)))
    results = [_record(design, each, estimate) for each in moments]

    # No model's error is below the noise, so the models themselves test the noise.
    lowest = min(results, key=lambda result: result.bias_squared)
    luck = max(lowest.bias_squared_se, lowest.noise * np.sqrt(2 / n_test))
    if lowest.bias_squared >= -3 * luck - ROUND_OFF * design.y.var():
        return results
    rows = lowest.row_bias_squared + lowest.row_noise
    reached = f"an average of the models has a squared error of only {rows.mean():.3g}"
    if noise is not None:
        warnings.warn(f"noise={noise:.3g} is too high for a variance: {reached}.", stacklevel=4)
        return results
    caveat = (
        f"The noise was estimated at {lowest.noise:.3g}, but {reached}. "
        "That is used instead: read it as an upper bound, and the squared bias as a lower one."
    )
    warnings.warn(caveat, stacklevel=4)
    bound = NoiseEstimate(rows, float(np.sqrt(variance_of_mean(rows, design.test_unit))), caveat)
    return [_record(design, each, bound) for each in moments]


def _noise_of_test_rows(design: Design, rng: np.random.Generator) -> NoiseEstimate:
    if issparse(design.X):
        raise ValueError(
            "The noise cannot be estimated from a sparse X. "
            "Pass its variance as noise=, or noise=0 to count it as bias."
        )
    # A test set is often too small by itself, so both tables then give one value for all rows.
    rows = (
        design.test_index if design.cross_fitted else rng.permutation(len(design.y))[:SAMPLE_ROWS]
    )
    X, y = _safe_indexing(design.X, rows), design.y[rows]
    with one_thread(), warnings.catch_warnings():
        ignore_new_categories()
        if design.grouped:
            estimate = estimate_noise_of_new_groups(X, y, design.unit[rows])
        else:
            standardizer = Standardizer(reference_size=0).set_output(transform="default")
            Z = standardizer.fit_transform(X)
            if not design.cross_fitted and len(rows) < SAMPLE_ROWS:
                more = rng.permutation(len(design.y_test))[: SAMPLE_ROWS - len(rows)]
                Z = np.vstack([Z, standardizer.transform(_safe_indexing(design.X_test, more))])
                y = np.concatenate([y, design.y_test[more]])
            estimate = estimate_noise(Z, y)
    if design.cross_fitted:
        return estimate
    return estimate._replace(rows=np.full(len(design.y_test), estimate.rows.mean()))


def _record(design: Design, moments: Moments, noise: NoiseEstimate) -> BiasVariance:
    fields = summarize(moments.row_bias_and_noise - noise.rows, moments.row_variance, noise.rows)

    def standard_error(part: str, uncertainty: float) -> float:
        return float(
            np.sqrt(variance_of_mean(fields[f"row_{part}"], design.test_unit) + uncertainty)
        )

    return BiasVariance(
        **fields,
        error_se=standard_error("error", moments.error_uncertainty),
        bias_squared_se=standard_error(
            "bias_squared", moments.error_uncertainty + noise.standard_error**2
        ),
        variance_se=standard_error("variance", moments.variance_uncertainty),
        noise_se=noise.standard_error,
        noise_caveat=noise.caveat,
        n_train=design.n_train,
        test_index=design.test_index,
    )
