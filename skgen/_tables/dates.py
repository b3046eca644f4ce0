"""Dates and durations, in any dtype or as text, and the calendar parts of dates."""

import datetime
import re
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .columns import DATE, DURATION, MOSTLY, Distinct, distinct, refuse_unread, text_of

ISO, COMPACT, QUARTER = "ISO8601", "%Y%m%d", "quarter"
UNGUESSED = {"%b %Y", "%B %Y", "%b-%Y", "%m/%Y", "%m-%Y"}  # pandas guesses formats with a day
DAY, HOUR = np.timedelta64(1, "D"), np.timedelta64(1, "h")
EPOCH = np.datetime64(0, "D")
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ].+)?)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_DIGIT_DATE = re.compile(r"\d\d?([/-])(\d\d?|[A-Z][a-z]{2})\1\d\d(\d\d)?([T ].+)?")
_OFFSET = re.compile(r":\d\d(\.\d+)?\s?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$")
_CLOCK = re.compile(r"(-?\d+ days?,? \+?)?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?")
GUESSED_TEXTS = 20
WEEK = "_week"
MIN_WEEKS = 8


def _days_into(times: np.ndarray, unit: str) -> np.ndarray:
    return (times.astype("M8[D]") - times.astype(f"M8[{unit}]")) / DAY


class Part(NamedTuple):
    """A part of the calendar, as a number that goes round in `period` units."""

    of: Callable[[np.ndarray], np.ndarray]  # from local datetime64 values
    period: float
    min_span: float  # in days; in less time than this, the part would only mimic the trend
    max_step: float  # the days between the closest two dates must be fewer
    min_rows: int


PARTS = {
    "hour": Part(lambda t: (t - t.astype("M8[D]")) / HOUR, 24, 2, 0.9, 48),
    "weekday": Part(lambda t: ((t.astype("M8[D]") - EPOCH) / DAY + 3) % 7, 7, 13, 6, 14),
    "day_of_month": Part(lambda t: _days_into(t, "M") + 1, 31, 90, 6, 90),
    "day_of_year": Part(lambda t: _days_into(t, "Y") + 1, 365.25, 400, 360, 24),
}

# A step at a weekend, an hour or a month takes many waves, so these parts are categories as well:
# each one's name, the names of its levels, and their positions from the dates and the part.
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
STEPS: dict[str, tuple[str, list[str], Callable[[np.ndarray, np.ndarray], np.ndarray]]] = {
    "hour": ("hour", [f"{hour:02}" for hour in range(24)], lambda _, hour: hour),
    "weekday": ("weekday", ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], lambda _, day: day),
    "day_of_year": ("month", _MONTHS, lambda t, _: t.astype("M8[M]").astype(np.int64) % 12),
}


def supported_parts(local: np.ndarray) -> list[str]:
    """Name the calendar parts that the span and the resolution of some dates support."""
    days = np.sort((local - EPOCH) / DAY)  # NaT becomes NaN, which goes last
    steps = np.diff(days)
    span, step = np.nansum(steps), steps.min(where=steps > 0, initial=np.inf)
    return [
        name
        for name, part in PARTS.items()
        if span >= part.min_span and step < part.max_step and len(local) >= part.min_rows
    ]


def calendar(local: np.ndarray, parts: list[str]) -> tuple[list[np.ndarray], dict[str, Distinct]]:
    """Return the parts as numbers, and those that are categories too by their suffix."""
    values, steps = {part: PARTS[part].of(local) for part in parts}, {}
    for part, (suffix, names, position) in STEPS.items():
        if part in values:
            positions = np.where(np.isnat(local), -1, position(local, values[part]))
            steps[f"_{suffix}"] = positions.astype(np.intp), names
    return list(values.values()), steps


def weeks(local: np.ndarray) -> Distinct:
    """Return the weeks since 1970 as a category, whose effects let a linear model bend a trend."""
    return distinct(pd.Series((local - EPOCH) / DAY // 7))


def _mostly(pattern: re.Pattern[str], texts: list[str]) -> bool:
    return sum(pattern.fullmatch(text) is not None for text in texts) >= MOSTLY * len(texts)


def are_compact_dates(texts: list[str]) -> bool:
    """Tell whether texts are all like ``20200131``."""
    return all(map(_COMPACT_DATE.fullmatch, texts)) and not _parse(texts, COMPACT).hasnans


def date_format(texts: list[str], values: list[Any], name: Any) -> str | None:
    """Return the format in which a sample of a column's distinct `values` spells dates, if any."""
    if _mostly(_ISO_DATE, texts) and _parse(texts, ISO).notna().mean() >= MOSTLY:
        return ISO
    if _mostly(_QUARTER, texts):
        return QUARTER
    with_year = [text for text in texts[:GUESSED_TEXTS] if re.search(r"(?<!\d)\d{4}(?!\d)", text)]
    with warnings.catch_warnings(action="ignore"):  # pandas warns where dayfirst cannot hold
        guesses = {
            guess_datetime_format(text, dayfirst=dayfirst and not text[:4].isdigit())
            for text in with_year
            for dayfirst in (False, True)
        }
    guesses |= UNGUESSED if with_year else set()
    candidates = sorted(f for f in guesses if f and re.search("%[mbB]", f) and "%Y" in f)
    candidates = [f for f in candidates if _parse(texts, f).notna().mean() >= MOSTLY]
    if not candidates and not _mostly(_DIGIT_DATE, texts):
        return None
    parsed = {f: _parse([text_of(value).strip() for value in values], f) for f in candidates}
    most = max((dates.notna().sum() for dates in parsed.values()), default=0)
    best = [f for f in candidates if parsed[f].notna().sum() == most]
    if not best or any(not parsed[f].equals(parsed[best[0]]) for f in best):
        raise ValueError(
            f"Column {name!r} holds dates such as {texts[0]!r}, whose day, month and year are "
            "ambiguous. Convert it with pandas.to_datetime(column, format=...), or give it the "
            "category dtype."
        )
    return best[0]


def _parse(texts: Any, text_format: str) -> pd.DatetimeIndex:
    if text_format == QUARTER:
        months = [_QUARTER.sub(lambda m: f"{m[1]}-{3 * int(m[2]) - 2:02}", text) for text in texts]
        return _parse(months, ISO)
    return pd.to_datetime(texts, format=text_format, errors="coerce", utc=True).as_unit("us")


def as_dates(column: pd.Series, text_format: str, name: Any) -> pd.DatetimeIndex:
    """Return a column's dates, with a time zone if they have one; other text is an error."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    positions, values = distinct(column)
    texts = np.array([text_of(value).strip() for value in values], dtype=object)
    dates = _parse(texts, text_format)
    if text_format != ISO and dates.hasnans:
        dates = dates.where(dates.notna(), _parse(texts, ISO))
    refuse_unread(dates.isna(), positions, values, DATE, name)
    read = texts[dates.notna()]
    zoned = {_OFFSET.search(text) is not None for text in read}
    if len(zoned) > 1:
        raise ValueError(f"Column {name!r} holds dates both with and without a time zone.")
    dates = dates.tz_convert(pd.Timestamp(min(read)).tz if True in zoned else None)
    return dates.append(pd.DatetimeIndex([pd.NaT], dtype=dates.dtype))[positions]


def zone_of(dates: pd.DatetimeIndex) -> str | float | None:
    """Return the name of the dates' time zone or, if it has none, its hours from UTC."""
    if dates.tz is None:
        return None
    name = getattr(dates.tz, "key", None) or getattr(dates.tz, "zone", None)
    return name or dates.min().utcoffset() / datetime.timedelta(hours=1)


def utc_days(dates: pd.DatetimeIndex) -> np.ndarray:
    """Count days since 1970."""
    return ((dates if dates.tz is None else dates.tz_convert(None)).to_numpy() - EPOCH) / DAY


def local_times(dates: pd.DatetimeIndex, zone: str | float | None, name: Any) -> np.ndarray:
    """Return what a clock shows in the time zone that the column had at fit."""
    if (dates.tz is None) != (zone is None) and not dates.isna().all():
        raise ValueError(
            f"The dates of column {name!r} had {'no' if zone is None else 'a'} time zone at fit, "
            f"but now have {'one' if zone is None else 'none'}. Use Series.dt.tz_localize."
        )
    if zone is None or dates.tz is None:
        return dates.to_numpy()
    tz = zone if isinstance(zone, str) else datetime.timezone(datetime.timedelta(hours=zone))
    return dates.tz_convert(tz).tz_localize(None).to_numpy()


def spell_durations(texts: list[str]) -> bool:
    """Tell whether texts are mostly times of the day or durations, such as ``08:30``."""
    return _mostly(_CLOCK, texts)


def clock_times(days: np.ndarray) -> np.ndarray:
    """Return durations as times after a midnight."""
    return EPOCH + np.round(days * 86_400).astype("m8[s]")


def clock_parts(days: np.ndarray) -> list[str]:
    """Name the hour as a part of durations that are times all round the day."""
    low, high = np.nanmin(days), np.nanmax(days)
    round_the_day = 0 <= low < low + 0.5 < high < 1 and len(days) >= PARTS["hour"].min_rows
    return ["hour"] if round_the_day else []


def read_durations(column: pd.Series, name: Any) -> np.ndarray:
    """Return durations, and times since midnight, in days."""
    if column.dtype.kind == "m":
        return pd.TimedeltaIndex(column).to_numpy() / DAY
    positions, values = distinct(column)
    texts = [re.sub(r"^(\d+:\d\d)$", r"\1:00", text_of(value).strip()) for value in values]
    days = pd.to_timedelta([*texts, "NaT"], errors="coerce").to_numpy() / DAY
    refuse_unread(np.isnan(days[:-1]), positions, values, DURATION, name)
    return days[positions]
