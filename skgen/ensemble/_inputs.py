"""From a table's cells to what the members see."""

import numpy as np

from .._tables.numeric import NumberEncoder
from .._tables.reader import Cells
from ._predictors import Inputs


def level_counts(cells: Cells) -> np.ndarray:
    """Count the levels of each column of `Inputs.levels`; the last is for unknown values."""
    return cells.n_levels[cells.n_levels > 2].astype(np.int64) + 1


def member_inputs(encoder: NumberEncoder, cells: Cells) -> Inputs:
    """Standardize the numbers and line up the levels. A category of two levels is a number."""
    numbers, many, counts = (
        encoder.standardized(cells.numbers),
        cells.n_levels > 2,
        level_counts(cells),
    )
    if not many.all():
        pairs = cells.codes[:, ~many]
        numbers = np.hstack([numbers, np.where(pairs < 0, 0.0, pairs - 0.5)])
    levels = cells.codes[:, many] % counts + (np.cumsum(counts) - counts)
    return Inputs(numbers, levels.astype(np.int32))
