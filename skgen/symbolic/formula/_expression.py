"""The form in which the search holds a formula, and its algebra.

A formula is a sum of terms, a term is a coefficient times factors, and a factor is a power of a
column, of a sum, or of a function of a sum. A coefficient is fitted unless it is marked as fixed,
and so is every power outside `SIMPLE_POWERS`.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

COLUMN, GROUP, EXP, LOG, SIN, COS, TANH, ASIN, ATAN = range(9)
FUNCTIONS: dict[int, Callable[[float], float]] = {
    GROUP: float,
    EXP: math.exp,
    LOG: math.log,
    SIN: math.sin,
    COS: math.cos,
    TANH: math.tanh,
    ASIN: math.asin,
    ATAN: math.atan,
}
NAMES = {EXP: "exp", LOG: "log", SIN: "sin", COS: "cos", TANH: "tanh", ASIN: "asin", ATAN: "atan"}
SIMPLE_POWERS = frozenset(sign * p for sign in (1, -1) for p in (0.5, 1.0, 1.5, 2.0, 3.0, 4.0))


class Factor(NamedTuple):
    """``function(argument) ** power``; the argument of a COLUMN is its position, else a Sum."""

    kind: int
    argument: Any
    power: float = 1.0


Product = tuple[Factor, ...]


class Term(NamedTuple):
    """A coefficient times factors; without factors it is a constant."""

    coefficient: float
    factors: Product = ()
    fixed: bool = False  # only a finished formula has fixed coefficients


Sum = tuple[Term, ...]
Path = tuple[int, ...]  # to an inner sum: a term's position, then a factor's, and so on


def sums(formula: Sum, path: Path = ()) -> Iterator[tuple[Path, Sum]]:
    """Yield the formula and every sum inside it."""
    yield path, formula
    for i, term in enumerate(formula):
        for j, factor in enumerate(term.factors):
            if factor.kind != COLUMN:
                yield from sums(factor.argument, (*path, i, j))


def all_factors(formula: Sum) -> Iterator[Factor]:
    """Yield the factors at every depth."""
    return (factor for _, inner in sums(formula) for term in inner for factor in term.factors)


def used_columns(formula: Sum) -> set[int]:
    """Return the columns that a formula reads."""
    return {factor.argument for factor in all_factors(formula) if factor.kind == COLUMN}


def needed_operators(formula: Sum) -> set[str]:
    """Name what a formula needs beyond sums and products."""
    names = set()
    for kind, _, power in all_factors(formula):
        names.add(NAMES.get(kind, "mul"))
        names.add("div" if power < 0 else "mul")
        names.add("mul" if abs(power) == 1 else "sqrt" if abs(power) == 0.5 else "pow")
    return names - {"mul"}


def spliced(items: tuple[Any, ...], position: int, *new: Any) -> tuple[Any, ...]:
    """Put any number of items in place of one."""
    return items[:position] + new + items[position + 1 :]


def with_sum(formula: Sum, path: Path, new: Sum) -> Sum:
    """Replace the sum at `path`."""
    if not path:
        return new
    coefficient, factors, _ = formula[path[0]]
    kind, argument, power = factors[path[1]]
    factor = Factor(kind, with_sum(argument, path[2:], new), power)
    return spliced(formula, path[0], Term(coefficient, spliced(factors, path[1], factor)))


def scaled(formula: Sum, by: float) -> Sum:
    """Multiply a sum by a number."""
    return tuple([Term(coefficient * by, factors) for coefficient, factors, _ in formula])


def raised(factors: Product, by: float) -> Product:
    """Raise a product to a power."""
    return tuple([Factor(kind, argument, power * by) for kind, argument, power in factors])


class _Simplified(Term):
    """A term that `simplify` has made, and need not visit again; a child shares most of them."""

    __slots__ = ()


def simplify(formula: Sum) -> Sum:
    """Fold constants, flatten groups, and gather like terms and like factors.

    Raises ArithmeticError or ValueError where a folded constant has no value.
    """
    gathered: dict[Product, Term] = {}
    for term in formula:
        for part in (term,) if type(term) is _Simplified else _simplify_term(term[0], term[1]):
            n_before = len(gathered)
            like = gathered.setdefault(part[1], part)
            if len(gathered) == n_before:
                gathered[part[1]] = _Simplified(like[0] + part[0], part[1])
    return tuple(sorted(gathered.values(), key=itemgetter(1))) or (Term(0.0),)


def _simplify_term(coefficient: float, factors: Product) -> Sum:
    powers: dict[tuple[int, Any], float] = {}
    exponent: Sum = ()
    pending = list(factors)
    while pending:
        kind, argument, power = pending.pop()
        if kind == EXP:
            exponent += argument if power == 1 else scaled(argument, power)
            continue
        if kind != COLUMN:
            argument = simplify(argument)
            if len(argument) == 1:
                inner, inner_factors, _ = argument[0]
                if kind == GROUP or not inner_factors:
                    coefficient *= math.pow(FUNCTIONS[kind](inner), power)
                    pending += raised(inner_factors, power)
                    continue
            if kind in (SIN, COS) and not argument[0].factors and power.is_integer():
                # With the phase near 0, pruning can tell whether it is needed at all.
                quarters = round(argument[0].coefficient / (math.pi / 2))
                argument = (Term(argument[0].coefficient - quarters * math.pi / 2), *argument[1:])
                quarters += kind == COS
                kind = COS if quarters % 2 else SIN
                coefficient *= (-1) ** (quarters // 2 * int(power) % 2)
        powers[kind, argument] = powers.get((kind, argument), 0.0) + power
    if exponent:
        exponent = simplify(exponent)
        if exponent[-1].factors:
            powers[EXP, exponent] = 1.0
        else:
            coefficient *= math.exp(exponent[0].coefficient)
    result = [Factor(kind, argument, power) for (kind, argument), power in powers.items() if power]
    if len(result) == 1 and result[0][::2] == (GROUP, 1):
        return tuple([_Simplified(coefficient * c, f) for c, f, _ in result[0].argument])
    return (_Simplified(coefficient, tuple(sorted(result))),)


class Measures(NamedTuple):
    """How large a formula is, and what it looks like apart from its constants."""

    size: int  # the nodes that it will have when it is finished
    constants: int  # that are fitted
    columns: int  # counting each use
    functions: int
    shape: int  # a hash


@lru_cache(maxsize=128)
def measure(formula: Sum) -> Measures:
    """Count a formula's parts."""
    size, constants, columns, functions, shape = -1, len(formula), 0, 0, 0
    for _, factors, _ in formula:
        size += 2
        term_shape = 1
        for kind, argument, power in factors:
            if kind == COLUMN:
                size, columns, inner_shape = size + 2, columns + 1, argument
            else:
                inner = measure(argument)
                # A group's first coefficient, and an exponent's constant, move to the term's.
                spare = kind == GROUP or (kind == EXP and not argument[0].factors)
                size += inner.size + 1 + (kind != GROUP) - 2 * spare
                constants += inner.constants - spare
                columns += inner.columns
                functions += inner.functions + (kind != GROUP)
                inner_shape = inner.shape
            size += 0 if abs(power) == 1 else 1 if abs(power) == 0.5 else 2
            simple = power in SIMPLE_POWERS
            constants += not simple
            # The powers are shifted, because -1.0 and -2.0 have the same hash.
            term_shape += hash((kind, inner_shape, power + 8 if simple else 0))
        shape += hash((term_shape,))
    return Measures(size, constants, columns, functions, shape)
