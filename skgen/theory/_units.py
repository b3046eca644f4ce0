"""The sets of rows that are not independent, and so must stay on one side of a split."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_consistent_length

from .._neighbors.copies import number_copies
from .._tables.columns import as_table, distinct


def number_units(X: Any, y: np.ndarray, groups: Any) -> np.ndarray:
    """Return each row's unit, from 0: its group, or else the row together with its copies."""
    if groups is None:
        return number_copies(_as_codes(X), y)
    check_consistent_length(y, groups)
    unit = pd.factorize(np.asarray(groups, dtype=object).ravel())[0]
    if (unit < 0).any():
        raise ValueError(f"groups is missing in {(unit < 0).sum()} row(s).")
    return unit


def _as_codes(X: Any) -> np.ndarray:
    """Return numbers that are equal where the rows are, for whatever an estimator may take."""
    if issparse(X):
        return X @ np.random.default_rng(0).normal(size=(X.shape[1], 1))
    if hasattr(X, "columns"):
        table = as_table(X)
    else:
        table = np.asarray(X, dtype=object if isinstance(X, list) else None).reshape(len(X), -1)
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return table.astype(np.float64, copy=False)
    codes = [distinct(column)[0] for _, column in pd.DataFrame(table).items()]
    return np.column_stack(codes).astype(np.float64)
