"""Programs as they are saved, and their values and text.

A program is a list in prefix order: a ``str`` is an operator, an ``int`` a column and a ``float``
a constant. ``["add", 0, 2.5]`` is ``x0 + 2.5``. Nothing here recurses, as programs can be deep.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from ._operators import ATOM, OPERATORS, POWER, SUM, Operator, quoted

Program = list[str | int | float]
T = TypeVar("T")

BLOCK_ROWS = 8192  # keeps the intermediate columns in the CPU's cache


def fold(
    program: Program,
    column: Callable[[int], T],
    constant: Callable[[float], T],
    apply: Callable[[str, list[T]], T],
    operators: dict[str, Operator] = OPERATORS,
) -> T:
    """Reduce a program from its leaves to its root."""
    stack: list[T] = []
    for token in reversed(program):
        if isinstance(token, str):
            stack.append(apply(token, [stack.pop() for _ in range(operators[token].arity)]))
        else:
            stack.append(column(token) if isinstance(token, int) else constant(token))
    return stack.pop()


def evaluate(
    program: Program, X: np.ndarray, operators: dict[str, Operator] = OPERATORS
) -> np.ndarray:
    """Return the program's value for each row."""
    result = np.empty(len(X))

    def apply(name: str, arguments: list[Any]) -> Any:
        return operators[name].function(*arguments)

    # A user's operator may look across rows, so it sees them all at once, as in gplearn.
    step = BLOCK_ROWS if len(operators) == len(OPERATORS) else len(X)
    with np.errstate(all="ignore"):
        for start in range(0, len(X), step):
            block = X[start : start + step]
            column = cache(lambda j, block=block: np.ascontiguousarray(block[:, j]))
            result[start : start + step] = fold(program, column, float, apply, operators)
    return result


def on_standardized_columns(program: Program, mean: np.ndarray, scale: np.ndarray) -> Program:
    """Rewrite a program of standardized columns as one of the original columns."""
    result: Program = []
    for token in program:
        if not isinstance(token, int) or (mean[token], scale[token]) == (0, 1):
            result.append(token)
        elif np.isinf(scale[token]):
            result.append(0.0)
        else:
            shift = "add" if mean[token] < 0 else "sub"
            result += ["quotient", shift, token, abs(float(mean[token])), float(scale[token])]
    return result


def as_text(
    program: Program, names: Sequence[str], operators: dict[str, Operator] = OPERATORS
) -> str:
    """Write a program as a formula, with its constants at full precision."""

    def constant(value: float) -> tuple[str, int]:
        return repr(value).removesuffix(".0"), SUM if np.signbit(value) else ATOM

    def apply(name: str, arguments: list[tuple[str, int]]) -> tuple[str, int]:
        operator = operators[name]
        pieces = []
        for position, (text, binding) in enumerate(arguments):
            leads = position == 0 and operator.arity == 2 and operator.binding != POWER
            negative_number = leads and text[0] == "-" and " " not in text
            loose = binding < operator.binding or (binding == operator.binding and not leads)
            bare = operator.binding == ATOM or negative_number or not loose
            pieces.append(text if bare else f"({text})")
        return operator.text.format(*pieces), operator.binding

    return fold(program, lambda j: (quoted(names[j]), ATOM), constant, apply, operators)[0]
