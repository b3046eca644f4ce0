"""Changes to a formula that no score test can rank: pruning, rounding and rewriting."""

from collections.abc import Callable, Iterator
from random import Random

from ._expression import (
    COLUMN,
    COS,
    EXP,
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
from ._features import Columns
from ._growth import NEARLY_ZERO

ROUND_POWERS = sorted({0.0, *SIMPLE_POWERS})
WHOLE_POWERS = [power for power in ROUND_POWERS if power.is_integer()]


def _nearest(power: float, choices: list[float] = ROUND_POWERS) -> float:
    return min(choices, key=lambda choice: abs(choice - power))


def tidied(formula: Sum, effects: Iterator[float], limit: float, reach: float) -> Sum:
    """Drop terms and round powers, where that moves predictions by under `limit` residuals.

    A power within `reach` of a round one is rounded anyway, as other constants may make up for it.
    """
    terms = []
    for coefficient, factors in formula:
        new = []
        for kind, argument, power in factors:
            if kind != COLUMN:
                argument = tidied(argument, effects, limit, reach)
            if power not in SIMPLE_POWERS:
                nearest, effect = _nearest(power), next(effects)
                if abs(power - nearest) < reach or abs(power - nearest) * effect < limit:
                    power = nearest
            new.append(Factor(kind, argument, power))
        if not isinstance(coefficient, float) or abs(coefficient) * next(effects) > limit:
            terms.append(Term(coefficient, tuple(new)))
    return tuple(terms)


# Each move takes a sum, the position of one of its terms, the columns and a generator.
Move = Callable[[Sum, int, Columns, Random], Sum]


def _on_factors(change: Callable[[Product, int, Columns, Random], Product]) -> Move:
    """Make a move of a change to a product around one of its factors."""

    def move(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
        coefficient, factors = inner[position]
        if factors:
            factors = change(factors, rng.randrange(len(factors)), columns, rng)
        return spliced(inner, position, Term(coefficient, factors))

    return move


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
def _free_powers(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    if rng.random() < 0.3:
        return spliced(factors, at, *raised(factors[at : at + 1], 1 + NEARLY_ZERO))
    return factors + _all_powers(columns, rng)


def _all_powers(columns: Columns, rng: Random) -> Product:
    chosen = rng.sample(columns.positive, min(6, len(columns.positive)))
    return tuple(Factor(COLUMN, j, NEARLY_ZERO) for j in chosen)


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
    new = rng.choice((GROUP, EXP, LOG, SIN, COS, TANH))
    return spliced(factors, at, Factor(new, argument, power))


@_on_factors
def _wrap(factors: Product, at: int, columns: Columns, rng: Random) -> Product:
    """Put some of the factors inside a sum or a function."""
    inside = [i == at or rng.random() < 0.3 for i in range(len(factors))]
    chosen = tuple(factor for factor, moved in zip(factors, inside, strict=True) if moved)
    rest = tuple(factor for factor, moved in zip(factors, inside, strict=True) if not moved)
    choice = rng.random()
    if choice < 0.55:
        power = rng.choice((1.0, -1.0, factors[at].power, factors[at].power))
        other = columns.monomial(rng, 2) if choice < 0.25 else ()
        inner = Term(rng.choice((0.0, 0.3)), other), Term(1.0, raised(chosen, 1 / power))
        return (*rest, Factor(GROUP, inner, power))
    if choice < 0.65:
        return (*rest, Factor(LOG, (Term(rng.choice((0.0, 1.0))), Term(1.0, chosen))))
    if choice < 0.75:
        rise = Factor(EXP, (Term(rng.choice((-0.5, 0.5)), chosen),))
        return (*rest, Factor(GROUP, (Term(-1.0), Term(1.0, (rise,))), rng.choice((1.0, -1.0))))
    kind = rng.choice((SIN, SIN, TANH, TANH, EXP))
    return (*rest, Factor(kind, (Term(0.0), Term(rng.uniform(0.3, 1), chosen))))


def _wrap_sum(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Bend a whole sum, or all of it but its constant."""
    outside = tuple(term for term in inner if not term.factors and rng.random() < 0.5)
    inside = tuple(term for term in inner if term not in outside)
    choice = rng.random()
    if choice < 0.35:
        return (*outside, Term(1.0, (Factor(GROUP, inside, 1 + NEARLY_ZERO),)))
    if choice < 0.6:
        power = rng.choice((0.5, 0.5, -1.0, -0.5, 2.0))
        terms = tuple(Term(abs(c) ** (1 / power), raised(f, 1 / power)) for c, f in inside)
        return (*outside, Term(1.0, (Factor(GROUP, terms, power),)))
    slope = rng.uniform(0.1, 0.5)
    bent = Factor(rng.choice((SIN, TANH, EXP)), scaled(inside, slope))
    return Term(0.0), *outside, Term(1 / slope, (bent,))


def _add_powers(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Add a term, or a factor of a term, in which every column has a fitted power."""
    coefficient, factors = inner[position]
    free = columns.monomial(rng) + _all_powers(columns, rng)
    choice, weight = rng.random(), rng.choice((-0.1, 0.3, 0.3))
    if choice < 0.35:
        return (*inner, Term(weight * coefficient, free))
    if choice < 0.5:
        factor = Factor(EXP, (Term(-abs(weight), free),))
    elif choice < 0.6:
        rise = Term(-1.0, (Factor(EXP, (Term(rng.choice((-1.0, 0.5)), free),)),))
        factor = Factor(GROUP, (Term(1.0), rise), rng.choice((1.0, -1.0)))
    else:
        factor = Factor(
            GROUP, (Term(1.0), Term(weight, free)), rng.choice((1.0, -1.0, -0.51, 0.51))
        )
    return spliced(
        inner, position, Term(coefficient, (*factors, factor, *_all_powers(columns, rng)))
    )


def _expand(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Multiply out a group."""
    coefficient, factors = inner[position]
    groups = [at for at, factor in enumerate(factors) if factor[::2] == (GROUP, 1)]
    if not groups:
        return inner
    at = rng.choice(groups)
    rest = spliced(factors, at)
    return spliced(
        inner, position, *(Term(coefficient * c, f + rest) for c, f in factors[at].argument)
    )


def _gather(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Take some of a term's factors out of all the terms that have them."""
    factors = inner[position].factors
    other = rng.choice(inner).factors
    common = tuple(factor for factor in factors if factor in other)
    sharing = [term for term in inner if all(factor in term.factors for factor in common)]
    if not common or len(sharing) < 2:
        return inner
    group = tuple(Term(c, f + raised(common, -1.0)) for c, f in sharing)
    return (*(t for t in inner if t not in sharing), Term(1.0, (*common, Factor(GROUP, group))))


def _shift_factor(inner: Sum, position: int, columns: Columns, rng: Random) -> Sum:
    """Move a column's power between a group and its term, which may then cancel."""
    coefficient, factors = inner[position]
    groups = [at for at, factor in enumerate(factors) if factor.kind == GROUP]
    if not groups:
        return inner
    at = rng.choice(groups)
    _, group, power = factors[at]
    taken = rng.choice(group).factors
    if rng.random() < 0.5:
        source = raised(spliced(factors, at), -1 / power) if rng.random() < 0.5 else taken
        taken = (rng.choice(source),) if source else ()
    divided = Factor(GROUP, tuple(Term(c, f + raised(taken, -1.0)) for c, f in group), power)
    return spliced(
        inner, position, Term(coefficient, spliced(factors, at, divided, *raised(taken, power)))
    )


MOVES: dict[Move, float] = {
    _drop_term: 4,
    _drop_factor: 2,
    _round_power: 2,
    _free_powers: 1,
    _swap: 2,
    _wrap: 3,
    _wrap_sum: 1,
    _add_powers: 2,
    _expand: 1,
    _gather: 2,
    _shift_factor: 2,
}


def changed(formula: Sum, columns: Columns, rng: Random) -> Sum:
    """Apply a random move at a random term."""
    places = [(path, inner, i) for path, inner in sums(formula) for i in range(len(inner))]
    path, inner, position = rng.choice(places)
    (move,) = rng.choices(list(MOVES), list(MOVES.values()))
    try:
        return with_sum(formula, path, move(inner, position, columns, rng))
    except ArithmeticError:  # such as a power of a coefficient that overflows
        return formula
