"""The meaning of each operator in SymPy."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy
from sympy.printing.latex import latex_escape
from sympy.utilities.lambdify import implemented_function

from . import _operators
from ._operators import PROTECTED_BELOW, Operator
from ._program import Program, fold

DIGITS = 17  # enough to print any float64 exactly


class Column(sympy.Symbol):
    """A symbol whose name LaTeX would misread; it equals the plain symbol of that name."""

    def _latex(self, printer: Any) -> str:
        return rf"\text{{{latex_escape(self.name)}}}"

    def __eq__(self, other: object) -> bool:
        plain = sympy.Symbol(other.name) if isinstance(other, Column) else other
        return sympy.Symbol(self.name) == plain

    def _eval_subs(self, old: Any, new: Any) -> Any:
        return new if self == old else super()._eval_subs(old, new)

    def __hash__(self) -> int:
        return hash(sympy.Symbol(self.name))


class _Protected(sympy.Function):
    """An operator with a fixed value near 0; ``expr.rewrite(Piecewise)`` spells it out.

    It is no Piecewise from the start because SymPy takes exponential time to nest those.
    """

    plain: Callable[..., Any]
    fallback: int

    @classmethod
    def cases(cls, *args: Any) -> Any:
        safe = sympy.Abs(args[-1], evaluate=args[-1].is_number) > PROTECTED_BELOW
        return sympy.Piecewise((cls.plain(*args), safe), (cls.fallback, True))

    @classmethod
    def eval(cls, *args: Any) -> Any:
        return cls.cases(*args) if args[-1].is_comparable else None

    def _eval_rewrite_as_Piecewise(self, *args: Any, **hints: Any) -> Any:
        return self.cases(*args)

    def _code(self, printer: Any) -> str:
        printed = [sympy.Symbol(f"({printer._print(arg)})") for arg in self.args]
        return " ".join(printer._print(self.cases(*printed)).split())

    _ccode = _cxxcode = _pythoncode = _code


class protected_div(_Protected):
    """``a / b``, or 1 where ``|b| <= 0.001``."""

    plain, fallback = staticmethod(operator.truediv), 1
    _imp_ = staticmethod(_operators.protected_div)


class protected_inv(_Protected):
    """``1 / a``, or 0 where ``|a| <= 0.001``."""

    plain, fallback = staticmethod(lambda a: 1 / a), 0
    _imp_ = staticmethod(_operators.protected_inv)


class protected_log(_Protected):
    """``log(|a|)``, or 0 where ``|a| <= 0.001``."""

    plain, fallback = staticmethod(lambda a: sympy.log(_abs(a))), 0
    _imp_ = staticmethod(_operators.protected_log)


def _abs(a: Any) -> Any:
    # The symbols are not declared real, so evaluating would bring in re() and im().
    return sympy.Abs(a, evaluate=bool(a.is_number))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": protected_div,
    "sqrt": lambda a: sympy.sqrt(_abs(a)),
    "log": protected_log,
    "abs": _abs,
    "neg": operator.neg,
    "inv": protected_inv,
    "max": partial(sympy.Max, evaluate=False),
    "min": partial(sympy.Min, evaluate=False),
    "sin": sympy.sin,
    "cos": sympy.cos,
    "tan": sympy.tan,
    "quotient": operator.truediv,
    "power": lambda a, b: a ** (sympy.Rational(b) if b.is_Float and float(b) % 0.5 == 0 else b),
    "root": sympy.sqrt,
    "ln": sympy.log,
    "exp": sympy.exp,
    "tanh": sympy.tanh,
    "arcsin": sympy.asin,
    "arctan": sympy.atan,
    "arccos": sympy.acos,
    "sinh": sympy.sinh,
    "cosh": sympy.cosh,
    "erf": sympy.erf,
}


def _on_floats(custom: Operator, *arguments: Any) -> Any:
    result = custom.function(*(np.asarray(a, dtype=np.float64) for a in arguments))
    return result if any(map(np.ndim, arguments)) else result.item()


def as_expression(program: Program, names: Sequence[str], operators: dict[str, Operator]) -> Any:
    """Build the expression from objects, so that no name is ever parsed."""
    functions = dict(_FUNCTIONS)
    for token in operators.keys() - functions.keys():
        # lambdify pastes a function's name into code, where it must not hide another.
        name = re.sub(r"\W", "_", token, flags=re.ASCII)
        functions[token] = implemented_function(name, partial(_on_floats, operators[token]))

    def column(j: int) -> Any:
        plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9]*", names[j])
        return (sympy.Symbol if plain else Column)(str(names[j]))

    def constant(value: float) -> Any:
        whole = value.is_integer() and abs(value) < 1e6
        return sympy.Integer(int(value)) if whole else sympy.Float(repr(value), DIGITS)

    return fold(program, column, constant, lambda name, args: functions[name](*args), operators)
