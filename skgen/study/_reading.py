"""From a CSV file, as people save it, to features and a target."""

import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection

import numpy as np
import pandas as pd

from ._cells import MISSING, convert_columns, is_number, where
from ._extras import require

MAX_BYTES = 500_000_000
_SUMMARY_LABEL = re.compile(r"(grand |sub)?totals?:?|sum:?|mean:?|average:?", re.IGNORECASE)


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    decimal: str | None = None,
    categorical: Collection[str] = (),
    encoding: str = "utf-8-sig",
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV file with a header, whatever its separator and quoting.

    Titles above the header and empty rows and columns are passed over. Rows without a target and
    an unnamed first column, which is a saved index, are left out with a warning.

    Parameters
    ----------
    path : path-like
        The file, of up to 500 MB.
    target : str, default=None
        The column to predict; the last one by default.
    decimal : {".", ","}, default=None
        The decimal mark. It is needed only where no number in the file settles it.
    categorical : collection of str, default=()
        Columns to keep as text even if they look like numbers or dates.
    encoding : str, default="utf-8-sig"
        The file's encoding. The default is UTF-8, with or without a byte-order mark.

    Returns
    -------
    X : DataFrame
        Columns of numbers, dates and text, with missing values where the file has them.
    y : Series
        The target.

    Raises
    ------
    ValueError
        If the file is ambiguous or damaged. The message names the line or column and the cause.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}.")
    try:
        cells = _find_table(_read_rows(path, encoding))
        if "" in cells:
            warnings.warn(f"{path}: left out the first column, which has no name.", stacklevel=2)
            cells = cells.drop(columns="")
        target = _find_target(cells, target)
        _refuse_totals(cells, _ends_with_summary_label(cells))
        table = convert_columns(cells, decimal, categorical)
        _check_target(cells[target], table[target])
        _refuse_totals(cells, _ends_with_sums(table.select_dtypes("number")))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    unlabelled = table.index[table[target].isna()]
    if len(unlabelled):
        warnings.warn(
            f"{path}: left out {len(unlabelled)} row(s) without a value for {target!r}, "
            f"the first on line {unlabelled[0]}.",
            stacklevel=2,
        )
    table = table.drop(index=unlabelled).dropna(axis=1, how="all").reset_index(drop=True)
    return table.drop(columns=target), table[target]


def _read_rows(path: str | os.PathLike[str], encoding: str) -> dict[int, list[str]]:
    """Return the rows that are not empty, by the line that they start on."""
    clevercsv = require("clevercsv", "study")
    if os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"the file is past the limit of {MAX_BYTES // 10**6} MB.")
    try:
        records = clevercsv.read_table(path, encoding=encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read this as {encoding} text ({error}). Save it as CSV UTF-8, or give its "
            "encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except (clevercsv.Error, clevercsv.exceptions.NoDetectionResult) as error:
        raise ValueError(f"this is not a CSV file: {str(error) or 'no separator found'}.") from None
    rows, line = {}, 1
    for record in records:
        cells = [unicodedata.normalize("NFC", cell).strip() for cell in record]
        if any(cells):
            rows[line] = cells
        line += 1 + "".join(record).count("\n")
    return rows


def _find_table(rows: dict[int, list[str]]) -> pd.DataFrame:
    """Return the cells below the header, with line numbers as the index."""
    if len(rows) < 2:
        raise ValueError("there are no rows of data." if rows else "the file is empty.")
    header_line = _find_header(rows)
    names = rows[header_line]
    width = max(i for i, name in enumerate(names) if name) + 1
    body = {line: row for line, row in rows.items() if line > header_line}
    for line, row in body.items():
        if len(row) < width or any(row[width:]):
            raise ValueError(
                f"line {line} has {len(row)} field(s), but the header on line {header_line} has "
                f"{width}. Mend or remove that line."
            )
    cells = pd.DataFrame([row[:width] for row in body.values()], index=list(body), dtype=str)
    kept = [i for i in cells if names[i] or (cells[i] != "").any()]
    for name, count in Counter(names[i] for i in kept).items():
        if count > 1 or (not name and names[kept[0]]):
            problem = f"{count} columns are named {name!r}" if name else "a column has no name"
            raise ValueError(f"line {header_line}: {problem}. Give each column its own name.")
    return cells[kept].set_axis([names[i] for i in kept], axis=1)


def _find_header(rows: dict[int, list[str]]) -> int:
    """Return the first line that names every column in use; the first may be a saved index."""
    lower = list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, lower)).most_common(1)[0][0]
    lower = [row for row in lower if len(row) == width]
    used = [i for i in range(width) if any(row[i] for row in lower)]
    if len(used) < 2:
        raise ValueError("found only one column; a study needs features and a target.")
    numeric = [i for i in used if any(is_number(row[i]) for row in lower)]
    for line, row in list(rows.items())[:-1]:
        if len(row) > used[-1] and all(row[i] for i in used[1:]):
            given = [row[i] for i in numeric if row[i].lower() not in MISSING]
            is_data = given and all(map(is_number, given))
            if not is_data or row == [str(i) for i in range(width)]:
                return line
            break
    raise ValueError(
        f"found no header: no line before the data (line {line}) names all {len(used)} columns. "
        "Name each column. Decimal commas need quotes, or semicolons between the fields."
    )


def _find_target(cells: pd.DataFrame, target: str | None) -> str:
    if target is None:
        return cells.columns[-1]
    if target in cells:
        return target
    wanted = unicodedata.normalize("NFC", target).strip().casefold()
    matches = [name for name in cells if name.casefold() == wanted]
    if len(matches) != 1:
        names = ", ".join(map(repr, cells.columns[:20])) + ", ..." * (cells.shape[1] > 20)
        raise ValueError(f"there is no column {target!r}; the columns are {names}.")
    return matches[0]


def _check_target(cells: pd.Series, values: pd.Series) -> None:
    filled = cells[~cells.str.lower().isin(MISSING)]
    if filled.empty:
        raise ValueError(f"the target {cells.name!r} has no values. Choose one with --target.")
    if values.dtype != np.float64:
        raise ValueError(
            f"{where(cells, filled.iloc[0])} is not a number, so this column cannot be the "
            "target. Choose one with --target."
        )


def _ends_with_summary_label(cells: pd.DataFrame) -> bool:
    return any(
        _SUMMARY_LABEL.fullmatch(cell) and (cells[name] == cell).sum() == 1
        for name, cell in cells.iloc[-1].items()
    )


def _ends_with_sums(numbers: pd.DataFrame) -> bool:
    last, above = numbers.iloc[-1].dropna(), numbers.iloc[:-1]
    return len(above) > 3 and last.any() and np.allclose(last, above.sum()[last.index], 1e-3, 0)


def _refuse_totals(cells: pd.DataFrame, found: bool) -> None:
    """Refuse a last row of totals, which would pass for one wild row."""
    if found:
        raise ValueError(f"line {cells.index[-1]} is a row of totals, not of data. Remove it.")
