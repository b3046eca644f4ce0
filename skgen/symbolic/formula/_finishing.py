"""From a formula of the scaled columns to a short program in the caller's units."""

import math

import numpy as np

from .._program import Program
from ._expression import (
    COLUMN,
    COS,
    EXP,
    GROUP,
    LOG,
    NAMES,
    SIN,
    TANH,
    Factor,
    Sum,
    Term,
    scaled,
)
from ._intervals import value_range
from ._tape import Recorder

MAX_FOLDED_EXPONENT = 100
_NAMES = NAMES | {LOG: "ln"}  # in a program, "log" is gplearn's protected one


def in_units(formula: Sum, unit: list[float]) -> Sum:
    """Rewrite a formula of ``column / unit`` as one of the columns, without needless constants."""
    terms = []
    for coefficient, factors in formula:
        new = []
        for kind, argument, power in factors:
            if kind == COLUMN:
                coefficient /= unit[argument] ** power
            else:
                outside, argument = _normal_form(kind, in_units(argument, unit), power)
                coefficient *= outside**power
            new.append(Factor(kind, argument, power))
        terms.append(Term(coefficient, tuple(new)))
    return tuple(terms)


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
        one = 1 if lead.coefficient / by > 0 else -1
        return by, tuple(
            Term(one if term is lead else term.coefficient / by, term.factors) for term in argument
        )
    sign = 1.0
    if (
        kind in (SIN, COS, TANH)
        and varying[0].coefficient < 0
        and (power.is_integer() or kind == COS)
    ):
        sign, varying, constant = 1.0 if kind == COS else -1.0, scaled(varying, -1.0), -constant
    return sign, ((Term(constant), *varying) if len(varying) < len(argument) else varying)


def with_unit_coefficients(formula: Sum, reach: float) -> Sum:
    """Fix at 1 or -1 each coefficient that is within `reach` of it."""
    return tuple(
        Term(
            round(coefficient) if abs(abs(coefficient) - 1) < reach else coefficient,
            tuple(
                Factor(
                    kind,
                    argument if kind == COLUMN else with_unit_coefficients(argument, reach),
                    power,
                )
                for kind, argument, power in factors
            ),
        )
        for coefficient, factors in formula
    )


def as_program(formula: Sum, box: np.ndarray) -> Program:
    """Write a sum in prefix order. A root or logarithm gets ``abs`` unless it is safe on `box`."""
    # A positive term goes first, so that no minus sign stands alone.
    first, *others = sorted(formula, key=lambda term: term.coefficient < 0)
    program = _term(first, box)
    for coefficient, factors in others:
        term = _term(Term(abs(coefficient), factors), box)
        program = ["sub" if coefficient < 0 else "add", *program, *term]
    return program


def _term(term: Term, box: np.ndarray) -> Program:
    coefficient, factors = term
    above = [_factor(factor, box) for factor in factors if factor.power > 0]
    below = [_factor(factor, box) for factor in factors if factor.power < 0]
    if coefficient != 1 or not above:
        above.insert(0, [float(coefficient)])
    top, bottom = (
        [*["mul"] * (len(side) - 1), *(t for part in side for t in part)] for side in (above, below)
    )
    return ["quotient", *top, *bottom] if below else top


def _factor(factor: Factor, box: np.ndarray) -> Program:
    kind, argument, power = factor
    program: Program = [argument] if kind == COLUMN else as_program(argument, box)
    if kind == LOG and _may_be_negative(argument, box):
        program = ["abs", *program]
    if kind in _NAMES:
        program = [_NAMES[kind], *program]
    if not power.is_integer() and _may_be_negative((Term(1, (Factor(kind, argument),)),), box):
        program = ["abs", *program]
    if abs(power) == 1:
        return program
    return ["root", *program] if abs(power) == 0.5 else ["power", *program, abs(power)]


def _may_be_negative(formula: Sum, box: np.ndarray) -> bool:
    code, constants, _ = Recorder(formula).tape
    return not value_range(code, constants, box)[0] >= 0
