"""Random building blocks, and the pool of them that each formula is screened against."""

import math
from random import Random

import numpy as np

from .._machine import aligned
from ._expression import (
    COLUMN,
    COS,
    EXP,
    GROUP,
    LOG,
    SIN,
    TANH,
    Factor,
    Product,
    Sum,
    Term,
    measure,
    raised,
    scaled,
    simplify,
    sums,
)
from ._task import Task, evaluate_formula

RANDOM_FEATURES = 160
NEW_FEATURES = 48  # in each generation
MAX_COLUMNS = 96  # of a wider table, each generation screens a sample
_FAMILIES = {
    "monomial": 22,
    "log of a monomial": 3,
    "exp of a monomial": 5,
    "angle": 12,
    "difference": 4,
    "fast wave": 14,
    "slow wave": 6,
    "step": 10,
    "growth": 6,
    "bump": 6,
    "saturation": 12,
}


class Columns:
    """What is known of the scaled columns, and random expressions that suit them."""

    def __init__(self, X: np.ndarray, unit: np.ndarray, usable: list[int]) -> None:
        self.X, self.unit = X, unit.tolist()  # a column times its unit is the caller's
        self.mean, self.spread = X.mean(axis=0).tolist(), X.std(axis=0).tolist()
        self.low, self.high = X.min(axis=0).tolist(), X.max(axis=0).tolist()
        self.varying = [j for j in usable if self.high[j] > self.low[j]]
        self.positive = [j for j in self.varying if self.low[j] > 0]

    def pick(self, rng: Random, most: int) -> list[int]:
        """Draw up to `most` different columns."""
        return rng.sample(self.varying, rng.randint(1, min(most, len(self.varying))))

    def monomial(self, rng: Random, most: int = 4) -> Product:
        """Draw a product of small powers."""
        family = rng.choice([(1.0, -1.0)] * 3 + [(1.0, 1.0, -1.0, 2.0), (2.0, -2.0), (0.5, -0.5)])
        return tuple(
            Factor(COLUMN, j, rng.choice(family if self.low[j] > 0 else (1.0, 1.0, 2.0)))
            for j in sorted(self.pick(rng, most))
        )

    def in_units(self, factors: Product) -> Term:
        """Return the term that is a monomial of the caller's columns, with no other number."""
        return Term(math.prod(self.unit[j] ** power for _, j, power in factors), factors)

    def ridge(self, rng: Random, steepness: float, most: int = 1) -> Sum:
        """Draw a linear function that is 0 at one of the rows, in standard deviations."""
        row, offset, terms = self.X[rng.randrange(len(self.X))], 0.0, []
        for j in self.pick(rng, most):
            slope = steepness * rng.choice((-1, 1)) * rng.uniform(0.5, 1.5) / self.spread[j]
            offset -= slope * float(row[j])
            terms.append(Term(slope, (Factor(COLUMN, j),)))
        return (Term(offset), *terms)

    def difference(self, rng: Random) -> Sum:
        """Draw the difference or sum of two of the caller's columns."""
        first, second = (self.in_units((Factor(COLUMN, rng.choice(self.varying)),)) for _ in "ab")
        return (first, *scaled((second,), rng.choice((-1.0, -1.0, 1.0))))

    def feature(self, rng: Random) -> Product:
        """Draw a nonlinear function of a few columns."""
        (family,) = rng.choices(list(_FAMILIES), list(_FAMILIES.values()))
        if family == "monomial":
            return self.monomial(rng)
        return (self._factor(family, rng),)

    def _factor(self, family: str, rng: Random) -> Factor:
        wave = rng.choice((SIN, COS))
        match family:
            case "log of a monomial":
                return Factor(LOG, (Term(1.0, self.monomial(rng, 3)),))
            case "exp of a monomial":
                return Factor(EXP, (Term(rng.gauss(-0.5, 1), self.monomial(rng, 3)),))
            case "angle":
                simple = (self.in_units(self.monomial(rng, 2)),)
                angle = self.difference(rng) if rng.random() < 0.25 else simple
                return Factor(wave, scaled(angle, rng.choice((1.0, 1.0, 2.0, 0.5))))
            case "difference":
                return Factor(GROUP, self.difference(rng), rng.choice((2.0, 2.0, -1.0, 1.0)))
            case "fast wave":
                return Factor(wave, self.ridge(rng, math.exp(rng.uniform(0, 3.5))))
            case "slow wave":
                return Factor(wave, self.ridge(rng, math.exp(rng.uniform(0, 1)), 2))
            case "step":
                return Factor(TANH, self.ridge(rng, math.exp(rng.uniform(0, 2)), 2))
            case "growth":
                return Factor(EXP, self.ridge(rng, math.exp(rng.gauss(0.3, 1.2)), 2))
            case "bump":
                square = Factor(GROUP, self.ridge(rng, math.exp(rng.uniform(0, 1.5))), 2.0)
                return Factor(GROUP, (Term(1.0), Term(1.0, (square,))), -1.0)
        j = rng.choice(self.varying)
        shift = self.spread[j] * math.exp(rng.uniform(-3, 1)) - self.low[j]
        shifted = Term(shift), Term(1.0, (Factor(COLUMN, j),))
        return Factor(LOG, shifted) if rng.random() < 0.5 else Factor(GROUP, shifted, -1.0)


class Pool:
    """Features with their standardized values: 1, columns, their logarithms, and random ones."""

    def __init__(self, task: Task, columns: Columns) -> None:
        self._task, self._columns = task, columns
        self._plain = [(Factor(COLUMN, j),) for j in columns.varying] + [
            (Factor(LOG, (Term(1.0, (Factor(COLUMN, j),)),)),) for j in columns.positive
        ]
        self.n_plain = 1 + min(len(self._plain), MAX_COLUMNS)
        size = self.n_plain + RANDOM_FEATURES
        self.features: list[Product] = [()] * size
        self.values = aligned(size, task.table.columns.shape[1])
        self.values[:] = 0
        self.offsets, self.sizes = np.ones(size), np.ones(size)
        self._next = 0

    def refresh(self, rng: Random, formulas: list[Sum]) -> None:
        """Replace the oldest random features, some by pieces of good formulas."""
        if not self._next or len(self._plain) > MAX_COLUMNS:
            for slot, plain in enumerate(rng.sample(self._plain, self.n_plain - 1), start=1):
                self._store(slot, plain)
        for _ in range(NEW_FEATURES if self._next else RANDOM_FEATURES):
            try:
                feature = self._columns.feature(rng)
                if rng.random() < 0.35:
                    feature = _piece(rng, rng.choice(formulas)) or feature
                if rng.random() < 0.15:
                    feature += self._columns.monomial(rng, 2)
                feature = simplify((Term(1.0, feature),))[-1].factors
            except (ArithmeticError, ValueError):
                continue
            self._next += self._store(self.n_plain + self._next % RANDOM_FEATURES, feature)

    def _store(self, slot: int, feature: Product) -> bool:
        formula = (Term(1.0, feature),)
        values = evaluate_formula(formula, self._task.table.columns, self._task.box)
        if values is None:
            return False
        mean = values.sum() / len(values)
        values -= mean
        spread = math.sqrt(np.einsum("i,i", values, values) / len(values))
        if not spread > 1e-9 * abs(mean):
            return False
        np.divide(values, spread, out=self.values[slot])
        self.features[slot], self.offsets[slot] = feature, mean / spread
        self.sizes[slot] = measure(formula)[0]
        return True


def _piece(rng: Random, formula: Sum) -> Product:
    """Draw a term's product, one factor, or an inner sum."""
    path, inner = rng.choice(list(sums(formula)))
    factors, choice = rng.choice(inner).factors, rng.random()
    if path and choice < 0.2:
        return (Factor(GROUP, inner, rng.choice((2.0, -1.0, 0.5))),)
    if choice < 0.6:
        part = tuple(factor for factor in factors if rng.random() < 0.7)
        if choice < 0.4:
            return part
        argument = Term(rng.gauss(-0.5, 1), raised(part, rng.choice((1.0, 1.0, -1.0))))
        return (Factor(rng.choice((EXP, EXP, LOG, SIN, TANH)), (argument,)),)
    return factors
