"""Pairs of models trained on disjoint rows of one table, and what they tell of bias and variance.

Two such models are independent draws. So with ``a`` and ``b`` their misses on a test row,
``(a - b)**2 / 2`` estimates the variance and ``a * b`` the squared bias plus the noise, both
without bias, for any estimator. Overlapping subsamples would need the factor ``1 - m/n``, which is
right only for what is linear in the rows: not for a tree's splits, nor for a seed's luck.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import _safe_indexing

from ._records import variance_of_mean
from ._rounds import fit_and_predict


class Pair(NamedTuple):
    """The plan for two fits."""

    pool: np.ndarray  # positions in X of the rows that they may train on
    tested: np.ndarray  # positions among the test rows of those that they predict
    seed: int


@dataclass(frozen=True)
class Design:
    """Which rows each pair of models trains on and predicts."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    test_index: np.ndarray
    unit: np.ndarray  # for each row of X; rows of one unit are not independent
    test_unit: np.ndarray
    grouped: bool  # whether the units are the caller's groups, and not copies
    cross_fitted: bool  # whether the test rows are rows of X
    n_train: int
    pairs: list[Pair]


class Moments(NamedTuple):
    """What the pairs measured."""

    row_variance: np.ndarray
    row_bias_and_noise: np.ndarray
    # Squared standard errors from the training rows and the finite rounds, but not the test rows.
    variance_uncertainty: float
    error_uncertainty: float


def halve(pool: np.ndarray, unit: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Cut the rows in two at random, as evenly as whole units allow."""
    rank = rng.permutation(unit.max() + 1)[unit[pool]]
    first = rank <= abs(np.bincount(rank).cumsum() - len(pool) / 2).argmin()
    return [pool[first], pool[~first]]


def pair_misses(estimator: Any, design: Design, pair: Pair) -> np.ndarray:
    """Fit two models, and return their predictions less the labels, ``(2, n_tested)``."""
    rng = np.random.default_rng(pair.seed)
    halves = [
        np.sort(rng.choice(half, design.n_train, replace=False))
        for half in halve(pair.pool, design.unit, rng)
    ]
    X_test = _safe_indexing(design.X_test, pair.tested)
    predictions = [
        fit_and_predict(estimator, _safe_indexing(design.X, rows), design.y[rows], X_test, rng)
        for rows in halves
    ]
    return np.array(predictions) - design.y_test[pair.tested]


def measure(design: Design, misses: list[np.ndarray]) -> Moments:
    """Average the pairs' estimates for each test row."""
    count, variance, bias_and_noise = np.zeros((3, len(design.y_test)))
    pair_variances, error_spreads = [], []
    for pair, (a, b) in zip(design.pairs, misses, strict=True):
        disagreement, error_gap = (a - b) ** 2 / 2, a**2 - b**2
        count[pair.tested] += 1
        variance[pair.tested] += disagreement
        bias_and_noise[pair.tested] += a * b
        pair_variances.append(disagreement.mean())
        test_luck = variance_of_mean(error_gap, design.test_unit[pair.tested])
        error_spreads.append((error_gap.mean() ** 2 - test_luck) / 2)
    variance /= count
    bias_and_noise /= count

    # No number of rounds averages out the luck of the one table. A training row adds to the
    # variance about in proportion to its squared error, whose spread the test rows show.
    n = len(design.y)
    error = variance + bias_and_noise
    relative_luck = variance_of_mean(error / (error.mean() or 1.0), design.test_unit)
    table_luck = variance.mean() ** 2 * relative_luck * len(error) / n
    variance_uncertainty = variance_of_mean(np.array(pair_variances)) + table_luck
    # The error of one model varies by `spread`; that of a U-statistic by at most m/n of it.
    spread = max(float(np.mean(error_spreads)), 0.0)
    error_luck = spread * (design.n_train / n + 1 / (2 * len(misses)))
    return Moments(
        variance, bias_and_noise, variance_uncertainty, error_luck + variance_uncertainty
    )
