"""What a file's cells mean: numbers, dates or categories, decided for a whole column at once."""

import re
from collections.abc import Collection, Iterable
from itertools import product

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
MAX_CODES = 12  # up to this many values such as "1st" or "4WD" are categories, not quantities
BLOCK_ROWS = 100_000
DATE_SAMPLE = 50  # the values that rule out most formats

# Both Python and Arrow read these patterns, and share no escape for a character beyond ASCII.
_MISSING = f"(?i:{'|'.join(map(re.escape, sorted(MISSING)))})"
_MINUS, _SPACES = "\u2212", " \xa0\u202f'"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
_NUMBER = {
    mark: rf"[-+{_MINUS}]?([1-9]\d?\d?([{grouping}]\d\d\d)+([{mark}]\d*)?"
    rf"|(\d+([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?)"
    for mark, grouping in _GROUPING.items()
}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()), re.ASCII)
_QUANTITY = rf"([-+{_MINUS}(<>~$€£¥ ]|[A-Z]{{3}} )*\d[\d.,{_SPACES}]*(\D{{0,8}}|\D{{1,7}}\d)"
_DATE = r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}([ T]\d\d?:.*)?"
_DATE_ORDERS = [
    *((*order, year) for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    *(("%d", month, year) for month in ("%b", "%B") for year in ("%Y", "%y")),
    ("%y", "%m", "%d"),
]
_DATE_FORMATS = ["ISO8601"] + [
    separator.join(parts) + time
    for parts, separator, time in product(
        _DATE_ORDERS, "/.- ", ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
    )
]


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return bool(_ANY_NUMBER.fullmatch(cell))


def filled(column: pd.Series) -> pd.Series:
    """Return the cells that do not stand for a missing value."""
    missing = _matches(column, _MISSING)
    return column[~missing] if missing.any() else column


def convert_columns(
    cells: pd.DataFrame, categorical: Collection[str], decimal: str | None, point_is_decimal: bool
) -> pd.DataFrame:
    """Give each column of text its type. The index of `cells` holds the line numbers."""
    dates, marks = {}, {}
    for name, column in cells.items():
        if name in categorical:
            continue
        values = filled(column)
        allowed = "".join(m for m in decimal or _NUMBER if _matches(values, _NUMBER[m]).all())
        if allowed:
            marks[name] = allowed
            continue
        values = values.drop_duplicates()  # each on its first line
        if _mostly(values, _DATE):
            dates[name] = column.map(pd.Series(_to_dates(values), index=values))
        elif _are_quantities(values):
            raise _not_a_number(values, decimal or _NUMBER)
    mark = decimal or _shared_mark(cells, marks, point_is_decimal)
    columns = {}
    for name, column in cells.items():
        if name in marks:
            columns[name] = pd.Series(_to_numbers(column, mark), column.index, copy=False)
        else:
            columns[name] = dates[name] if name in dates else _to_text(column)
    return pd.DataFrame(columns, copy=False)


def first_cell(cells: pd.Series) -> str:
    """Point at the first of some cells of a column."""
    return f"line {cells.index[0]}, column {cells.name!r}: {cells.iloc[0][:80]!r}"


def _matches(cells: pd.Series, pattern: str) -> np.ndarray:
    return cells.str.fullmatch(pattern).to_numpy(dtype=bool)


def _mostly(cells: pd.Series, pattern: str) -> bool:
    return _matches(cells, pattern).mean() >= 0.5


def _are_quantities(values: pd.Series) -> bool:
    """Return whether the distinct values are meant as numbers, however badly they are typed."""
    if _mostly(values, f"({_ANY_NUMBER.pattern})"):
        return True
    if not _mostly(values, _QUANTITY):
        return False
    units = values.str.replace(rf"[-+\d.,{_SPACES}]", "", regex=True)
    one_unit = units.value_counts(normalize=True).max() > 0.5
    return len(values) > MAX_CODES or (one_unit and values.str.contains(r"\d[.,]\d").any())


def _not_a_number(values: pd.Series, marks: Iterable[str]) -> ValueError:
    misfits = min((values[~_matches(values, _NUMBER[mark])] for mark in marks), key=len)
    other_mark = is_number(misfits.iloc[0])
    cause = "has another decimal mark than expected" if other_mark else "is not a number"
    return ValueError(
        f"{first_cell(misfits)} {cause}, in a column of numbers. Write a plain number or "
        "leave the cell empty; if the column holds categories, name it with --categorical."
    )


def _shared_mark(cells: pd.DataFrame, marks: dict[str, str], point_is_decimal: bool) -> str:
    """Find the file's decimal mark from the columns that allow only one."""
    witnesses = {mark: name for name, mark in marks.items() if len(mark) == 1}
    if len(witnesses) == 2:
        raise ValueError(
            f"column {witnesses['.']!r} has decimal points, but column {witnesses[',']!r} has "
            "decimal commas. Use one mark, or name a column of categories with --categorical."
        )
    if witnesses:
        return next(iter(witnesses))
    for name in marks:
        column = cells[name]
        # Even between commas, 987 beside 1.234 hints at thousands.
        trusted = point_is_decimal and not _matches(column, r"-?\d\d\d").any()
        doubtful = column[column.str.contains("," if trusted else "[.,]")]
        if len(doubtful):
            raise ValueError(
                f"{first_cell(doubtful)} may have a decimal mark or a thousands separator. "
                "Give the decimal mark with --decimal . or --decimal ,"
            )
    return "."


def _to_numbers(column: pd.Series, mark: str) -> np.ndarray:
    numbers = np.empty(len(column))
    for block in gen_batches(len(column), BLOCK_ROWS):  # each step copies the text
        cells = column.iloc[block]
        digits = cells.mask(_matches(cells, _MISSING), "nan").str.replace(_MINUS, "-")
        digits = digits.str.replace(f"^[+]|[{_GROUPING[mark]}]", "", regex=True)
        numbers[block] = digits.str.replace(mark, ".").astype("float64[pyarrow]").astype(float)
    return numbers


def _to_text(column: pd.Series) -> pd.Series:
    # From Arrow, pandas 2 would first pad every cell to the longest.
    return column.astype(object).astype(str).mask(column == "")


def _to_dates(values: pd.Series) -> pd.DatetimeIndex:
    def read(cells: pd.Series, form: str) -> pd.DatetimeIndex:
        dates = pd.to_datetime(cells.to_numpy(), format=form, errors="coerce", utc=True)
        return dates.tz_localize(None)

    def in_future(form: str) -> np.ndarray:
        return (readings[form] > pd.Timestamp.now()) & ("%y" in form)

    counts = {form: read(values.iloc[:DATE_SAMPLE], form).notna().sum() for form in _DATE_FORMATS}
    most = max(counts.values())
    readings = {form: read(values, form) for form, count in counts.items() if count == most}
    best = min(readings, key=lambda form: readings[form].isna().sum())
    doubts = [
        (readings[best].isna(), "is no date like the column's others"),
        (in_future(best), "may lie in this century or the last"),
        *(
            (dates != readings[best], f"may have its {_firsts(best, form)} first")
            for form, dates in readings.items()
            if not dates.hasnans and not in_future(form).any()
        ),
    ]
    for doubtful, cause in doubts:
        if doubtful.any():
            raise ValueError(
                f"{first_cell(values[doubtful])} {cause}. Write dates as 2024-01-31, or name the "
                "column with --categorical."
            )
    return readings[best]


def _firsts(*forms: str) -> str:
    return " or ".join({"%d": "day", "%m": "month"}.get(form[:2], "year") for form in forms)
