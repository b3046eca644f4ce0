"""Hoeffding's inequality, VC dimensions and the PAC sample size."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._core.validation import Interval, integer, validate_params

POSITIVE = [Interval(Real, 0, None, closed="neither")]
PROBABILITY = [Interval(Real, 0, 1, closed="neither")]
COUNT = [integer(1)]


def _log_union(n_hypotheses: int) -> float:
    """Return ``ln(2 M)``, also for an M such as ``2**5000`` that no float holds."""
    return math.log(2 * int(n_hypotheses))


@validate_params(
    {"epsilon": POSITIVE, "n_samples": COUNT, "n_hypotheses": COUNT, "loss_range": POSITIVE},
    prefer_skip_nested_validation=True,
)
def hoeffding_bound(
    epsilon: float, n_samples: int, n_hypotheses: int = 1, *, loss_range: float = 1.0
) -> float:
    """Bound the probability that a measured error is off by more than `epsilon`.

    Parameters
    ----------
    epsilon : float
        The margin between the measured and the true mean loss, in the loss' units.
    n_samples : int
        Independent rows on which the loss is measured.
    n_hypotheses : int, default=1
        Models compared on those rows, all fixed before the rows were seen.
    loss_range : float, default=1.0
        The largest loss that any row can have, less the smallest.

    Returns
    -------
    float
        ``2 M exp(-2 (epsilon / loss_range)**2 N)``. A value of 1 or more promises nothing.

    Examples
    --------
    >>> round(hoeffding_bound(0.05, 1000), 4)
    0.0135
    """
    exponent = _log_union(n_hypotheses) - 2 * (epsilon / loss_range) ** 2 * n_samples
    with np.errstate(over="ignore"):
        return float(np.exp(exponent))


@validate_params(
    {"epsilon": POSITIVE, "delta": PROBABILITY, "n_hypotheses": COUNT, "loss_range": POSITIVE},
    prefer_skip_nested_validation=True,
)
def hoeffding_sample_size(
    epsilon: float, delta: float, n_hypotheses: int = 1, *, loss_range: float = 1.0
) -> int:
    """Count the rows at which :func:`hoeffding_bound` falls to the probability `delta`.

    Examples
    --------
    >>> hoeffding_sample_size(epsilon=0.05, delta=0.05)
    738
    """
    return math.ceil((_log_union(n_hypotheses) - math.log(delta)) * (loss_range / epsilon) ** 2 / 2)


@validate_params(
    {"n_samples": COUNT, "delta": PROBABILITY, "n_hypotheses": COUNT, "loss_range": POSITIVE},
    prefer_skip_nested_validation=True,
)
def hoeffding_margin(
    n_samples: int, delta: float, n_hypotheses: int = 1, *, loss_range: float = 1.0
) -> float:
    """Find the `epsilon` at which :func:`hoeffding_bound` equals the probability `delta`.

    With probability ``1 - delta`` or more, the true error is within this margin of the error on
    `n_samples` held-out rows.

    Examples
    --------
    The best of 20 models on 2,000 held-out rows, where no error can exceed 10:

    >>> round(hoeffding_margin(2000, delta=0.05, n_hypotheses=20, loss_range=10), 2)
    0.41
    """
    return loss_range * math.sqrt((_log_union(n_hypotheses) - math.log(delta)) / (2 * n_samples))


@validate_params({"n_inputs": COUNT}, prefer_skip_nested_validation=True)
def perceptron_vc_dimension(n_inputs: int) -> int:
    """Return the VC dimension of one threshold unit, ``n_inputs + 1``."""
    return int(n_inputs) + 1


@validate_params({"n_units": COUNT, "n_inputs": COUNT}, prefer_skip_nested_validation=True)
def network_vc_bound(n_units: int, n_inputs: int) -> float:
    """Bound the VC dimension of a layered network of threshold units.

    For ``s`` units with ``d`` inputs each, this is ``2 (d + 1) s ln(e s)``. It does not hold for
    ReLU or sigmoid units.

    Examples
    --------
    >>> round(network_vc_bound(n_units=7, n_inputs=5), 1)
    247.5
    """
    return 2.0 * perceptron_vc_dimension(n_inputs) * n_units * math.log(math.e * n_units)


@validate_params(
    {"vc_dimension": POSITIVE, "epsilon": PROBABILITY, "delta": PROBABILITY},
    prefer_skip_nested_validation=True,
)
def pac_sample_size(vc_dimension: float, epsilon: float, delta: float) -> int:
    """Count the rows that suffice for a classifier to be probably approximately correct.

    Parameters
    ----------
    vc_dimension : float
        The VC dimension of the classifiers that training chooses among, or a bound on it.
    epsilon, delta : float
        With probability ``1 - delta`` or more, a classifier that gets every training row right
        has a true error rate of at most `epsilon`.

    Returns
    -------
    int
        ``(4 log2(2 / delta) + 8 VC log2(13 / epsilon)) / epsilon``, rounded up.

    Examples
    --------
    >>> pac_sample_size(network_vc_bound(n_units=7, n_inputs=5), epsilon=0.1, delta=0.1)
    139192
    """
    confidence, capacity = 4 * math.log2(2 / delta), 8.0 * vc_dimension * math.log2(13 / epsilon)
    return math.ceil((confidence + capacity) / epsilon)


def is_shattered(points: ArrayLike) -> bool:
    """Tell whether a perceptron can split the points into two classes in every possible way.

    By Radon's theorem it can if and only if they are affinely independent, so no split is tried.

    Parameters
    ----------
    points : array-like of shape (n_points, n_inputs)
        Points that are dependent up to round-off count as dependent.

    Examples
    --------
    >>> is_shattered([[0, 0], [1, 0], [0, 1]])
    True
    >>> is_shattered([[0, 0], [1, 1], [2, 2]])
    False
    """
    if np.ndim(points) != 2:
        raise ValueError(f"points must have shape (n_points, n_inputs), not {np.shape(points)}.")
    given = check_array(points, dtype=[np.float64, np.float32], input_name="points")
    if len(given) > perceptron_vc_dimension(given.shape[1]):
        return False
    # Scaled so, every coordinate has about the same round-off, whatever its column's units.
    magnitude = abs(given).max(axis=0).astype(np.float64)
    scaled = given / np.where(magnitude > 0, magnitude, 1)
    lifted = np.column_stack([scaled, np.ones(len(given))])
    round_off = 4 * max(lifted.shape) * np.finfo(given.dtype).eps
    return bool(np.linalg.matrix_rank(lifted, tol=round_off) == len(given))
