"""Changes to a formula that no score test can rank: pruning, rounding and rewriting."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import wraps
from random import Random

from ._expression import (
    ASIN,
    ATAN,
    COLUMN,
    EXP,
    FUNCTIONS,
    GROUP,
    LOG,
    SIMPLE_POWERS,
    SIN,
    TANH,
    Factor,
    Product,
    Sum,
    Term,
    raised,
    scaled,
    spliced,
    sums,
    with_sum,
)
from ._features import Columns, draw
from ._growth import NEARLY_ZERO

ROUND_POWERS = sorted({0.0, *SIMPLE_POWERS})
WHOLE_POWERS = [power for power in ROUND_POWERS if power.is_integer()]
BENDS = (SIN, SIN, TANH, TANH, EXP, ASIN, ATAN)  # each is nearly a straight line around 0


def _nearest(power: float, choices: list[float] = ROUND_POWERS) -> float:
    return min(choices, key=lambda choice: abs(choice - power))


def tidied(formula: Sum, effects: Iterator[float], limit: float, reach: float) -> Sum:
    """Drop terms and round powers, where that moves predictions by under `limit` residuals.

    A power within `reach` of a round one is rounded anyway, as other constants may make up for it.
    """
    terms = []
    for coefficient, factors, fixed in formula:
        new = []
        for factor in factors:
            kind, argument, power = factor
            if kind != COLUMN:
                argument = tidied(argument, effects, limit, reach)
            if power not in SIMPLE_POWERS:
                nearest, effect = _nearest(power), next(effects)
                if abs(power - nearest) < reach or abs(power - nearest) * effect < limit:
                    power = nearest
            new.append(
                factor if (kind, argument, power) == factor else Factor(kind, argument, power)
            )
        if fixed or abs(coefficient) * next(effects) > limit:
            terms.append(Term(coefficient, tuple(new), fixed))
    return tuple(terms)


# Each move takes a sum, the position of one of its terms, the columns and a generator.
Move = Callable[[Sum, int, Columns, Random], Sum]
MOVES: dict[str, Move] = {}


def changed(
    formula: Sum, shares: Mapping[str, float], columns: Columns, rng: Random
) -> Iterator[Sum]:
    """Yield the formula after one random move at a random term, again and again."""
    places = [(path, inner, i) for path, inner in sums(formula) for i in range(len(inner))]
    while True:
        path, inner, position = rng.choice(places)
        move = MOVES[draw(rng, shares)]
        with suppress(ArithmeticError):  # such as a power of a coefficient that overflows
            yield with_sum(formula, path, move(inner, position, columns, rng))


def _move(move: Move) -> Move:
    MOVES[move.__name__.lstrip("_")] = move
    return move


def _on_factors(change: Callable[[Product, int, Columns, Random], Product]) -> Move:
    """Make a move of a change to a product around one of its factors."""

    @wraps(change)
    def move(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
        coefficient, factors, _ = inner[position]
        if factors:
            factors = change(factors, rng.randrange(len(factors)), columns, rng)
        return spliced(inner, position, Term(coefficient, factors))

    return _move(move)


def _wrapping(wrap: Callable[[Product, Columns, Random], Factor]) -> Move:
    """Make a move that puts some of a term's factors inside a sum or a function."""

    @wraps(wrap)
    def change(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
        others, share = spliced(factors, at), columns.tuning.wrap_share
        chosen = (factors[at], *(factor for factor in others if rng.random() < share))
        return (*(factor for factor in others if factor not in chosen), wrap(chosen, columns, rng))

    return _on_factors(change)


def _bending(bend: Callable[[Sum, Random], Sum]) -> Move:
    """Make a move that bends a whole sum, or all of it but its constant."""

    @wraps(bend)
    def move(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
        outside = tuple(term for term in inner if not term.factors and rng.getrandbits(1))
        return (*outside, *bend(tuple(term for term in inner if term not in outside), rng))

    return _move(move)


def _multiplying(make: Callable[[Term, Random], Factor]) -> Move:
    """Make a move that multiplies a term by a function of a power law, and frees its powers."""

    @wraps(make)
    def move(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
        coefficient, factors, _ = inner[position]
        new = make(_power_law(columns, rng), rng), *_all_powers(columns, rng)
        return spliced(inner, position, Term(coefficient, factors + new))

    return _move(move)


def _all_powers(columns: Columns, rng: Random) -> Product:
    chosen = rng.sample(columns.positive, min(columns.tuning.free_columns, len(columns.positive)))
    return tuple(Factor(COLUMN, j, NEARLY_ZERO) for j in chosen)


def _power_law(columns: Columns, rng: Random) -> Term:
    """Draw a small term in which every column has a fitted power."""
    weight = columns.tuning.nudge * rng.choice((-1 / 3, 1, 1))
    return Term(weight, columns.monomial(rng) + _all_powers(columns, rng))


def _rise(exponent: Product, rng: Random) -> Factor:
    """Draw ``1 - exp(...)`` or ``exp(...) - 1``, above or below the line."""
    rate = rng.choice((-1.0, -0.5, 0.5))
    sign = 1.0 if rate > 0 else -1.0
    inner = Term(-sign), Term(sign, (Factor(EXP, (Term(rate, exponent),)),))
    return Factor(GROUP, inner, rng.choice((1.0, -1.0)))


@_move
def _drop_term(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    return spliced(inner, position)


@_on_factors
def _drop_factor(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    return spliced(factors, at)


@_on_factors
def _round_power(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    kind, argument, power = factors[at]
    if power in SIMPLE_POWERS:
        return spliced(
            factors, at, Factor(kind, argument, rng.choice((1.0, 2.0, -1.0, 0.5, -power)))
        )
    choices = rng.choice((ROUND_POWERS, WHOLE_POWERS))
    return tuple(Factor(kind, arg, _nearest(power, choices)) for kind, arg, power in factors)


@_on_factors
def _free_power(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    return spliced(factors, at, *raised(factors[at : at + 1], 1 + NEARLY_ZERO))


@_on_factors
def _free_all_powers(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    return factors + _all_powers(columns, rng)


@_on_factors
def _swap(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    """Change a column or a function."""
    kind, argument, power = factors[at]
    if kind == COLUMN and abs(power) > 2 and columns.high[argument] > 0:
        slope = power / columns.high[argument]  # a steep power is nearly an exponential
        line = Term(-power), Term(slope, (Factor(COLUMN, argument),))
        return spliced(factors, at, Factor(EXP, line))
    if kind == COLUMN:
        return spliced(factors, at, Factor(kind, rng.choice(columns.varying), power))
    return spliced(factors, at, Factor(rng.choice(list(FUNCTIONS)), argument, power))


def _beside(other: Product, chosen: Product, columns: Columns, rng: Random) -> Factor:
    power = rng.choice((1.0, -1.0, chosen[0].power, chosen[0].power))
    new = Term(rng.choice((0.0, columns.tuning.nudge)), other)
    return Factor(GROUP, (new, Term(1.0, raised(chosen, 1 / power))), power)


@_wrapping
def _wrap_with_constant(chosen: Product, columns: Columns, rng: Random) -> Factor:
    return _beside((), chosen, columns, rng)


@_wrapping
def _wrap_with_monomial(chosen: Product, columns: Columns, rng: Random) -> Factor:
    return _beside(columns.monomial(rng, 2), chosen, columns, rng)


@_wrapping
def _wrap_in_log(chosen: Product, columns: Columns, rng: Random) -> Factor:
    return Factor(LOG, (Term(rng.choice((0.0, 1.0))), Term(1.0, chosen)))


@_wrapping
def _wrap_in_rise(chosen: Product, columns: Columns, rng: Random) -> Factor:
    return _rise(chosen, rng)


@_wrapping
def _wrap_in_function(chosen: Product, columns: Columns, rng: Random) -> Factor:
    slope = rng.uniform(columns.tuning.nudge, 1)
    return Factor(rng.choice(BENDS), (Term(0.0), Term(slope, chosen)))


@_on_factors
def _bend_factor(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    """Bend what a power is taken of, as from ``u**2`` to ``sin(u)**2``."""
    kind, argument, power = factors[at]
    slope = columns.tuning.nudge
    line = (Term(slope, (Factor(kind, argument),)),)
    bent = (Term(1 / slope, (Factor(rng.choice((SIN, SIN, SIN, TANH, ASIN, ATAN)), line),)),)
    return spliced(factors, at, Factor(GROUP, bent, power))


@_bending
def _raise_sum(inside: Sum, rng: Random) -> Sum:
    return (Term(1.0, (Factor(GROUP, inside, 1 + NEARLY_ZERO),)),)


@_bending
def _make_norm(inside: Sum, rng: Random) -> Sum:
    """Add the terms in quadrature, as reciprocals, or the like."""
    power = rng.choice((0.5, 0.5, -1.0, -0.5, 2.0))
    terms = tuple(Term(abs(c) ** (1 / power), raised(f, 1 / power)) for c, f, _ in inside)
    return (Term(1.0, (Factor(GROUP, terms, power),)),)


@_bending
def _bend_sum(inside: Sum, rng: Random) -> Sum:
    slope = rng.uniform(0.1, 0.5)
    return Term(0.0), Term(1 / slope, (Factor(rng.choice(BENDS), scaled(inside, slope)),))


@_move
def _add_power_law(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    return inner + scaled((_power_law(columns, rng),), inner[position].coefficient)


@_multiplying
def _times_decay(law: Term, rng: Random) -> Factor:
    return Factor(EXP, (Term(-abs(law.coefficient), law.factors),))


@_multiplying
def _times_rise(law: Term, rng: Random) -> Factor:
    return _rise(law.factors, rng)


@_multiplying
def _times_group(law: Term, rng: Random) -> Factor:
    return Factor(GROUP, (Term(1.0), law), rng.choice((1.0, -1.0, -0.51, 0.51)))


@_move
def _expand(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Multiply out a group."""
    coefficient, factors, _ = inner[position]
    groups = [at for at, factor in enumerate(factors) if factor[::2] == (GROUP, 1)]
    if not groups:
        return inner
    at = rng.choice(groups)
    rest = spliced(factors, at)
    return spliced(
        inner, position, *(Term(coefficient * c, f + rest) for c, f, _ in factors[at].argument)
    )


@_move
def _gather(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Take some of a term's factors out of all the terms that have them."""
    factors = inner[position].factors
    other = rng.choice(inner).factors
    common = tuple(factor for factor in factors if factor in other)
    sharing = [term for term in inner if all(factor in term.factors for factor in common)]
    if not common or len(sharing) < 2:
        return inner
    group = tuple(Term(c, f + raised(common, -1.0)) for c, f, _ in sharing)
    return (*(t for t in inner if t not in sharing), Term(1.0, (*common, Factor(GROUP, group))))


@_move
def _shift_factor(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Move a column's power between a group and its term, which may then cancel."""
    coefficient, factors, _ = inner[position]
    groups = [at for at, factor in enumerate(factors) if factor.kind == GROUP]
    if not groups:
        return inner
    at = rng.choice(groups)
    _, group, power = factors[at]
    taken = rng.choice(group).factors
    if rng.getrandbits(1):
        source = raised(spliced(factors, at), -1 / power) if rng.getrandbits(1) else taken
        taken = (rng.choice(source),) if source else ()
    divided = Factor(GROUP, tuple(Term(c, f + raised(taken, -1.0)) for c, f, _ in group), power)
    return spliced(
        inner, position, Term(coefficient, spliced(factors, at, divided, *raised(taken, power)))
    )


@_move
def _complete_square(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Write ``a*u**2 + b*u*v`` as ``a*(u + h*v)**2 - a*h**2*v**2``, whose last term may cancel."""
    a, square, _ = inner[position]
    rest = spliced(inner, position)
    even = tuple(factor for factor in square if factor.power % 2 == 0)
    if not even or not rest:
        return inner
    at = rng.randrange(len(rest))
    u, common = raised(even, 0.5), tuple(factor for factor in square if factor not in even)
    h, v = rest[at].coefficient / (2 * a), rest[at].factors + raised(u + common, -1.0)
    completed = Term(a, (*common, Factor(GROUP, (Term(1.0, u), Term(h, v)), 2.0)))
    return spliced(rest, at, completed, Term(-a * h * h, common + raised(v, 2.0)))


@_move
def _split_term(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Split a term into two like ones, such as a peak into two peaks or a decay into two rates."""
    coefficient, factors, _ = inner[position]
    places = [(path, part) for path, part in sums((Term(coefficient / 2, factors),)) if path]
    if not places:
        return inner
    path, part = rng.choice(places)
    at, apart = rng.randrange(len(part)), (1 + rng.random()) ** rng.choice((0.2, 1.0))
    twins = (
        with_sum(
            (Term(coefficient / 2, factors),), path, spliced(part, at, *scaled((part[at],), by))
        )
        for by in (apart, 1 / apart)
    )
    return spliced(inner, position, *(twin for (twin,) in twins))
