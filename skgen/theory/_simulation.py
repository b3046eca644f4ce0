"""Bias and variance over fresh samples of a known function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from .._core.validation import check_target, integer, validate_params
from ._records import SimulatedBiasVariance, summarize, variance_of_mean
from ._rounds import (
    MAX_SEED,
    NOISE,
    ROUNDS,
    fit_and_predict,
    make_generator,
    run_rounds,
)

N_TEST = 2000


@validate_params(
    {
        "function": [callable],
        "draw_features": [callable],
        "n_samples": [integer(1)],
        "noise": [NOISE],
        **ROUNDS,
    },
    prefer_skip_nested_validation=False,
)
def bias_variance_simulation(
    estimator: Any,
    function: Callable[[Any], ArrayLike],
    draw_features: Callable[[np.random.Generator, int], Any],
    *,
    n_samples: int,
    noise: float,
    X_test: Any = None,
    n_rounds: int = 100,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    verbose: int = 0,
) -> SimulatedBiasVariance:
    """Split a regressor's squared error on a known function, training on fresh samples.

    Parameters
    ----------
    estimator : regressor
        It is cloned and seeded anew for each round.
    function : callable
        ``function(X)`` gives the true value of each row.
    draw_features : callable
        ``draw_features(rng, n)`` gives `n` rows, using the NumPy ``Generator`` `rng`.
    n_samples : int
        Training rows in each round.
    noise : float
        The variance of the Gaussian noise that is added to the training labels.
    X_test : array-like, default=None
        Where to measure; by default, at 2,000 drawn rows.
    n_rounds : int, default=100
        Samples to draw and fit.
    n_jobs : int, default=None
        Fits to run at once, each on one thread. It does not change the result.
    random_state : int or RandomState, default=None
        With one seed, different estimators get the same samples.
    verbose : int, default=0
        Above 0, report progress.

    Returns
    -------
    SimulatedBiasVariance
        The parts, and each round's predictions.

    Examples
    --------
    A line cannot follow a parabola, whose variance on [-1, 1] is 4/45:

    >>> from sklearn.linear_model import LinearRegression
    >>> result = bias_variance_simulation(
    ...     LinearRegression(),
    ...     function=lambda X: X[:, 0] ** 2,
    ...     draw_features=lambda rng, n: rng.uniform(-1, 1, (n, 1)),
    ...     n_samples=50,
    ...     noise=0.01,
    ...     random_state=0,
    ... )
    >>> round(result.bias_squared, 2)
    0.09
    """
    rng = make_generator(random_state)
    seeds = rng.integers(MAX_SEED, size=n_rounds)
    drawn = X_test is None
    if drawn:
        X_test = draw_features(rng, N_TEST)
    truth = _true_values(function, X_test)

    def one_round(seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        X = draw_features(rng, n_samples)
        y = _true_values(function, X)
        if len(y) != n_samples:
            raise ValueError(f"draw_features gave {len(y)} rows for n_samples={n_samples}.")
        y = y + rng.normal(scale=np.sqrt(noise), size=n_samples)
        return fit_and_predict(estimator, X, y, X_test, rng)

    predictions = np.array(run_rounds(one_round, zip(seeds), estimator, n_jobs, verbose))
    mean = predictions.mean(axis=0)
    bias, deviation = mean - truth, predictions - mean
    row_variance = predictions.var(axis=0, ddof=1)
    # The mean of finitely many rounds still varies, which would pass for bias.
    row_bias_squared = bias**2 - row_variance / n_rounds

    def standard_error(by_round: np.ndarray, by_row: np.ndarray) -> float:
        return float(np.sqrt(variance_of_mean(by_round) + drawn * variance_of_mean(by_row)))

    round_bias, round_variance = 2 * (deviation * bias).mean(axis=1), (deviation**2).mean(axis=1)
    return SimulatedBiasVariance(
        **summarize(row_bias_squared, row_variance, np.full(len(truth), float(noise))),
        error_se=standard_error(round_bias + round_variance, row_bias_squared + row_variance),
        bias_squared_se=standard_error(round_bias, row_bias_squared),
        variance_se=standard_error(round_variance, row_variance),
        noise_se=0.0,
        noise_caveat=None,
        n_train=int(n_samples),
        test_index=np.arange(len(truth)),
        predictions=predictions,
    )


def _true_values(function: Callable[[Any], ArrayLike], X: Any) -> np.ndarray:
    values = check_target(function(X), "function(X)")
    check_consistent_length(X, values)
    return values
