"""Reading the columns of a mixed table as numbers or as categories."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

MISSING = "missing"
_NUMBER_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATE_KINDS = {"datetime64", "datetime", "date"}
_DURATION_KINDS = {"timedelta64", "timedelta"}
_DAY = pd.Timedelta(days=1)


def as_table(X: Any) -> np.ndarray | pd.DataFrame:
    """Return a float64 array if every column is plainly numeric, and a pandas frame if not."""
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):
        X = pd.DataFrame({name: X[name].to_numpy() for name in X.columns})
    if not isinstance(X, pd.DataFrame):
        # A list of mixed rows must not become an array of strings.
        dtype = object if isinstance(X, list | tuple) else None
        X = check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")
        if X.dtype.kind not in "biuf":
            return pd.DataFrame(X)
    elif len(X) and not all(isinstance(t, np.dtype) and t.kind in "biuf" for t in X.dtypes):
        return X
    return check_array(X, dtype=np.float64, order="C", ensure_all_finite=False, input_name="X")


def is_categorical(column: pd.Series) -> bool:
    """Tell text and categories from numbers, booleans, dates and durations."""
    return _kind(column) not in _NUMBER_KINDS | _DATE_KINDS | _DURATION_KINDS


def as_numbers(column: pd.Series, name: str | int) -> np.ndarray:
    """Return float64 values, with NaN where one is missing, and dates as days since 1970."""
    kind = _kind(column)
    if kind == "empty":
        return np.full(len(column), np.nan)
    if kind in _DATE_KINDS:
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")) / _DAY
    elif kind in _DURATION_KINDS:
        column = pd.to_timedelta(column) / _DAY
    try:
        return pd.to_numeric(column).to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} held numbers or dates at fit, but: {error}") from error


def as_labels(column: pd.Series) -> np.ndarray:
    """Return each value's text; 3 and 3.0 are one category, as gaps turn integers into floats."""
    if column.dtype == object:
        column = column.map(_label, na_action="ignore")
    codes, values = pd.factorize(column)
    return np.array([*map(_label, values), MISSING], dtype=object)[codes]


def _label(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _kind(column: pd.Series) -> str:
    return "empty" if column.isna().all() else pd.api.types.infer_dtype(column, skipna=True)
