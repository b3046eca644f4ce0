"""Finding the columns in which a few cells would leave all other rows looking alike."""

from typing import NamedTuple

import numpy as np

SAMPLE_ROWS = 20_000
DECADES = 10  # the 95th percentile of the sizes over their median; a normal column has 2.9
FEW_VALUES = 20  # fewer distinct values than this say little about a column's range or its tail
VOID = 4  # the empty stretch before a wild cell, in ranges of the cells on its near side
FAR_LABEL = 0.1  # of the other labels' range, beyond it


class Taming(NamedTuple):
    """What one column needs; the defaults leave it alone."""

    low: float = -np.inf  # cells beyond `low` and `high` are wild, and count as gaps
    high: float = np.inf
    log_unit: float = 0.0  # if above 0, the column spans decades from about this size on


def taming_of(column: np.ndarray, y: np.ndarray | None) -> Taming:
    """Examine a column, whose gaps are NaN."""
    sample = column[:: len(column) // SAMPLE_ROWS + 1]
    smallest, largest = np.fmin.reduce(column), np.fmax.reduce(column)
    # The extremes are set aside, as a code such as -9999 may fill any share of the cells.
    inner = np.sort(sample[(sample > smallest) & (sample < largest)])
    if not len(inner):
        return Taming()
    values = np.concatenate([[smallest], inner[np.diff(inner, prepend=smallest) > 0], [largest]])
    trim = max(1, len(values) // 10)
    bottom, top = values[trim], values[-1 - trim]
    width, void = top - bottom or np.diff(values).min(), VOID * (1 + FEW_VALUES / len(values))
    low = -_fence(-column, -bottom, width, void) if bottom - smallest > void * width else -np.inf
    high = _fence(column, top, width, void) if largest - top > void * width else np.inf
    if len(values) >= FEW_VALUES:
        sizes = np.sort(abs(inner[inner != 0]))
        if sizes[int(0.95 * len(sizes))] > DECADES * sizes[len(sizes) // 2]:
            unit = 2 ** np.floor(np.log2(sizes[0]) - 1)  # a power of 2, and so no training cell
            # Voids are normal in the tail, and the logarithm closes them.
            return Taming(low if bottom >= 0 else -np.inf, high if top <= 0 else np.inf, unit)
    if np.isinf([low, high]).all() or (y is not None and _are_real(column, y, low, high)):
        return Taming()
    return Taming(low, high)


def _fence(column: np.ndarray, top: float, width: float, void: float) -> float:
    """Return a value in the first void above the middle values, which end at `top`."""
    tail = np.unique(column[column >= top])
    reach = void * (tail[:-1] - top + width)
    beyond = np.flatnonzero(np.diff(tail) > reach)
    return tail[beyond[0]] + reach[beyond[0]] if len(beyond) else np.inf


def _are_real(column: np.ndarray, y: np.ndarray, low: float, high: float) -> bool:
    """Tell far measurements, whose labels are far too, from codes and slips of the pen."""
    wild, others = (column < low) | (column > high), y[(column >= low) & (column <= high)]
    margin, cells = FAR_LABEL * np.ptp(others), column[wild]
    far = (y[wild] < others.min() - margin) | (y[wild] > others.max() + margin)
    code = cells.any() and 2 * len(np.unique(cells)) <= len(cells)
    return bool(far.mean() > 0.5) and not code
