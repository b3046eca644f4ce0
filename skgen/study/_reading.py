"""From a file, as people save it, to features and a target."""

import os
import unicodedata
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ._cells import convert_columns, filled, first_cell
from ._extras import require
from ._files import open_csv, open_workbook, read_parquet
from ._layout import find_table
from ._totals import refuse_labelled_totals, refuse_sums

_NUMBER_TYPES = {"floating", "integer", "mixed-integer-float", "decimal", "boolean"}


def read_table(
    path: str | os.PathLike[str],
    target: str | None = None,
    *,
    decimal: str | None = None,
    categorical: Collection[str] = (),
    encoding: str = "utf-8-sig",
) -> tuple[pd.DataFrame, pd.Series]:
    """Read a CSV file with any separator and quoting, a workbook's first sheet, or a Parquet file.

    Titles above the header and empty rows and columns are passed over. Rows without a target and
    an unnamed first column, which is a saved index, are left out with a warning.

    Parameters
    ----------
    path : path-like
        The file, of up to 500 MB. One that ends in neither ``.xlsx`` nor ``.parquet`` is CSV.
    target : str, default=None
        The column to predict; the last one by default.
    decimal : {".", ","}, default=None
        The decimal mark. It is needed only where no number in the file settles it.
    categorical : collection of str, default=()
        Columns to keep as text even if they look like numbers or dates.
    encoding : str, default="utf-8-sig"
        A CSV file's encoding. The default is UTF-8, with or without a byte-order mark.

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
    path = Path(path)
    require("pyarrow", "study")
    try:
        if path.suffix.lower() == ".parquet":
            table, target = _typed_table(path, target, categorical)
        else:
            table, target = _spelled_table(path, target, categorical, decimal, encoding)
        if table[target].isna().all():
            raise ValueError(f"the target {target!r} has no values. Choose one with --target.")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    unlabelled = table.index[table[target].isna()]
    if len(unlabelled):
        warnings.warn(
            f"{path}: left out {len(unlabelled)} row(s) without a value for {target!r}, "
            f"the first on line {unlabelled[0]}.",
            stacklevel=2,
        )
        table = table.drop(index=unlabelled)
    for name in table.columns[table.isna().all()]:  # dropna would make two copies in pandas 2
        del table[name]
    table.index = pd.RangeIndex(len(table))
    y = table.pop(target)
    return table, y


def find_column(names: Iterable[str], wanted: str) -> str:
    """Return the name that a user means, in whatever case they typed it."""
    names = list(names)
    if wanted in names:
        return wanted
    folded = unicodedata.normalize("NFC", str(wanted)).strip().casefold()
    matches = [name for name in names if str(name).casefold() == folded]
    if len(matches) != 1:
        listed = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
        raise ValueError(f"there is no column {wanted!r}; the columns are {listed}.")
    return matches[0]


def _spelled_table(
    path: Path, target: str | None, categorical: Collection[str], decimal: str | None, encoding: str
) -> tuple[pd.DataFrame, str]:
    is_workbook = path.suffix.lower() == ".xlsx"
    sheet = open_workbook(path, decimal or ".") if is_workbook else open_csv(path, encoding)
    cells = find_table(sheet.rows, target)
    if "" in cells:
        warnings.warn(f"{path}: left out the first column, which has no name.", stacklevel=3)
        cells = cells.drop(columns="")
    target = _find_target(cells, target)
    refuse_labelled_totals(cells, target, categorical)
    table = convert_columns(cells, categorical, decimal, sheet.point_is_decimal)
    if table[target].dtype != np.float64:
        raise _not_a_target(filled(cells[target]))
    refuse_sums(table, target)
    return table, target


def _typed_table(
    path: Path, target: str | None, categorical: Collection[str]
) -> tuple[pd.DataFrame, str]:
    table = read_parquet(path)
    target = _find_target(table, target)
    for name in table.columns.intersection(categorical):
        table[name] = table[name].astype(str).mask(table[name].isna())
    labels = table[target].dropna()
    if len(labels) and pd.api.types.infer_dtype(labels) not in _NUMBER_TYPES:
        raise _not_a_target(labels.astype(str))
    table[target] = labels.astype(np.float64)
    return table, target


def _find_target(table: pd.DataFrame, target: str | None) -> str:
    return table.columns[-1] if target is None else find_column(table.columns, target)


def _not_a_target(cells: pd.Series) -> ValueError:
    found = f"{first_cell(cells)} is not a number" if len(cells) else f"{cells.name!r} is text"
    return ValueError(f"{found}, so this column cannot be the target. Choose one with --target.")
