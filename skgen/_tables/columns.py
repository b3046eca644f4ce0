"""The containers that a table comes in, and the kinds of its columns."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.utils import check_array

NUMBER, DATE, DURATION, CATEGORY, EMPTY = "number", "date", "duration", "category", "empty"
TEXT = "text"  # until what it spells is known
_KINDS = {  # of pandas' inferred types
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "boolean"], NUMBER),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], DATE),
    **dict.fromkeys(["timedelta64", "timedelta", "time"], DURATION),
    "categorical": CATEGORY,
}
GAP_WORDS = {"", "-", "--", ".", "?", "#n/a", "n/a", "na", "nan", "nat", "none", "null"}
GAP_WORDS |= {"missing", "unknown"}
MOSTLY = 0.9  # of a column's distinct texts, for it to count as numbers or dates
SAMPLE_TEXTS = 1000

Table: TypeAlias = np.ndarray | pd.DataFrame
Distinct = tuple[np.ndarray, list[Any]]


def as_table(X: Any) -> Table:
    """Return a float64 array if every column is plainly numeric, and a pandas frame if not."""
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):
        X = pd.DataFrame({name: _from_polars(X[name]) for name in X.columns})
    if not isinstance(X, pd.DataFrame):
        # A list of mixed rows must not become an array of strings.
        dtype = object if isinstance(X, list | tuple) else None
        X = check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")
        if X.dtype.kind in "biuf":
            return np.ascontiguousarray(X, dtype=np.float64)
        X = pd.DataFrame(X).infer_objects()
    if len(X) and not all(isinstance(t, np.dtype) and t.kind in "biufc" for t in X.dtypes):
        return X
    return check_array(X, dtype=np.float64, order="C", ensure_all_finite=False, input_name="X")


def _from_polars(series: Any) -> Any:
    """Convert without pyarrow, and put back what NumPy has no dtype for."""
    values = series.to_numpy()
    if zone := getattr(series.dtype, "time_zone", None):
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone)
    is_category = type(series.dtype).__name__ in ("Categorical", "Enum")
    return pd.Categorical(values) if is_category else values


def kind_of(column: pd.Series) -> str:
    """Tell a column's kind from the type of its values."""
    if column.dtype.kind in "biuf":
        return NUMBER
    return _KINDS.get(pd.api.types.infer_dtype(column, skipna=True), TEXT)


def distinct(column: pd.Series) -> Distinct:
    """Return each row's position among the column's distinct values, or -1 for a gap, and those.

    Work that is slow in Python is done once a value, and never once a row.
    """
    try:
        positions, values = pd.factorize(column)
    except TypeError:  # cells such as lists have no hash
        positions, values = pd.factorize(column.map(str, na_action="ignore"))
    return positions, values.tolist()


def text_of(value: Any) -> str:
    """Spell a value; 3 and 3.0 are spelled alike, as gaps turn integers into floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_gap_word(text: str) -> bool:
    """Tell whether text among numbers or dates stands for a missing value."""
    return text.strip().lower() in GAP_WORDS


def sample_texts(values: list[Any]) -> list[str]:
    """Spell enough of a column's distinct values to tell what they are, without the gap words."""
    texts = (text_of(value).strip() for value in values[:: len(values) // SAMPLE_TEXTS + 1])
    return [text for text in texts if not is_gap_word(text)]


def refuse_unread(
    unread: np.ndarray, positions: np.ndarray, values: list[Any], kind: str, name: Any
) -> None:
    """Raise if a distinct value that `unread` marks is more than a gap word."""
    for position in np.flatnonzero(unread):
        if not is_gap_word(text_of(values[position])):
            raise ValueError(
                f"Column {name!r} holds {kind}s, but has {values[position]!r} in row "
                f"{np.argmax(positions == position)}. Correct that or make it a missing value, or "
                "give the column the category dtype."
            )
