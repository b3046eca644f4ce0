"""A fitted formula for people to read, as text or LaTeX."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._operators import OPERATORS
from .._program import Program, as_text
from ._front import Law, as_form

ERROR_DIGITS = 2
MAX_DIGITS = 12
UNKNOWN_DIGITS = 6  # of a value without a usable error
RULED_OUT = 6.0  # by which a description is longer than the formula's: odds of about 20 to 1
MAX_RIVALS = 5
MAX_RIVAL_ERROR = 0.1  # of a constant, in rounding it; a rival has no errors beside its digits
RIVALS = "The rows cannot rule out:"


def rounded(value: float, error: float) -> tuple[str, str, int]:
    """Write a value and its error to the error's second digit, in multiples of a power of ten.

    >>> rounded(0.00055015643, 7.2668e-06)
    ('5.502', '0.073', -4)
    """
    usable = 0 < error < math.inf
    leading = _exponent(max(abs(value), error if usable else 0), MAX_DIGITS)
    last = _exponent(error, ERROR_DIGITS) - ERROR_DIGITS if usable else leading - UNKNOWN_DIGITS
    last = max(last, leading - MAX_DIGITS) + 1
    power = 0 if -3 <= leading < MAX_DIGITS and last <= 0 else leading
    value_text, error_text = (f"{x / 10.0**power:z.{power - last}f}" for x in (value, error))
    if not usable or not float(error_text):  # no digit is in doubt, so zeros at the end say nothing
        return f"{float(value_text):.{MAX_DIGITS}g}", "", power
    return value_text, error_text, power


def as_plain_text(laws: Sequence[Law], index: int, columns: Sequence[str]) -> str:
    """Describe formula `index` of a front."""

    def text(program: Program, names: Sequence[str] = ()) -> str:
        return as_text(*_with_names(program, columns, names))

    law, (program, names, _) = laws[index], as_form(laws[index])
    lines = [f"y = {text(program, names)}", ""]
    for constant in law["constants"]:
        number = _number(constant, "+/-", "e{}")
        line = f"{constant['name']:{max(map(len, names))}} = {number} {_unit(constant)}"
        lines.append(line.rstrip() + _remark(constant))
    lines += [""] * bool(names) + [_footnote(law)]
    if others := _rivals(laws, index):
        lines += ["", RIVALS, *(f"  {len(other):2} nodes: {text(other)}" for other in others)]
    return "\n".join(lines)


def as_latex(laws: Sequence[Law], index: int, columns: Sequence[str]) -> str:
    """Describe formula `index` of a front in LaTeX, which needs the package amsmath."""
    import sympy
    from sympy.core.parameters import distribute
    from sympy.printing.latex import latex_escape

    from .._sympy import as_expression

    def latex(program: Program, names: Sequence[str] = ()) -> str:
        with distribute(False):  # multiplying a number into a sum would undo its rounding
            expression = as_expression(*_with_names(program, columns, names), OPERATORS)
            short = {f: sympy.Float(f, MAX_DIGITS) for f in expression.atoms(sympy.Float)}
            return sympy.latex(expression.xreplace(short), ln_notation=True)

    def aligned(equations: Iterable[str]) -> list[str]:
        return [r"\begin{align*}", " \\\\\n".join(equations), r"\end{align*}"]

    law, (program, names, _) = laws[index], as_form(laws[index])
    equations = [f"y &= {latex(program, names)}"]
    for k, constant in enumerate(law["constants"]):
        number = _number(constant, r"\pm", r" \times 10^{{{}}}")
        unit = re.sub(
            r"[^*/\d.][^*/]*", lambda m: rf"\text{{{latex_escape(m[0])}}}", _unit(constant)
        )
        unit = re.sub(r"\*\*([\d.]+)", r"^{\1}", unit).replace("*", r"\,")
        notes = [unit, _remark(constant) and rf"\text{{{_remark(constant)}}}"]
        equations.append(r"\;".join([f"{latex([~k], names)} &= {number}", *filter(None, notes)]))
    lines = [*aligned(equations), _footnote(law)]
    if others := _rivals(laws, index):
        lines += [RIVALS, *aligned(f"y &= {latex(other)}" for other in others)]
    return "\n".join(lines)


def _with_names(
    program: Program, columns: Sequence[str], names: Sequence[str]
) -> tuple[Program, list[str]]:
    """Return a form, and names that its columns and constants index; pi is one more constant."""
    named = [~len(names) if token == math.pi else token for token in program]
    return named, [*columns, "pi", *names[::-1]]


def _rivals(laws: Sequence[Law], index: int) -> list[Program]:
    """Return the nearest other formulas that the rows cannot rule out, with rounded constants."""
    limit = laws[index]["length"] + RULED_OUT
    possible = [i for i, law in enumerate(laws) if i != index and law["length"] <= limit]
    programs = []
    for i in sorted(sorted(possible, key=lambda i: abs(i - index))[:MAX_RIVALS]):
        digits = [
            rounded(c["value"], min(c["standard_error"], abs(c["value"]) * MAX_RIVAL_ERROR))
            for c in laws[i]["constants"]
        ]
        values = np.array([float(f"{value}e{power}") for value, _, power in digits])
        programs.append(as_form(laws[i])._replace(values=values).numeric)
    return programs


def _number(constant: dict[str, Any], plus_minus: str, times_ten_to: str) -> str:
    value, error, power = rounded(constant["value"], constant["standard_error"])
    number = f"{value} {plus_minus} {error}" if error else value
    return (f"({number})" if error else number) + times_ten_to.format(power) if power else number


def _footnote(law: Law) -> str:
    if law["errors"] is None:
        return "This model was saved without errors; fit it again to get them."
    dof = law["errors"]["dof"]
    return f"Errors are standard errors, given this form ({dof:,} degrees of freedom)."


def _exponent(number: float, digits: int) -> int:
    """Return the power of ten of a number's first digit, once it is rounded to `digits`."""
    return int(f"{number:.{digits - 1}e}".partition("e")[2])


def _remark(constant: dict[str, Any]) -> str:
    return " (not determined by the rows)" * (constant["standard_error"] == math.inf)


def _unit(constant: dict[str, Any]) -> str:
    return re.sub(r"\d+\.\d+", lambda match: f"{float(match[0]):.3g}", constant["unit"] or "")
