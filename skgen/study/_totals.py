"""Rows of totals, which would pass for wild rows of data."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

TOLERANCE = 1e-3  # a spreadsheet shows rounded numbers, and sums the exact ones
MIN_SUMMED_ROWS = 4  # fewer add up to their neighbour by chance
_SUMMARY = re.compile(r"(grand |sub-?)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)
_MENTIONS_TOTAL = r"(?i)total|\bsum"


def refuse_labelled_totals(cells: pd.DataFrame, target: str, categorical: Collection[str]) -> None:
    """Refuse a first or last row, footnotes aside, that alone is called "Total" or the like."""
    labelled = cells.index[cells[target] != ""]
    for line in sorted({*cells.index[[0, -1]], *labelled[:1], *labelled[-1:]}):
        for name, cell in cells.loc[line].items():
            is_label = _SUMMARY.fullmatch(cell) and name not in categorical
            if is_label and (cells[name] == cell).sum() == 1:
                raise ValueError(f"{_refusal(line)} If it is data, use --categorical {name!r}.")


def refuse_sums(table: pd.DataFrame, target: str) -> None:
    """Refuse a row that sums all others or, if it speaks of a total, a run of rows beside it."""
    given = table[target].notna().to_numpy()
    lines, y = table.index[given], table[target].to_numpy()[given]
    mentions = np.zeros(len(table), dtype=bool)
    for _, column in table.select_dtypes(exclude=["number", "datetime"]).items():
        mentions |= column.str.contains(_MENTIONS_TOTAL, na=False).to_numpy(dtype=bool)
    marked = np.flatnonzero(mentions[given])

    bounds, running = np.r_[-1, marked, len(y)], np.r_[0, y.cumsum()]
    runs = np.where(np.diff(bounds) > 2, running[bounds[1:]] - running[bounds[:-1] + 1], np.nan)
    own = y[marked]
    # Rows of data that mention a total may match by chance, but not half of them.
    sums = _is_sum(own, runs[:-1]) | _is_sum(own, runs[1:]) | _is_sum(own, y.sum() - own.sum())
    if sums.any() and sums.mean() >= 0.5:
        raise ValueError(_refusal(lines[marked[sums][0]]))
    if len(lines) > MIN_SUMMED_ROWS:
        for line in lines[[0, -1]]:
            if _sums_the_rest(table, line):
                raise ValueError(_refusal(line))


def _sums_the_rest(table: pd.DataFrame, line: int) -> bool:
    """Return whether a row holds sums of the other rows, and otherwise only their means."""
    any_sum = False
    for _, column in table.items():  # select_dtypes would copy them all in pandas 2
        if column.dtype.kind not in "iuf" or pd.isna(value := column[line]):
            continue
        rest = column.drop(index=line)
        is_sum = bool(_is_sum(value, rest.sum()))
        if not is_sum and not np.isclose(value, rest.mean(), TOLERANCE, 0):
            return False
        any_sum |= is_sum
    return any_sum


def _is_sum(values: np.ndarray, sums: np.ndarray) -> np.ndarray:
    return (values != 0) & np.isclose(values, sums, TOLERANCE, 0)


def _refusal(line: int) -> str:
    return f"line {line} is a row of totals, not of data. Remove it."
