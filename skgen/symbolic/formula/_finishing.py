"""From a formula of the scaled columns to a short program in the caller's units."""

import math

import numpy as np

from .._program import Program
from ._expression import (
    ASIN,
    ATAN,
    COLUMN,
    COS,
    EXP,
    GROUP,
    LOG,
    NAMES,
    SIN,
    TANH,
    Factor,
    Product,
    Sum,
    Term,
    scaled,
    spliced,
    used_columns,
)
from ._intervals import Proof, is_defined
from ._tape import record

MAX_FOLDED_EXPONENT = 100
PROOF = Proof(cells=100)
# In a program, "log" is gplearn's protected one.
_NAMES = NAMES | {LOG: "ln", ASIN: "arcsin", ATAN: "arctan"}


def in_units(formula: Sum, unit: list[float]) -> Sum:
    """Rewrite a formula of ``column / unit`` as one of the columns, without needless constants."""
    terms = []
    for coefficient, factors, _ in formula:
        new = []
        for kind, argument, power in factors:
            if kind == COLUMN:
                coefficient /= unit[argument] ** power
            else:
                outside, argument = _normal_form(kind, in_units(argument, unit), power)
                coefficient *= outside**power
            new.append(Factor(kind, argument, power))
        terms.append(_without_spare_coefficient(coefficient, tuple(new)))
    return tuple(terms)


def _without_spare_coefficient(coefficient: float, factors: Product) -> Term:
    """Move a coefficient into an exponent whose own constant was too large to come out."""
    for at, (kind, argument, power) in enumerate(factors):
        if kind == EXP and not argument[0].factors and coefficient:
            constant = Term(argument[0].coefficient + math.log(abs(coefficient)) / power)
            factor = Factor(EXP, (constant, *argument[1:]), power)
            return Term(math.copysign(1, coefficient), spliced(factors, at, factor), fixed=True)
    return Term(coefficient, factors)


def _normal_form(kind: int, argument: Sum, power: float) -> tuple[float, Sum]:
    """Write ``function(argument)`` as a number times the function of a plainer argument."""
    varying = tuple(term for term in argument if term.factors)
    constant = sum(term.coefficient for term in argument if not term.factors)
    if kind == EXP and abs(constant) < MAX_FOLDED_EXPONENT:
        return math.exp(constant), varying
    if kind == GROUP:
        # Dividing by this coefficient saves two nodes, if its term has anything above the line.
        lead = max(
            argument,
            key=lambda term: (any(f.power > 0 for f in term.factors), term.coefficient > 0),
        )
        by = lead.coefficient if power.is_integer() else abs(lead.coefficient)
        one = Term(math.copysign(1, lead.coefficient / by), lead.factors, fixed=True)
        return by, tuple(
            one if term is lead else Term(term.coefficient / by, term.factors) for term in argument
        )
    sign = 1.0
    if (
        kind in (SIN, COS, TANH, ASIN, ATAN)
        and varying[0].coefficient < 0
        and (power.is_integer() or kind == COS)
    ):
        sign, varying, constant = 1.0 if kind == COS else -1.0, scaled(varying, -1.0), -constant
    return sign, ((Term(constant), *varying) if len(varying) < len(argument) else varying)


def with_unit_coefficients(formula: Sum, reach: float, outermost: bool = True) -> Sum:
    """Fix at 1 or -1 each coefficient that is within `reach` of it, but not the intercept."""
    terms = []
    for coefficient, factors, _ in formula:
        fixed = abs(abs(coefficient) - 1) < reach and bool(factors or not outermost)
        new = tuple(
            factor
            if factor.kind == COLUMN
            else factor._replace(argument=with_unit_coefficients(factor.argument, reach, False))
            for factor in factors
        )
        terms.append(Term(math.copysign(1, coefficient) if fixed else coefficient, new, fixed))
    return tuple(terms)


def as_program(formula: Sum, box: np.ndarray | None) -> Program:
    """Write a sum in prefix order, with the guards that keep it defined on `box`, if there is one.

    A root or logarithm gets ``abs``, and the argument of an inverse sine gets ``min`` and ``max``.
    """
    # A positive term goes first, so that no minus sign stands alone.
    first, *others = sorted(formula, key=lambda term: term.coefficient < 0)
    program = _term(first, box)
    for coefficient, factors, _ in others:
        term = _term(Term(abs(coefficient), factors), box)
        program = ["sub" if coefficient < 0 else "add", *program, *term]
    return program


def with_floors(
    program: Program, formula: Sum, box: np.ndarray, floors: dict[int, float]
) -> Program:
    """Hold a column of a formula's program above its floor, if a 0 in it would meet a pole."""
    if not floors:
        return program
    tape = record(formula)
    guards: dict[int, Program] = {}
    for j in floors.keys() & used_columns(formula):
        wider = box.copy()
        wider[j, 0] = -floors[j] / 2
        if not is_defined(tape.code, tape.constants, wider, PROOF):
            guards[j] = ["max", j, float(floors[j])]
    guarded: Program = []
    for token in program:
        guarded += guards.get(token, [token]) if isinstance(token, int) else [token]
    return guarded


def _term(term: Term, box: np.ndarray | None) -> Program:
    coefficient, factors, _ = term
    above = [_factor(factor, box) for factor in factors if factor.power > 0]
    below = [_factor(factor, box) for factor in factors if factor.power < 0]
    if coefficient != 1 or not above:
        above.insert(0, [float(coefficient)])
    top, bottom = (
        [*["mul"] * (len(side) - 1), *(t for part in side for t in part)] for side in (above, below)
    )
    return ["quotient", *top, *bottom] if below else top


def _factor(factor: Factor, box: np.ndarray | None) -> Program:
    kind, argument, power = factor
    program: Program = [argument] if kind == COLUMN else as_program(argument, box)
    if kind == LOG and _may_be_negative(argument, box):
        program = ["abs", *program]
    if kind == ASIN:
        for guard, end in ("min", 1.0), ("max", -1.0):
            if _may_be_negative((Term(1.0), *scaled(argument, -end)), box):
                program = [guard, *program, end]
    if kind in _NAMES:
        program = [_NAMES[kind], *program]
    if not power.is_integer() and _may_be_negative((Term(1.0, (Factor(kind, argument),)),), box):
        program = ["abs", *program]
    if abs(power) == 1:
        return program
    return ["root", *program] if abs(power) == 0.5 else ["power", *program, abs(power)]


def _may_be_negative(formula: Sum, box: np.ndarray | None) -> bool:
    if box is None:
        return False
    code, constants, _ = record((Term(1.0, (Factor(GROUP, formula, 0.5),)),))
    return not is_defined(code, constants, box, PROOF)
