"""Elementary functions without branches or calls, so that loops over them vectorize.

numba's own are scalar library calls, and 5-10 times slower. Each function here reduces its
argument to a short interval and sums a Taylor series to about 1e-15.
"""

import math
from decimal import Decimal

import numpy as np

from .jit import inlined

MAX_ANGLE = 1e6  # beyond this, the reduction of an angle loses digits


def _split(digits: str) -> tuple[float, float]:
    """Split a constant into a head, whose product with a small integer is exact, and a tail."""
    head = round(float(digits) * 2**29) / 2**29
    return head, float(Decimal(digits) - Decimal(head))


_LN2_HEAD, _LN2_TAIL = _split("0.69314718055994530941723212145818")
_PI_HEAD, _PI_TAIL = _split("3.1415926535897932384626433832795")
# Highest power first.
_EXP_SERIES = tuple(1 / math.factorial(i) for i in range(12, -1, -1))
_SIN_SERIES = tuple((-1) ** i / math.factorial(2 * i + 1) for i in range(10, -1, -1))
_ATANH_SERIES = tuple(1 / (2 * i + 1) for i in range(9, -1, -1))
_ATAN_SERIES = tuple((-1) ** i / (2 * i + 1) for i in range(10, -1, -1))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_TINY = float(np.finfo(np.float64).tiny)


@inlined
def _polynomial(x: float, series: tuple[float, ...]) -> float:
    total = series[0]
    for i in range(1, len(series)):
        total = total * x + series[i]
    return total


@inlined
def exp(x: float) -> float:
    """Return ``e ** x``; it is infinite from 709 on."""
    clipped = max(x, -708.0)
    halvings = np.rint(clipped * (1 / math.log(2)))
    rest = clipped - halvings * _LN2_HEAD - halvings * _LN2_TAIL
    power_of_two = np.int64((np.int64(halvings) + 1023) << 52).view(np.float64)
    return _polynomial(rest, _EXP_SERIES) * power_of_two if x < 709 else x * np.inf


@inlined
def log(x: float) -> float:
    """Return the natural logarithm; it is NaN unless `x` is positive."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _SQRT_HALF_BITS) >> 52
    rest = np.int64(bits - (doublings << 52)).view(np.float64)
    s = (rest - 1) / (rest + 1)
    value = doublings * math.log(2) + 2 * s * _polynomial(s * s, _ATANH_SERIES)
    return (value if x < np.inf else x) if x >= _TINY else np.nan


@inlined
def _wave(x: float, phase: float) -> float:
    """Return ``sin(x + phase * pi)``."""
    half_turns = np.rint(x * (1 / math.pi) + phase)
    rest = x - (half_turns - phase) * _PI_HEAD - (half_turns - phase) * _PI_TAIL
    value = rest * _polynomial(rest * rest, _SIN_SERIES)
    return -value if np.int64(half_turns) & 1 else value


@inlined
def sin(x: float) -> float:
    """Return the sine of an angle within `MAX_ANGLE`."""
    return _wave(x, 0.0)


@inlined
def cos(x: float) -> float:
    """Return the cosine of an angle within `MAX_ANGLE`."""
    return _wave(x, 0.5)


@inlined
def tanh(x: float) -> float:
    """Return the hyperbolic tangent."""
    return 1 - 2 / (exp(2 * x) + 1) if abs(x) > 1e-4 else x * (1 - x * x * (1 / 3))


@inlined
def _half_angle(tangent: float) -> float:
    return tangent / (1 + np.sqrt(1 + tangent * tangent))


@inlined
def _small_atan(x: float) -> float:
    """Return the inverse tangent of a number between -1 and 1."""
    rest = _half_angle(_half_angle(x))
    return 4 * rest * _polynomial(rest * rest, _ATAN_SERIES)


@inlined
def atan(x: float) -> float:
    """Return the inverse tangent."""
    return 2 * _small_atan(_half_angle(np.minimum(np.maximum(x, -1e150), 1e150)))


@inlined
def asin(x: float) -> float:
    """Return the inverse sine; it is NaN beyond -1 and 1."""
    return 2 * _small_atan(x / (1 + np.sqrt((1 - x) * (1 + x))))
