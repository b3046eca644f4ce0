"""Text that spells numbers, such as ``1,234``, ``$12.50``, ``3,5 kg`` or ``15%``."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .columns import MOSTLY, NUMBER, distinct, refuse_unread

PLAIN = {"decimal": ".", "unit": ""}
TRUTH = {"true": 1.0, "false": 0.0}
MAX_UNITS = 5
MIN_CODE_DIGITS = 5  # as postcodes have, and years do not


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}'\s]\d{{2,3}})*[{group}'\s]\d{{3}}|\d+"
    return re.compile(
        r"(?P<sign>[-+\u2212]?)\s?(?P<before>[A-Z]{0,2}[$\u00a3\u00a5\u20a0-\u20bf])?\s?"
        rf"(?P<inner_sign>-?)(?P<whole>{whole})(?:[{decimal}](?P<fraction>\d+))?"
        r"\s?(?P<after>[^\d\s.,()+-][^\d\s()]{0,7})?(?:\s\(.*\))?"
    )


PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _number_and_unit(text: str, decimal: str) -> tuple[float, str]:
    if decimal == ".":
        with suppress(ValueError):
            return (np.nan if "_" in text else float(text)), ""
    text = text.strip()
    if text[:1] + text[-1:] == "()":  # as accounts write a loss
        text = f"-{text[1:-1]}"
    match = PATTERNS[decimal].fullmatch(text)
    if match is None:
        return TRUTH.get(text.lower(), np.nan), ""
    size = float(re.sub(r"\D", "", match["whole"]) + "." + (match["fraction"] or "0"))
    negative = match["sign"] not in ("", "+") or match["inner_sign"]
    return -size if negative else size, (match["before"] or "") + (match["after"] or "")


def number_style(texts: list[str], *, few: bool) -> dict[str, str] | None:
    """Return the decimal mark and the unit in which the texts mostly spell numbers, if they do.

    Where both marks would do, as for ``1,234``, the point is the decimal mark. A `few` repeated
    values serve well as categories, so those must all be numbers, and without a unit in letters.
    """
    style, most = None, 0
    for decimal in PATTERNS:
        parsed = (_number_and_unit(text, decimal) for text in texts if text.lower() not in TRUTH)
        units = Counter(unit for number, unit in parsed if np.isfinite(number))
        bare = units.pop("", 0)
        unit, count = max(units.items(), key=lambda item: item[1], default=("", 0))
        if unit.isalpha() and (few or count < bare):  # house numbers such as 12a are not in a unit
            unit, count = "", 0
        if bare + count > most:
            style, most = {"decimal": decimal, "unit": unit}, bare + count
    return style if most >= (1 if few else MOSTLY) * len(texts) else None


def mixed_units(texts: list[str]) -> list[str]:
    """Return the few units in which the texts mostly spell numbers, if they do."""
    for decimal in PATTERNS:
        parsed = [_number_and_unit(text, decimal) for text in texts]
        units = [unit for number, unit in parsed if np.isfinite(number)]
        if len(units) >= MOSTLY * len(texts) and 1 < len(set(units)) <= MAX_UNITS:
            return sorted(set(units))
    return []


def are_codes(texts: list[str], *, repeated: bool) -> bool:
    """Tell whether digits name things, as postcodes do, and measure nothing."""
    digits = [text for text in texts if text.isdecimal()]
    if not digits or len(digits) < MOSTLY * len(texts):
        return False
    widths = set(map(len, digits))
    padded = any(len(text) > 1 and text[0] == "0" for text in digits)
    return (padded and min(widths) > 1) or (repeated and widths == {max(*widths, MIN_CODE_DIGITS)})


def read_numbers(column: pd.Series, style: dict[str, Any], name: Any) -> np.ndarray:
    """Return float64 values, with NaN for gaps and gap words; other text is an error."""
    if column.dtype.kind in "biuf":
        return column.array.to_numpy(dtype=np.float64, na_value=np.nan)

    def read(value: Any) -> float:
        if not isinstance(value, str):
            with suppress(TypeError, ValueError):
                return float(value)
        number, unit = _number_and_unit(str(value), style["decimal"])
        return number if unit in ("", style["unit"]) else np.nan

    positions, values = distinct(column)
    numbers = np.array([*map(read, values), np.nan])
    refuse_unread(np.isnan(numbers[:-1]), positions, values, NUMBER, name)
    return numbers[positions]
