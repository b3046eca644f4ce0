"""The sets of rows that are not independent, and so must stay on one side of a split."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length


def number_units(X: Any, y: np.ndarray, groups: Any) -> np.ndarray:
    """Return each row's unit, from 0: its group, or else the row together with its copies."""
    if groups is None:
        return np.arange(len(y))
    check_consistent_length(y, groups)
    unit = pd.factorize(pd.Series(np.asarray(groups, dtype=object).ravel()))[0]
    if (unit < 0).any():
        raise ValueError(f"groups is missing in {(unit < 0).sum()} row(s).")
    return unit
