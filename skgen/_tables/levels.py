"""The levels of a category column: the values that it is known to take, and their codes.

A record of levels is a dict with their ``"names"`` in the order of the codes, the ``"codes"`` by
each value's text, the code of a ``"gap"``, and whether the column is ``"closed"``: whether its
values are few, and all known.
"""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from .columns import text_of

UNKNOWN, AMBIGUOUS = -1, -2
GAP_NAME = "missing"
MIN_ROWS = 2  # a value of one row teaches nothing, and to save it is to save part of that row
MAX_CLOSED = 64
MAX_SPELL_CHECKED = 1000
_WHOLE, _DECIMAL = re.compile(r"[-+]?\d{1,30}"), re.compile(r"[-+]?(\d*\.)?\d+(e[-+]?\d+)?")


def find_levels(positions: np.ndarray, values: list[Any]) -> dict[str, Any]:
    """Give codes to the values that repeat, most frequent first, from what `distinct` returns."""
    n_gaps, *n_rows = np.bincount(positions + 1, minlength=len(values) + 1).tolist()
    counts = Counter[str]()
    for value, count in zip(values, n_rows, strict=True):
        counts[text_of(value)] += count
    texts = sorted(text for text, count in counts.items() if count >= MIN_ROWS)
    closed = len(texts) == len(counts) <= MAX_CLOSED
    ranked: list[tuple[str | None, int]] = [(text, counts[text]) for text in texts]
    ranked += [(None, n_gaps)] if n_gaps else []
    ranked.sort(key=lambda level: -level[1])
    return levels_of([text for text, _ in ranked], closed=closed)


def levels_of(texts: list[str | None], *, closed: bool) -> dict[str, Any]:
    """Make the record of levels from their texts, among which None is the gap."""
    codes = {text: code for code, text in enumerate(texts) if text is not None}
    other_spellings: dict[str, int] = {}
    for text, code in codes.items():
        if (plain := _plain(text)) != text:
            other_spellings[plain] = AMBIGUOUS if plain in other_spellings else code
    return {
        "names": [GAP_NAME if text is None else text for text in texts],
        "codes": other_spellings | codes,
        "gap": texts.index(None) if None in texts else UNKNOWN,
        "closed": closed,
    }


def _plain(text: str) -> str:
    """Return the spelling that a value keeps through any dtype: ``01``, 1.0 and True are ``1``."""
    text = text.strip().removesuffix(" 00:00:00")
    if _WHOLE.fullmatch(text):
        return str(int(text))
    if _DECIMAL.fullmatch(text):
        with suppress(FloatingPointError), np.errstate(all="raise"):
            number = float(text)
            return text_of(number if number.is_integer() else np.float32(number))
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def read_codes(
    positions: np.ndarray, values: list[Any], levels: dict[str, Any], name: Any
) -> tuple[np.ndarray, list[str]]:
    """Return each row's code, and the unknown values that are more likely mistakes than news."""
    known, codes, unknown = levels["codes"], [], []
    for text in map(text_of, values):
        code = known[text] if text in known else known.get(_plain(text), UNKNOWN)
        if code == AMBIGUOUS:
            meanings = [other for other in levels["names"] if _plain(other) == _plain(text)]
            raise ValueError(
                f"Column {name!r} has {text}, which could be any of the categories {meanings}. "
                "Read the column as text, as at fit."
            )
        codes.append(code)
        if code == UNKNOWN:
            unknown.append(text)
    if unknown and not levels["closed"]:
        spelled = set(map(_letters, known)) if len(known) <= MAX_SPELL_CHECKED else set()
        unknown = [text for text in unknown if _letters(text) in spelled] if spelled else []
    return np.array([*codes, levels["gap"]], dtype=np.int32)[positions], unknown


def _letters(text: str) -> str:
    return re.sub(r"[\s_]", "", text).casefold()
