"""Finding the columns in which a few cells would leave all other rows looking alike."""

from typing import NamedTuple

import numpy as np

SAMPLE_ROWS = 20_000
DECADES = 10  # the 95th percentile of the sizes over their median; a normal column has 2.9
MIN_DECADE_VALUES = 20
FENCE = 4  # widths of the middle 80% of the distinct values; 11.5 deviations of a normal column
SQUASHED = 2  # how far wild cells must raise the standard deviation
REAL_LABEL = 0.1  # of the other labels' range, beyond it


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
    reach = FENCE * (top - bottom or np.diff(values).min())
    low = bottom - reach if smallest < bottom - reach else -np.inf
    high = top + reach if largest > top + reach else np.inf
    if len(values) >= MIN_DECADE_VALUES:
        sizes = np.sort(abs(inner[inner != 0]))
        if sizes[int(0.95 * len(sizes))] > DECADES * sizes[len(sizes) // 2]:
            # A power of 2, so that no training cell is saved.
            unit = 2 ** np.floor(np.log2(sizes[0]) - 1)
            return Taming(low if bottom >= 0 else -np.inf, high if top <= 0 else np.inf, unit)
    if np.isinf(low) and np.isinf(high):
        return Taming()
    wild, tame = (column < low) | (column > high), (column >= low) & (column <= high)
    size = max(-smallest, largest)  # keeps the squares finite
    squashed = np.nanstd(column / size) > SQUASHED * np.std(column[tame] / size)
    if not squashed or (y is not None and _are_real(column[wild], y[wild], y[tame])):
        return Taming()
    return Taming(low, high)


def _are_real(cells: np.ndarray, labels: np.ndarray, other_labels: np.ndarray) -> bool:
    """Tell far measurements, whose labels are far too, from codes and slips of the pen."""
    margin = REAL_LABEL * np.ptp(other_labels)
    far = (labels < other_labels.min() - margin) | (labels > other_labels.max() + margin)
    return bool(far.mean() > 0.5) and 2 * len(np.unique(cells)) > len(cells)
