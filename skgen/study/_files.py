"""The rows of a CSV file or a workbook as text, and a Parquet file's table."""

import datetime
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ._extras import require

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
MAX_BYTES = 500_000_000
MAX_PARQUET_CELLS = 250_000_000  # as many as a CSV file can hold
# The start of a file, from which its separator is found.
SAMPLE_CHARACTERS = 100_000
SAMPLE_LINES = 20


class Row(NamedTuple):
    """The cells of a row, and the line that it starts on."""

    line: int
    cells: list[str]


class Sheet(NamedTuple):
    """A file's rows, read as they are asked for."""

    rows: Iterator[Row]
    point_is_decimal: bool  # as in any file whose fields commas separate


def open_csv(path: Path, encoding: str) -> Sheet:
    """Find a file's separator and quoting."""
    clevercsv = require("clevercsv", "study")
    _check_size(path.stat().st_size)
    lines, sample, size = _lines(path, encoding), [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if size > SAMPLE_CHARACTERS and len(sample) >= SAMPLE_LINES:
            break
    if not any(map(str.strip, sample)):
        raise ValueError("the file is empty.")
    dialect = clevercsv.Detector().detect("".join(sample))
    if dialect is None:
        raise ValueError("this is not a CSV file: no separator found.")
    dialect.quotechar = dialect.quotechar or '"'  # the first quoted cell may come later
    return Sheet(_csv_rows(chain(sample, lines), dialect), dialect.delimiter == ",")


def open_workbook(path: Path, decimal: str) -> Sheet:
    """Spell the first sheet's cells as a CSV file would, so that they pass the same checks."""
    openpyxl = require("openpyxl", "study")
    with _unreadable_as_value_error():
        with zipfile.ZipFile(path) as archive:
            _check_size(sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    return Sheet(_workbook_rows(book, path, decimal), point_is_decimal=False)


def read_parquet(path: Path) -> pd.DataFrame:
    """Read a table whose columns have their types already. A named index is a column too."""
    arrow, parquet = require("pyarrow", "study"), require("pyarrow.parquet", "study")
    _check_size(path.stat().st_size)
    metadata = parquet.read_metadata(path)
    if metadata.num_rows * metadata.num_columns > MAX_PARQUET_CELLS:
        raise ValueError(f"the table is past the limit of {MAX_PARQUET_CELLS:,} cells.")
    for field in metadata.schema.to_arrow_schema():
        if arrow.types.is_nested(field.type):
            raise ValueError(f"column {field.name!r} holds {field.type}, and not single values.")
    table = pd.read_parquet(path)
    if table.empty:
        raise ValueError("there are no rows of data.")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named).rename(columns=str)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(f"the file is past the limit of {MAX_BYTES // 10**6} MB.")


def _lines(path: Path, encoding: str) -> Iterator[str]:
    try:
        with path.open(newline="", encoding=encoding) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise UnicodeError(f"line {number} holds a NUL byte")
                yield unicodedata.normalize("NFC", line)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read this as {encoding} text ({error}). Save it as CSV UTF-8 or .xlsx, or "
            "give its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None


def _csv_rows(lines: Iterator[str], dialect: Any) -> Iterator[Row]:
    clevercsv = require("clevercsv", "study")
    usual_limit = clevercsv.field_size_limit(MAX_BYTES)
    # An empty last line ends up inside the last row only if that has a quote left open.
    records = iter(clevercsv.reader(chain(lines, ["\n"]), dialect))  # takes the limit over
    clevercsv.field_size_limit(usual_limit)
    row, line = Row(0, []), 1
    try:
        while (record := next(records, None)) is not None:
            yield (row := Row(line, list(map(str.strip, record))))
            line += 1 + "".join(record).count("\n")
    except clevercsv.Error as error:
        raise ValueError(f"line {line} is not CSV: {error}.") from None
    if any(row.cells):
        raise ValueError(f"line {row.line} opens a quote that is never closed.")


@contextmanager
def _unreadable_as_value_error() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise ValueError(
            f"this is no .xlsx workbook, or a damaged or locked one ({error})."
        ) from None


def _workbook_rows(book: Any, path: Path, decimal: str) -> Iterator[Row]:
    with closing(book), _unreadable_as_value_error():
        sheet, *others = [s for s in book.worksheets if s.sheet_state == "visible"] or [None]
        if sheet is None:
            return
        if others:
            note = f"read only the first sheet, {sheet.title!r}; move another to the front for it."
            warnings.warn(f"{path}: {note}", stacklevel=2)
        sheet.reset_dimensions()  # some programs save wrong ones, which would cut the table short
        width = 0
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = [_spell(value, decimal) for value in values]
            width = max(width, len(cells))
            yield Row(line, cells + [""] * (width - len(cells)))


def _spell(value: Any, decimal: str) -> str:
    if isinstance(value, float) and not value.is_integer():
        digits = repr(value) if "e" in repr(value) else f"{value!r}e0"  # so never a thousand
        return digits.replace(".", decimal)
    if isinstance(value, float):
        return f"{value:.17g}".replace(".", decimal)
    if isinstance(value, datetime.date):
        return value.isoformat()
    return "" if value is None else unicodedata.normalize("NFC", str(value)).strip()
