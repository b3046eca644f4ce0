"""What each operator of a saved program means."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erf

PROTECTED_BELOW = 0.001  # gplearn's div, inv and log give a fixed value this close to 0
SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly a piece of text binds


class Operator(NamedTuple):
    """An operator's arity, its meaning on arrays, and its text with one ``{}`` an argument."""

    arity: int
    function: Callable[..., Any]
    text: str
    binding: int = ATOM


def protected_div(a: Any, b: Any) -> np.ndarray:
    """Return ``a / b``, or 1 where `b` is near 0."""
    safe = abs(b) > PROTECTED_BELOW
    return np.where(safe, a / np.where(safe, b, 1.0), 1.0)


def protected_inv(a: Any) -> np.ndarray:
    """Return ``1 / a``, or 0 where `a` is near 0."""
    return 1 / np.where(abs(a) > PROTECTED_BELOW, a, np.inf)


def protected_log(a: Any) -> np.ndarray:
    """Return ``log(|a|)``, or 0 where `a` is near 0."""
    return np.log(np.where(abs(a) > PROTECTED_BELOW, abs(a), 1.0))


# The first fourteen have gplearn's names and meanings. Saved models hold these names.
OPERATORS = {
    "add": Operator(2, np.add, "{} + {}", SUM),
    "sub": Operator(2, np.subtract, "{} - {}", SUM),
    "mul": Operator(2, np.multiply, "{}*{}", PRODUCT),
    "div": Operator(2, protected_div, "protected_div({}, {})"),
    "sqrt": Operator(1, lambda a: np.sqrt(abs(a)), "protected_sqrt({})"),
    "log": Operator(1, protected_log, "protected_log({})"),
    "abs": Operator(1, np.abs, "abs({})"),
    "neg": Operator(1, np.negative, "-{}", SUM),
    "inv": Operator(1, protected_inv, "protected_inv({})"),
    "max": Operator(2, np.maximum, "max({}, {})"),
    "min": Operator(2, np.minimum, "min({}, {})"),
    "sin": Operator(1, np.sin, "sin({})"),
    "cos": Operator(1, np.cos, "cos({})"),
    "tan": Operator(1, np.tan, "tan({})"),
    "quotient": Operator(2, np.divide, "{}/{}", PRODUCT),
    "power": Operator(2, np.power, "{}**{}", POWER),
    "root": Operator(1, np.sqrt, "sqrt({})"),
    "ln": Operator(1, np.log, "log({})"),
    "exp": Operator(1, np.exp, "exp({})"),
    "tanh": Operator(1, np.tanh, "tanh({})"),
    "arcsin": Operator(1, np.arcsin, "asin({})"),
    "arctan": Operator(1, np.arctan, "atan({})"),
    "arccos": Operator(1, np.arccos, "acos({})"),
    "sinh": Operator(1, np.sinh, "sinh({})"),
    "cosh": Operator(1, np.cosh, "cosh({})"),
    "erf": Operator(1, erf, "erf({})"),
}
GPLEARN_OPERATORS = tuple(OPERATORS)[:14]
CUSTOM = "custom:"  # starts the name of a user's operator, which thus never hides one of ours


def with_custom(custom: dict[str, Any]) -> dict[str, Operator]:
    """Add the operators that a user made with gplearn's ``make_function``."""
    added = {}
    for token, function in custom.items():
        name = quoted(function.name).replace("{", "{{").replace("}", "}}")
        text = f"{name}({', '.join(['{}'] * function.arity)})"
        added[token] = Operator(function.arity, _on_full_columns(function), text)
    return OPERATORS | added


def quoted(name: str) -> str:
    """Put a name in backticks if it could be read as something else."""
    return name if name.isidentifier() else "`" + name.replace("`", "``") + "`"


def _on_full_columns(function: Callable[..., Any]) -> Callable[..., Any]:
    # gplearn never hands an operator a scalar.
    return lambda *arguments: function(*np.broadcast_arrays(*map(np.atleast_1d, arguments)))
