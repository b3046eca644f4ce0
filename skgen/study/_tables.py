"""The caller's tables, checked, with the sets of rows that a split must keep together."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from .._core.validation import check_target
from .._tables.columns import as_table
from ..theory._units import number_units
from ._reading import find_column
from ._splits import MIN_UNITS, number_times

MIN_ROWS = 5


class Table(NamedTuple):
    """A table as the runs take it."""

    X: pd.DataFrame
    y: np.ndarray
    unit: np.ndarray  # see Split
    split: str  # by "rows", "groups" or "time"
    split_column: str
    target: str

    def describe(self) -> dict[str, Any]:
        """Return what the manifest holds of it."""
        sizes = {"rows": len(self.y), "features": self.X.shape[1], "units": len(set(self.unit))}
        return sizes | {name: getattr(self, name) for name in ("split", "split_column", "target")}


def check_table(name: str, table: Any, groups: Any, time: Any, *, join_copies: bool) -> Table:
    """Check a pair ``(X, y)``; `groups` and `time` are as `run_study` takes them."""
    if not isinstance(table, tuple | list) or len(table) != 2:
        raise TypeError(f"Table {name!r} must be a pair (X, y), got {type(table).__name__}.")
    try:
        groups, time = (x.get(name) if isinstance(x, Mapping) else x for x in (groups, time))
        return _check(_as_frame(table[0]), table[1], groups, time, join_copies)
    except ValueError as error:
        raise ValueError(f"Table {name!r}: {error}") from None


def _as_frame(X: Any) -> pd.DataFrame:
    if hasattr(X, "get_columns"):  # polars, whose own to_pandas needs pyarrow
        return pd.DataFrame(as_table(X), columns=X.columns)
    return X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)


def _check(X: pd.DataFrame, labels: Any, groups: Any, time: Any, join_copies: bool) -> Table:
    if groups is not None and time is not None:
        raise ValueError("split either by groups or by time, not by both.")
    y = check_target(labels)
    split, values = ("groups", groups) if time is None else ("time", time)
    column = ""
    if values is None:
        split = "rows"
    elif np.ndim(values) == 0:
        column = find_column(X.columns, values)
        values = X[column]
        if split == "groups":  # no test row has a value that training has seen
            X = X.drop(columns=column)
    check_consistent_length(X, y, values)
    if len(X) < MIN_ROWS or X.empty:
        raise ValueError(
            f"it has {len(X)} row(s) and {X.shape[1]} feature(s); a study needs {MIN_ROWS} rows "
            "and 1 feature."
        )
    if split == "time":
        unit = number_times(values)
    else:
        unit = number_units(X, y, values) if join_copies or split == "groups" else np.arange(len(y))
    if unit.max() + 1 < MIN_UNITS:
        kinds = {"rows": "distinct rows", "groups": "groups", "time": "distinct times"}[split]
        raise ValueError(f"a study needs {MIN_UNITS} {kinds}, but it has {unit.max() + 1}.")
    target = getattr(labels, "name", None)
    return Table(X, y, unit, split, str(column), target if isinstance(target, str) else "")
