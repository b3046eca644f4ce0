"""Statistics of the residuals as a function of the prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np

MAX_LEVELS = 40


def by_level(
    predicted: np.ndarray,
    values: np.ndarray,
    average: Callable[[np.ndarray], Any],
    min_rows: int = 25,
) -> np.ndarray:
    """Bin the rows by their prediction; return each bin's middle above its `average` value."""
    n = len(values)
    n_bins = max(1, min(n // min_rows, round(n ** (1 / 3)), MAX_LEVELS))
    bins = np.array_split(np.argsort(predicted, kind="stable"), n_bins)
    middles = [predicted[rows[len(rows) // 2]] for rows in bins]
    return np.array([middles, [average(values[rows]) for rows in bins]])


def spread_at(curve: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Read a spread off `by_level`'s curve. One that rises towards an end goes on rising."""
    levels, spreads = curve
    result = np.interp(predicted, levels, spreads)
    middle = len(levels) // 2
    for end in 0, -1:
        if run := levels[end] - levels[middle]:
            rise = max(spreads[end] - spreads[middle], 0)
            result += rise * np.clip((predicted - levels[end]) / run, 0, 100)
    return result


def median(values: np.ndarray) -> np.ndarray:
    """Return the median along the last axis; on short rows, sorting beats ``np.median``."""
    ordered, n = np.sort(values), values.shape[-1]
    return (ordered[..., (n - 1) // 2] + ordered[..., n // 2]) / 2
