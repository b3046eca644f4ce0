"""Where the table lies among a file's rows: its header, and the cells below."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from ._cells import MISSING, is_number
from ._files import Row

# Cells are Python strings only a batch at a time. Arrow then holds them in a tenth of the memory.
BATCH_CELLS = 200_000
BATCH_ROWS = 50
YEARS = {str(year) for year in range(1800, 2200)}
MAX_YEAR_STEP = 10


def find_table(rows: Iterator[Row], target: str | None) -> pd.DataFrame:
    """Return the cells below the header as text, with line numbers as the index."""
    batches = _batches(row for row in rows if any(row.cells))
    first = next(batches, [])
    if len(first) < 2:
        raise ValueError("there are no rows of data." if first else "the file is empty.")
    header = first[position := _find_header(first, target)]
    cells = pd.concat(_as_frame(batch, header) for batch in chain([first[position + 1 :]], batches))
    names = header.cells
    kept = [i for i in cells if names[i] or (cells[i] != "").any()]
    for name, count in Counter(names[i] for i in kept).items():
        if count > 1 or (not name and names[kept[0]]):
            problem = f"{count} columns are named {name!r}" if name else "a column has no name"
            raise ValueError(f"line {header.line}: {problem}. Give each column its own name.")
    return cells[kept].set_axis([names[i] for i in kept], axis=1)


def _batches(rows: Iterator[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row.cells)
        if size >= BATCH_CELLS and len(batch) >= BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _as_frame(rows: list[Row], header: Row) -> pd.DataFrame:
    width = max(i for i, name in enumerate(header.cells) if name) + 1
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise ValueError(
                f"line {line} has {len(cells)} field(s), but the header on line {header.line} has "
                f"{width}. Mend or remove that line."
            )
    body = np.array([row.cells[:width] for row in rows], dtype=object)
    return pd.DataFrame(body, index=[row.line for row in rows], dtype="string[pyarrow]")


def _find_header(rows: list[Row], target: str | None) -> int:
    """Return the position of the first row that names every column, but for a saved index."""
    lower = [row.cells for row in rows[len(rows) // 2 :]]
    width = Counter(map(len, lower)).most_common(1)[0][0]
    columns = list(zip(*(cells for cells in lower if len(cells) == width), strict=True))
    used = [i for i in range(width) if any(columns[i])]
    if len(used) < 2:
        raise ValueError("found only one column; a study needs features and a target.")
    numeric = [i for i in used if any(map(is_number, columns[i]))]
    for position, (line, cells) in enumerate(rows[:-1]):  # noqa: B007
        if len(cells) > used[-1] and all(cells[i] for i in used[1:]):
            given = {i: cells[i] for i in numeric if cells[i].lower() not in MISSING}
            if (
                not (given and all(map(is_number, given.values())))
                or cells == [str(i) for i in range(width)]
                or target in cells
                or _are_years(list(given.values()), [columns[i] for i in given])
            ):
                return position
            break
    raise ValueError(
        f"found no header: no line before the data (line {line}) names all {len(used)} columns. "
        "Name each column; if the names are numbers, give one as --target. Decimal commas need "
        "quotes, or semicolons between the fields."
    )


def _are_years(names: list[str], columns: list[tuple[str, ...]]) -> bool:
    """Return whether numbers are a run of years, above columns that hold something else."""
    if len(names) < 2 or not YEARS.issuperset(names):
        return False
    steps = np.diff([int(name) for name in names])
    in_order = abs(np.sign(steps).sum()) == len(steps) and np.median(abs(steps)) <= MAX_YEAR_STEP
    below = ({cell for cell in cells if is_number(cell)} for cells in columns)
    return bool(in_order) and not any(numbers <= YEARS for numbers in below)
