"""One column at a time: what it holds, and its values in the way that was decided at fit."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from . import dates
from .columns import (
    CATEGORY,
    DATE,
    DURATION,
    EMPTY,
    NUMBER,
    TEXT,
    Distinct,
    distinct,
    kind_of,
    sample_texts,
)
from .levels import MAX_CLOSED, find_levels
from .number_text import PLAIN, are_codes, mixed_units, number_style, read_numbers

REPEATED = 4  # rows a distinct value, from which numbers as text may well be names

Details = dict[str, Any]


def examine(column: pd.Series, name: Any, *, weeks: bool) -> tuple[str, Details]:
    """Return a column's kind, and the details that `Reader` describes."""
    kind = EMPTY if column.isna().all() else kind_of(column)
    details: Details = {"format": dates.ISO} if kind == DATE else {}
    categories: dict[str, Distinct] = {}
    if kind in (TEXT, CATEGORY):
        found = distinct(column)
        kind, details, coded = _spelled(found, name) if kind == TEXT else (CATEGORY, {}, True)
        categories = {"": found} if coded else {}
    if kind == DATE:
        times = dates.as_dates(column, details["format"], name)
        details["zone"] = dates.zone_of(times)
        local = dates.local_times(times, details["zone"], name)
        details["parts"] = dates.supported_parts(local)
        categories = dates.calendar(local, details["parts"])[1]
        if weeks and "day_of_year" not in details["parts"]:
            found = dates.weeks(local)
            categories |= {dates.WEEK: found} if len(found[1]) >= dates.MIN_WEEKS else {}
    elif kind == DURATION and column.dtype.kind != "m":
        days = dates.read_durations(column, name)
        details["parts"] = dates.clock_parts(days)
        categories = dates.calendar(dates.clock_times(days), details["parts"])[1]
    levels = {suffix: find_levels(*found) for suffix, found in categories.items()}
    if levels := {suffix: record for suffix, record in levels.items() if record["names"]}:
        details["levels"] = levels
    elif kind == CATEGORY:
        message = f"Column {name!r} is left out: it is text in which no value repeats."
        warnings.warn(message, stacklevel=2)
    return kind, details


def _spelled(found: Distinct, name: Any) -> tuple[str, Details, bool]:
    """Return the kind that text spells, its details, and whether its values are categories."""
    positions, values = found
    texts, repeated = sample_texts(values), len(positions) >= REPEATED * len(values)
    if texts and dates.are_compact_dates(texts):
        return DATE, {"format": dates.COMPACT}, False
    if texts and not are_codes(texts, repeated=repeated):
        if style := number_style(texts, few=repeated and len(values) <= MAX_CLOSED):
            # Whole numbers that repeat may be counts or names, so they are read as both.
            return NUMBER, style, repeated and len(values) > 2 and all(map(str.isdecimal, texts))
        if dates.spell_durations(texts):
            return DURATION, {}, False
        if text_format := dates.date_format(texts, values, name):
            return DATE, {"format": text_format}, False
        if not repeated and (units := mixed_units(texts)):
            warnings.warn(
                f"Column {name!r} holds numbers in the units {units}, so it is read as categories. "
                "Convert it to one unit, or give it the category dtype.",
                stacklevel=2,
            )
    return CATEGORY, {}, True


def read_column(
    column: pd.Series, kind: str, details: Details, name: Any
) -> tuple[list[np.ndarray], dict[str, Distinct]]:
    """Return a column's number and then its calendar parts, and its categories by their suffix."""
    suffixes, parts = details.get("levels", ()), details.get("parts", [])
    own = {"": distinct(column)} if "" in suffixes else {}
    if kind == CATEGORY:
        return [], own
    if not _has_values(column, kind, name):
        gaps: Distinct = np.full(len(column), -1), []
        return [np.full(len(column), np.nan)] * (1 + len(parts)), dict.fromkeys(suffixes, gaps)
    if kind == NUMBER:
        return [read_numbers(column, PLAIN | details, name)], own
    if kind == DURATION:
        days = dates.read_durations(column, name)
        local = dates.clock_times(days)
    else:
        times = dates.as_dates(column, details["format"], name)
        days = dates.utc_days(times)
        if "zone" not in details:  # format 1 took any zone
            return [days], {}
        local = dates.local_times(times, details["zone"], name)
    values, categories = dates.calendar(local, parts)
    if dates.WEEK in suffixes:
        categories[dates.WEEK] = dates.weeks(local)
    return [days, *values], categories


def _has_values(column: pd.Series, kind: str, name: Any) -> bool:
    """Tell whether a column has values to read, and refuse those of another kind than at fit."""
    found = kind_of(column)
    if found == kind == NUMBER:
        return True
    if kind == EMPTY or column.isna().all():
        return False
    if found not in (kind, TEXT, CATEGORY):
        raise ValueError(f"Column {name!r} held a {kind} in each row at fit, but now a {found}.")
    return True
