"""Formulas whose constants have names, and their derivatives.

A form's program may hold negative integers: ``~k``, which is ``-1 - k``, stands for constant `k`,
and may recur. Its floats are fixed numbers.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from .._operators import OPERATORS
from .._program import Program, fold

# The derivative by each argument, as a function of the operator's result and its arguments.
SLOPES: dict[str, tuple[Callable[..., Any], ...]] = {
    "add": (lambda r, a, b: 1, lambda r, a, b: 1),
    "sub": (lambda r, a, b: 1, lambda r, a, b: -1),
    "mul": (lambda r, a, b: b, lambda r, a, b: a),
    "quotient": (lambda r, a, b: np.divide(1, b), lambda r, a, b: -r / b),
    "power": (lambda r, a, b: b * np.power(a, b - 1), lambda r, a, b: xlogy(r, abs(a))),
    "min": (lambda r, a, b: 1.0 * (a <= b), lambda r, a, b: 1.0 * (a > b)),
    "max": (lambda r, a, b: 1.0 * (a >= b), lambda r, a, b: 1.0 * (a < b)),
    "neg": (lambda r, a: -1,),
    "abs": (lambda r, a: np.sign(a),),
    "root": (lambda r, a: 0.5 / r,),
    "exp": (lambda r, a: r,),
    "ln": (lambda r, a: np.divide(1, a),),
    "sin": (lambda r, a: np.cos(a),),
    "cos": (lambda r, a: -np.sin(a),),
    "tan": (lambda r, a: 1 + r * r,),
    "arcsin": (lambda r, a: 1 / np.sqrt(1 - a * a),),
    "arccos": (lambda r, a: -1 / np.sqrt(1 - a * a),),
    "arctan": (lambda r, a: 1 / (1 + a * a),),
    "sinh": (lambda r, a: np.cosh(a),),
    "cosh": (lambda r, a: np.sinh(a),),
    "tanh": (lambda r, a: 1 - r * r,),
    "erf": (lambda r, a: 2 / np.sqrt(np.pi) * np.exp(-a * a),),
}


class Form(NamedTuple):
    """A formula, with the name and the value of each of its constants."""

    program: Program
    names: list[str]
    values: np.ndarray

    @property
    def numeric(self) -> Program:
        """The program with the constants' values in their places."""
        return [float(self.values[~t]) if is_constant(t) else t for t in self.program]  # type: ignore[operator]


class Node(NamedTuple):
    """A token of a program, with its arguments."""

    token: Any
    children: tuple["Node", ...] = ()

    @property
    def program(self) -> Program:
        """The tokens in prefix order."""
        tokens, pending = [], [self]
        while pending:
            node = pending.pop()
            tokens.append(node.token)
            pending += reversed(node.children)
        return tokens


def as_tree(program: Program) -> Node:
    """Return the root of a program."""
    return fold(program, Node, Node, lambda name, children: Node(name, tuple(children)))


def is_constant(token: Any) -> bool:
    """Tell whether a token is a named constant."""
    return isinstance(token, int) and token < 0


def is_column(token: Any) -> bool:
    """Tell whether a token is a column."""
    return isinstance(token, int) and token >= 0


def substituted(program: Program, pieces: dict[int, Program]) -> Program:
    """Put programs in the place of some columns or constants."""
    return [new for t in program for new in (pieces.get(t, [t]) if isinstance(t, int) else [t])]


def fresh_names(taken: Collection[str]) -> Iterator[str]:
    """Yield ``c0``, ``c1`` and so on, less the names that are in use."""
    return (name for i in count() if (name := f"c{i}") not in taken)


def with_named_constants(program: Program, taken: Collection[str]) -> Form:
    """Name the numbers that a search fitted.

    These are all but 1 and -1, powers in steps of a half, and the bounds in ``min`` and ``max``.
    """
    values: list[float] = []

    def name(node: Node, parent: str) -> Node:
        token = node.token
        if not isinstance(token, float):
            return Node(token, tuple([name(child, token) for child in node.children]))
        if abs(token) == 1 or parent in ("min", "max") or (parent == "power" and token % 0.5 == 0):
            return node
        values.append(token)
        return Node(~(len(values) - 1))

    named, names = name(as_tree(program), "").program, fresh_names(taken)
    return Form(named, [next(names) for _ in values], np.array(values))


def linear_constants(program: Program, n_constants: int) -> list[int]:
    """Return constants in which, all together, the formula is linear."""

    def degree(name: str, of: list[float]) -> float:
        if name in ("add", "sub", "neg"):
            return max(of)
        if name == "mul" or (name == "quotient" and not of[1]):
            return sum(of)
        return np.inf if any(of) else 0

    linear: list[int] = []
    for k in range(n_constants):
        if fold(program, lambda t, k=k: float(~t in [*linear, k]), lambda _: 0.0, degree) <= 1:  # type: ignore[misc]
            linear.append(k)
    return linear


def leaf_reader(X: np.ndarray, values: Any) -> Callable[[int], Any]:
    """Return the function from a column or a constant to its values.

    `values` is ``(constants,)``, or ``(constants, sets, 1)`` for many sets at once, or a list in
    which a constant may have one value a row.
    """
    return lambda token: X[:, token] if token >= 0 else values[~token]


def linearize(
    program: Program, X: np.ndarray, values: Any, by: Sequence[int] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Return a form's values ``(..., rows)`` and its derivatives ``(..., len(by), rows)``.

    A derivative that is not finite, as at the foot of a root, is taken to be 0.
    """
    read = leaf_reader(X, values)

    def apply(name: str, arguments: list[tuple[Any, dict[int, Any]]]) -> tuple[Any, dict[int, Any]]:
        inputs = [value for value, _ in arguments]
        result = OPERATORS[name].function(*inputs)
        derivatives: dict[int, Any] = {}
        for slope_of, (_, inner) in zip(SLOPES[name], arguments, strict=True):
            slope = slope_of(result, *inputs) if inner else 1
            for k, derivative in inner.items():
                term = derivative if isinstance(slope, int) and slope == 1 else slope * derivative
                derivatives[k] = derivatives[k] + term if k in derivatives else term
        return result, derivatives

    with np.errstate(all="ignore"):
        result, derivatives = fold(
            program, lambda t: (read(t), {~t: 1.0} if ~t in by else {}), lambda c: (c, {}), apply
        )
    result = np.broadcast_to(result, (*np.shape(result)[:-1], len(X)))
    slopes = np.empty((*result.shape[:-1], len(by), len(X)))
    for i, k in enumerate(by):
        slopes[..., i, :] = derivatives.get(k, 0.0)
    slopes[~np.isfinite(slopes)] = 0
    return result, slopes
