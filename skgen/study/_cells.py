"""What a file's cells mean: numbers, dates or categories, decided for a whole column at once."""

import re
from collections.abc import Collection
from itertools import product

import numpy as np
import pandas as pd

MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
MAX_CODES = 12  # up to this many values such as "1st" or "4WD" are categories, not quantities

_SPACES = " \xa0\u202f'"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
_NUMBER = {
    mark: re.compile(
        rf"[-+\u2212]?(([1-9]\d?\d?([{grouping}]\d\d\d)+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?"
    )
    for mark, grouping in _GROUPING.items()
}
_TO_PYTHON = {
    mark: str.maketrans({**dict.fromkeys(grouping), mark: ".", "\u2212": "-"})
    for mark, grouping in _GROUPING.items()
}
_QUANTITY = re.compile(r"([-+\u2212(<>~$€£¥ ]|[A-Z]{3} )*\d[\d.,\s']*(\D{0,8}|\D{1,7}\d)")
_DATE = re.compile(r"\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}([ T]\d\d?:.*)?")
_DATE_FORMATS = ["ISO8601"] + [
    separator.join(parts) + time
    for parts, separator, time in product(
        [(*order, year) for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")]
        + [("%d", month, year) for month in ("%b", "%B") for year in ("%Y", "%y")],
        "/.- ",
        ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"),
    )
]


def is_number(cell: str) -> bool:
    """Return whether a cell is a number, with either decimal mark."""
    return any(pattern.fullmatch(cell) for pattern in _NUMBER.values())


def convert_columns(
    cells: pd.DataFrame, decimal: str | None, categorical: Collection[str]
) -> pd.DataFrame:
    """Give each column of text its type. The index of `cells` holds the line numbers."""
    values = {
        name: [cell for cell in column.unique() if cell.lower() not in MISSING]
        for name, column in cells.items()
        if name not in categorical
    }
    dates = {name for name in values if _mostly(_DATE, values[name])}
    numbers = {
        name: _decimal_marks(cells[name], values[name], decimal or ".,")
        for name in values
        if name not in dates and _holds_quantities(values[name])
    }
    mark = decimal or _shared_mark(cells, numbers)
    columns = {}
    for name, column in cells.items():
        if name in numbers:
            meaning = {cell: float(cell.translate(_TO_PYTHON[mark])) for cell in values[name]}
            columns[name] = column.map(meaning).astype(np.float64)
        elif name in dates:
            columns[name] = _to_dates(column, values[name])
        else:
            columns[name] = column.mask(column == "")
    return pd.DataFrame(columns)


def where(column: pd.Series, cell: str) -> str:
    """Point at the first place where a column holds this cell."""
    return f"line {(column == cell).idxmax()}, column {column.name!r}: {cell!r}"


def _mostly(pattern: re.Pattern[str], values: list[str]) -> bool:
    return 2 * sum(map(bool, map(pattern.fullmatch, values))) >= len(values) > 0


def _holds_quantities(values: list[str]) -> bool:
    """Return whether the distinct values are meant as numbers, however badly they are typed."""
    if not values or any(_mostly(pattern, values) for pattern in _NUMBER.values()):
        return True
    measured = len(values) > MAX_CODES or any(re.search(r"\d[.,]\d", cell) for cell in values)
    return measured and _mostly(_QUANTITY, values)


def _decimal_marks(column: pd.Series, values: list[str], allowed: str) -> str:
    """Return those of the allowed marks with which every value is a number."""
    misfits = {
        mark: [cell for cell in values if not _NUMBER[mark].fullmatch(cell)] for mark in allowed
    }
    if all(misfits.values()):
        cell = min(misfits.values(), key=len)[0]
        cause = "has another decimal mark than expected" if is_number(cell) else "is not a number"
        raise ValueError(
            f"{where(column, cell)} {cause}, in a column of numbers. Write a plain number or "
            "leave the cell empty; if the column holds categories, name it with --categorical."
        )
    return "".join(mark for mark in allowed if not misfits[mark])


def _shared_mark(cells: pd.DataFrame, marks: dict[str, str]) -> str:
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
        # Points alone are decimal points, unless 987 beside 1.234 hints at thousands.
        sign = "[.,]" if column.str.fullmatch(r"-?\d\d\d").any() else ","
        doubtful = column[column.str.contains(sign)]
        if len(doubtful):
            raise ValueError(
                f"{where(column, doubtful.iloc[0])} may have a decimal mark or a thousands "
                "separator. Give the decimal mark with --decimal . or --decimal ,"
            )
    return "."


def _to_dates(column: pd.Series, values: list[str]) -> pd.Series:
    readings = [pd.to_datetime(values, format=f, errors="coerce", utc=True) for f in _DATE_FORMATS]
    best = min(readings, key=lambda dates: dates.isna().sum())
    advice = "Write dates as 2024-01-31, or name the column with --categorical."
    if best.hasnans:
        cell = values[best.isna().argmax()]
        raise ValueError(f"{where(column, cell)} is no date like the column's others. {advice}")
    for other in readings:
        if not other.hasnans and (other != best).any():
            cell = values[(other != best).argmax()]
            raise ValueError(f"{where(column, cell)} may have its day or month first. {advice}")
    return column.map(pd.Series(best.tz_localize(None), index=values))
