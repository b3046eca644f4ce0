"""The first stage of encoding, which needs no labels: from any table to numbers and codes."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from .._core.validation import check_size, weighted_rows
from .columns import CATEGORY, EMPTY, NUMBER, Table, as_table
from .dates import PARTS
from .kinds import examine, read_column
from .levels import read_codes

SHOWN_VALUES = 5


class Cells(NamedTuple):
    """The rows of a table, as numbers and as codes of categories."""

    numbers: np.ndarray  # (n, p) float64 in the caller's units; NaN is a gap
    codes: np.ndarray  # (n, q) int32, most frequent first; -1 is a value that is rare or new
    n_levels: np.ndarray  # (q,)

    def take(self, rows: Any) -> "Cells":
        """Select rows by position, mask or slice."""
        return Cells(self.numbers[rows], self.codes[rows], self.n_levels)

    def packed(self) -> np.ndarray:
        """Return one array of the numbers and then the codes."""
        return np.hstack([self.numbers, self.codes]) if self.codes.size else self.numbers


def checked_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """Check a table's size and shape, and note or compare the names of its columns."""
    if reset:
        check_size(X)
    table = as_table(X)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return table


class Reader(NamedTuple):
    """How each column of a table is read; a row's cells never depend on the other rows.

    Each column that is no category gives one number, and the calendar parts of the dates follow.
    """

    names: Sequence[Any]  # of the input columns, for messages
    kinds: list[str]
    # By position, for each column that is not plain numbers: the "decimal" mark and "unit" of
    # numbers as text; the "format", "zone" and "parts" of dates; and "levels" by the suffix of
    # their name.
    details: dict[int, dict[str, Any]]
    # The scales and means that a formula of format 1 needs to read standardized columns.
    saved_units: np.ndarray | None = None

    @classmethod
    def fit(
        cls, table: Table, names: Sequence[Any] | None, weight: np.ndarray, *, weeks: bool = False
    ) -> Self:
        """Learn the kinds and levels from the rows whose weight is above 0.

        With `weeks`, dates that span too little for seasons also give their week as a category.
        """
        names = list(range(table.shape[1]) if names is None else names)
        used = weighted_rows(weight)
        if isinstance(table, np.ndarray):
            empty = np.isnan(np.fmin.reduce(table[used]))
            kinds = np.where(empty, EMPTY, NUMBER).tolist()
            return cls(names, kinds, {j: {} for j in np.flatnonzero(empty).tolist()})
        found = [examine(column.iloc[used], names[j], weeks=weeks) for j, column in _columns(table)]
        details = {j: detail for j, (kind, detail) in enumerate(found) if detail or kind != NUMBER}
        reader = cls(names, [kind for kind, _ in found], details)
        if not len(reader.periods) and not reader.levels:
            raise ValueError("X has no usable column: all are text in which no value repeats.")
        return reader

    @property
    def numeric_columns(self) -> list[int]:
        """The positions of the input columns that give the first numbers."""
        return [j for j, kind in enumerate(self.kinds) if kind != CATEGORY]

    @property
    def coded_columns(self) -> list[int]:
        """The position of the input column that each column of `Cells.codes` comes from."""
        return [j for j, _ in self._each("levels")]

    @property
    def suffixes(self) -> list[str]:
        """What each column of `Cells.codes` adds to the name of that input column."""
        return [suffix for _, suffix in self._each("levels")]

    @property
    def periods(self) -> np.ndarray:
        """The period of each column of `Cells.numbers`, or 0 if it is not cyclic."""
        cyclic = [PARTS[part].period for _, part in self._each("parts")]
        return np.array([0.0] * len(self.numeric_columns) + cyclic)

    @property
    def levels(self) -> list[list[str]]:
        """The names of the levels of each column of `Cells.codes`."""
        return [self.details[j]["levels"][suffix]["names"] for j, suffix in self._each("levels")]

    def number_names(self, input_names: Sequence[str]) -> list[str]:
        """Name the columns of `Cells.numbers`."""
        parts = [f"{input_names[j]}_{part}" for j, part in self._each("parts")]
        return [input_names[j] for j in self.numeric_columns] + parts

    def category_names(self, input_names: Sequence[str]) -> list[str]:
        """Name the columns of `Cells.codes`."""
        return [input_names[j] + suffix for j, suffix in self._each("levels")]

    def read(self, table: Table) -> Cells:
        """Read rows; an array of plain numbers is not copied."""
        if isinstance(table, np.ndarray) and not self.details:
            numbers, codes = table, np.empty((len(table), 0), dtype=np.int32)
        else:
            numbers, codes = self._read_columns(table)
        if np.isinf(numbers).any():
            column = self.numeric_columns[np.isinf(numbers).any(axis=0).argmax()]
            raise ValueError(f"Column {self.names[column]!r} of X contains infinity.")
        if self.saved_units is not None:
            scale, mean = self.saved_units
            numbers = numbers * scale + mean
            numbers[abs(numbers) < 1e-15 * abs(mean)] = 0  # or a 0 could come back positive
        return self._cells(numbers, codes)

    def unpack(self, packed: np.ndarray) -> Cells:
        """Undo `Cells.packed`."""
        numbers, codes = np.hsplit(packed, [len(self.periods)])
        return self._cells(np.ascontiguousarray(numbers), codes.astype(np.int32))

    def _cells(self, numbers: np.ndarray, codes: np.ndarray) -> Cells:
        return Cells(numbers, codes, np.array(list(map(len, self.levels)), dtype=np.int32))

    def _each(self, key: str) -> Iterator[tuple[int, str]]:
        return ((j, item) for j, detail in self.details.items() for item in detail.get(key, ()))

    def _read_columns(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        frame = pd.DataFrame(table, copy=False) if isinstance(table, np.ndarray) else table
        numbers, parts, codes, news = [], [], [], []
        for j, column in _columns(frame):
            kind, detail, name = self.kinds[j], self.details.get(j, {}), self.names[j]
            own, categories = read_column(column, kind, detail, name)
            numbers += own[:1]
            parts += own[1:]
            for suffix, levels in detail.get("levels", {}).items():
                found, unknown = read_codes(*categories[suffix], levels, name)
                codes.append(found)
                if unknown and kind == CATEGORY:
                    news.append(f"{name!r} has {sorted(unknown)[:SHOWN_VALUES]}")
        if news:
            warnings.warn(
                f"Some categories were not seen at fit, so they count as typical ones: column "
                f"{'; column '.join(news)}. Check their spelling.",
                stacklevel=2,
            )
        return _stack(numbers + parts, len(frame), np.float64), _stack(codes, len(frame), np.int32)


def _columns(frame: pd.DataFrame) -> Iterator[tuple[int, pd.Series]]:
    return enumerate(column for _, column in frame.items())


def _stack(columns: list[np.ndarray], n_rows: int, dtype: type) -> np.ndarray:
    return np.ascontiguousarray(np.array(columns, dtype=dtype).reshape(-1, n_rows).T)
