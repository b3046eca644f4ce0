"""A study's findings as plain text."""

import textwrap
from collections.abc import Iterator

from ._findings import Findings, findings
from ._results import Study

WIDTH = 100
MAX_FORMULA = 4 * WIDTH  # characters; the report has all of it
RIGHT_ALIGNED = ("Test MAE", "Fit time")


def verdict(study: Study) -> str:
    """Say for each table which model did best, whether its arms differ, and what failed."""
    return "\n\n".join(part for table in findings(study) for part in _paragraphs(table) if part)


def _paragraphs(table: Findings) -> Iterator[str]:
    yield _wrap(f"{table.name}: {table.setting}") + "\n" + _wrap(table.answer)
    yield _columns(table.ranking_lines)
    for caption, formula in list(table.formulas.items())[:1]:
        shown = textwrap.shorten(formula, MAX_FORMULA, placeholder=" ... (see the report)")
        yield f"{caption}:\n{_wrap(shown, '  ')}"
    if table.arm_lines:
        yield _wrap(f"{table.arm_question} {table.arm_answer}")
        yield _columns(table.arm_lines)
    yield "\n".join([*table.failures, *(f"Warning: {note}" for note in table.warnings)])


def _wrap(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(text, WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return "\n".join(indent + line for line in lines)


def _columns(lines: list[dict[str, str]]) -> str:
    columns = []
    for heading in lines[0] if lines else ():
        cells = [heading, *(line[heading] for line in lines)]
        align = str.rjust if heading in RIGHT_ALIGNED else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  " + "   ".join(row).rstrip() for row in zip(*columns, strict=True))
