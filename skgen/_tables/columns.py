"""Reading the columns of a mixed table as numbers or as categories."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

MISSING = "missing"
NUMBER, DATE, DURATION, CATEGORY = "number", "date", "duration", "category"
_KINDS = {  # of pandas' inferred types
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "boolean"], NUMBER),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], DATE),
    **dict.fromkeys(["timedelta64", "timedelta", "time"], DURATION),
}
MOSTLY = 0.9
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


def kind_of(column: pd.Series) -> str:
    """Tell numbers, dates and durations from each other, and from text and categories."""
    if column.isna().all():
        return NUMBER
    return _KINDS.get(pd.api.types.infer_dtype(column, skipna=True), CATEGORY)


def kind_of_text(column: pd.Series) -> str:
    """Tell whether text mostly spells numbers or ISO dates."""
    text = column.dropna().astype(str)
    sample = text[:: max(1, len(text) // 1000)]
    for kind in NUMBER, DATE:
        if _parse(sample, kind).notna().mean() >= MOSTLY:
            return kind
    return CATEGORY


def as_numbers(column: pd.Series, kind: str, name: str | int) -> np.ndarray:
    """Return float64 values, with NaN where one is missing, and dates as days since 1970."""
    present, found = column.notna().to_numpy(), kind_of(column)
    if not present.any():
        return np.full(len(column), np.nan)
    if found not in (kind, CATEGORY):
        raise ValueError(f"Column {name!r} held a {kind} in each row at fit, but now a {found}.")
    values = _parse(column, kind).to_numpy(dtype=np.float64, na_value=np.nan)
    unread = np.flatnonzero(np.isnan(values) & present)
    if len(unread):
        raise ValueError(
            f"Column {name!r} holds {kind}s, but has {column.iloc[unread[0]]!r} in row "
            f"{unread[0]}. Make that a missing value, or give the column the category dtype."
        )
    return values


def _parse(column: pd.Series, kind: str) -> pd.Series:
    if kind == NUMBER:
        return pd.to_numeric(column, errors="coerce")
    if kind == DURATION:
        spans = column.map(str, na_action="ignore") if column.dtype == object else column
        return pd.to_timedelta(spans, errors="coerce") / _DAY
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    dates = pd.to_datetime(column, utc=True, errors="coerce", format="ISO8601")
    return (dates - pd.Timestamp(0, unit="s", tz="UTC")) / _DAY


def as_labels(column: pd.Series) -> np.ndarray:
    """Return each value's text; 3 and 3.0 are one category, as gaps turn integers into floats."""
    if column.dtype == object:
        column = column.map(_label, na_action="ignore")
    codes, values = pd.factorize(column)
    return np.array([*map(_label, values), MISSING], dtype=object)[codes]


def _label(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
