"""Interval arithmetic, to keep poles out of the data's range."""

import math

import numpy as np

from ..._core.jit import kernel
from .._machine import (
    ADD_SCALED,
    COS,
    CUBE,
    EXP,
    FILL,
    LN,
    LOAD,
    MUL,
    OP,
    RECIPROCAL,
    SCALE,
    SHIFT,
    SIN,
    SQRT,
    SQUARE,
    A,
    B,
)

HUGE = 1e150
MAX_SWING = 400  # radians; a faster wave is only a source of random numbers


def data_box(X: np.ndarray, stretch: float = 1.0, rank: int = 2) -> np.ndarray:
    """Return each column's range ``(d, 2)``, widened by how sparse the rows are at its ends.

    Each end moves by `stretch` times its distance from the `rank`-th row, but stays on its side
    of 0.
    """
    rank = min(rank, len(X) - 1)
    edges = np.partition(X, [0, rank, -1 - rank, -1], axis=0)
    low, high = edges[0], edges[-1]
    lower, higher = low - stretch * (edges[rank] - low), high + stretch * (high - edges[-1 - rank])
    lower = np.where(low >= 0, np.maximum(lower, low / 2), lower)
    return np.column_stack([lower, np.where(high <= 0, np.minimum(higher, high / 2), higher)])


@kernel
def _sine(low: float, high: float) -> tuple[float, float]:
    if high - low > MAX_SWING:
        return np.nan, np.nan
    ends = math.sin(low), math.sin(high)
    first, last = low / math.tau, high / math.tau
    has_trough = np.floor(last + 0.25) >= np.ceil(first + 0.25)
    has_crest = np.floor(last - 0.25) >= np.ceil(first - 0.25)
    return -1.0 if has_trough else min(ends), 1.0 if has_crest else max(ends)


@kernel
def value_range(code: np.ndarray, constants: np.ndarray, box: np.ndarray) -> tuple[float, float]:
    """Bound a tape's value on a box; both bounds are NaN if it may be undefined anywhere in it."""
    bounds = np.zeros((len(code), 2))
    for step in range(len(code)):
        op, c = code[step, OP], constants[step]
        source = box if op == LOAD else bounds
        low, high = source[code[step, A], 0], source[code[step, A], 1]
        b_low, b_high = bounds[code[step, B], 0], bounds[code[step, B], 1]
        if op == FILL:
            low = high = c
        elif op == SHIFT:
            low, high = low + c, high + c
        elif op == SCALE:
            low, high = min(c * low, c * high), max(c * low, c * high)
        elif op == ADD_SCALED:
            low, high = low + min(c * b_low, c * b_high), high + max(c * b_low, c * b_high)
        elif op == MUL:
            corners = low * b_low, low * b_high, high * b_low, high * b_high
            low, high = min(corners), max(corners)
        elif op == RECIPROCAL:
            low, high = (1 / high, 1 / low) if low > 0 or high < 0 else (np.nan, np.nan)
        elif op == SQUARE:
            low, high = max(low, -high, 0.0) ** 2, max(-low, high) ** 2
        elif op == CUBE:
            low, high = low**3, high**3
        elif op == SQRT:
            low, high = np.sqrt(low), np.sqrt(high)
        elif op == LN:
            low, high = np.log(low), np.log(high)
        elif op == EXP:
            low, high = np.exp(low), np.exp(high)
        elif op == SIN:
            low, high = _sine(low, high)
        elif op == COS:
            low, high = _sine(low + math.pi / 2, high + math.pi / 2)
        elif op != LOAD:
            low, high = np.tanh(low), np.tanh(high)
        if not -HUGE < low <= high < HUGE:
            return np.nan, np.nan
        bounds[step, 0], bounds[step, 1] = low, high
    return bounds[-1, 0], bounds[-1, 1]
