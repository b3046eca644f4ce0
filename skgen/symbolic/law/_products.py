"""Shortening a program by gathering its products, as after products replaced its columns."""

import json
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from .._program import Program, fold
from ._form import is_column

Rule = Callable[[Sequence[float]], float]
# Which power of a column to take out of a sum, given its power in each term.
RULES: tuple[Rule, ...] = (
    min,
    max,
    lambda powers: max(powers, key=lambda power: (powers.count(power), power == 0)),
)


class Term(NamedTuple):
    """A number times powers of columns (``int``) and of other programs (as JSON)."""

    coefficient: float
    powers: dict[int | str, float]


def shortened(program: Program, positive: Collection[int]) -> Program:
    """Return an equal program, given the columns that are `positive`."""
    return min((_shortened(program, positive, out) for out in (False, True)), key=len)


def _shortened(program: Program, positive: Collection[int], multiply_out: bool) -> Program:
    def written(rules: dict[int, Rule]) -> Program:
        terms = fold(
            program,
            lambda j: [Term(1.0, {j: 1.0})],
            lambda number: [Term(number, {})],
            partial(_apply, rules, positive, multiply_out),
        )
        return _write([_as_product(terms, rules)])

    rules: dict[int, Rule] = {}
    best = written(rules)
    for j in sorted(set(positive) & set(filter(is_column, program))):
        for rule in RULES:
            if len(trial := written(rules | {j: rule})) < len(best):
                best, rules = trial, rules | {j: rule}
    return best


def _apply(
    rules: dict[int, Rule],
    positive: Collection[int],
    multiply_out: bool,
    name: str,
    sums: list[list[Term]],
) -> list[Term]:
    if name in ("add", "sub"):
        sign = 1 if name == "add" else -1
        terms = [*sums[0], *(Term(sign * c, powers) for c, powers in sums[1])]
        return [term for term in terms if term.coefficient] or [Term(0.0, {})]
    if name == "mul" and multiply_out and 1 in map(len, sums):
        return [_times(a, b) for a in sums[0] for b in sums[1]]
    first, *rest = arguments = [_as_product(terms, rules) for terms in sums]
    if name in ("mul", "quotient"):
        return [_times(first, _raised(rest[0], 1 if name == "mul" else -1))]
    if name == "abs":
        outside, inside = _split(first, positive)
        return [_times(outside, _whole(["abs", *_write([inside])])) if inside.powers else outside]
    if name == "root" or (name == "power" and not rest[0].powers):
        power = rest[0].coefficient if rest else 0.5
        if power.is_integer():
            return [_raised(first, power)]
        outside, inside = _split(first, positive)
        if inside != Term(1.0, {}):
            outside = _times(outside, _whole(_write([inside])))
        return [_raised(outside, power)]
    return [_whole([name, *(token for term in arguments for token in _write([term]))])]


def _as_product(terms: list[Term], rules: dict[int, Rule]) -> Term:
    """Write a sum as one term, with the powers that the rules pick outside the brackets."""
    if len(terms) == 1:
        return terms[0]
    common = Term(1.0, {j: rule([t.powers.get(j, 0) for t in terms]) for j, rule in rules.items()})
    return _times(common, _whole(_write([_times(term, _raised(common, -1)) for term in terms])))


def _split(term: Term, positive: Collection[int]) -> tuple[Term, Term]:
    """Return the factors that are surely positive, and the others."""
    outside = Term(abs(term.coefficient), {j: p for j, p in term.powers.items() if j in positive})
    inside = {base: power for base, power in term.powers.items() if base not in positive}
    return outside, Term(math.copysign(1, term.coefficient), inside)


def _whole(program: Program) -> Term:
    return Term(1.0, {json.dumps(program): 1.0})


def _times(a: Term, b: Term) -> Term:
    powers = {base: a.powers.get(base, 0) + b.powers.get(base, 0) for base in a.powers | b.powers}
    kept = {base: power for base, power in powers.items() if abs(power) > 1e-12}
    return Term(a.coefficient * b.coefficient, kept)


def _raised(term: Term, by: float) -> Term:
    return Term(term.coefficient**by, {base: power * by for base, power in term.powers.items()})


def _write(terms: list[Term]) -> Program:
    first, *others = sorted(terms, key=lambda term: term.coefficient < 0)
    program = _write_term(first)
    for coefficient, powers in others:
        term = _write_term(Term(abs(coefficient), powers))
        program = ["sub" if coefficient < 0 else "add", *program, *term]
    return program


def _write_term(term: Term) -> Program:
    sides: tuple[list[Program], list[Program]] = [], []
    by_place = sorted(term.powers, key=lambda base: base if isinstance(base, int) else math.inf)
    for base in by_place:
        program = [base] if isinstance(base, int) else json.loads(base)
        power = _tidy(abs(term.powers[base]))
        raised = ["root", *program] if power == 0.5 else ["power", *program, power]
        sides[term.powers[base] < 0].append(program if power == 1 else raised)
    if _tidy(term.coefficient) != 1 or not sides[0]:
        sides[0].insert(0, [_tidy(term.coefficient)])
    top, bottom = ([*["mul"] * (len(side) - 1), *(t for f in side for t in f)] for side in sides)
    return ["quotient", *top, *bottom] if bottom else top


def _tidy(number: float) -> float:
    """Drop the round-off that products of round numbers pick up."""
    return float(f"{number:.15g}")
