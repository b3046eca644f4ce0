"""Random building blocks, and the pool of them that each formula is screened against."""

import math
from collections.abc import Mapping
from contextlib import suppress
from random import Random

import numpy as np

from .._machine import aligned
from ._expression import (
    ATAN,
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
from ._intervals import MAX_SWING
from ._screening import strongest_wave
from ._task import Task
from ._tuning import Tuning

PERIODOGRAM_ROWS = 400


def draw(rng: Random, shares: Mapping[str, float]) -> str:
    """Draw a name in proportion to its share."""
    return rng.choices(list(shares), list(shares.values()))[0]


def typical_size(X: np.ndarray) -> np.ndarray:
    """Return each column's geometric mean if it is positive, and its mean magnitude if not."""
    size = abs(X).mean(axis=0)
    positive = X.min(axis=0) > 0
    size[positive] = np.exp(np.log(X[:, positive]).mean(axis=0))
    return np.where(size > 0, size, 1.0)


class Columns:
    """What is known of the scaled columns, and random expressions that suit them."""

    def __init__(self, X: np.ndarray, unit: np.ndarray, usable: list[int], tuning: Tuning) -> None:
        self.tuning = tuning
        self.X, self.unit = X, unit.tolist()  # a column times its unit is the caller's
        self.spread = X.std(axis=0).tolist()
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

    def ridge(self, rng: Random, family: str, most: int = 1, row: int | None = None) -> Sum:
        """Draw a linear function that is 0 at one of the rows, and as steep as its family wants."""
        cells = self.X[rng.randrange(len(self.X)) if row is None else row]
        steepness, offset, terms = self._steepness(rng, family), 0.0, []
        for j in self.pick(rng, most):
            slope = steepness * rng.choice((-1, 1)) * rng.uniform(0.5, 1.5) / self.spread[j]
            offset -= slope * float(cells[j])
            terms.append(Term(slope, (Factor(COLUMN, j),)))
        return (Term(offset), *terms)

    def peak(self, rng: Random, row: int | None = None) -> Factor:
        """Draw a Gaussian of one column."""
        return Factor(EXP, (Term(-1.0, (Factor(GROUP, self.ridge(rng, "peak", 1, row), 2.0),)),))

    def difference(self, rng: Random) -> Sum:
        """Draw the difference or sum of two of the caller's columns."""
        first, second = (self.in_units((Factor(COLUMN, rng.choice(self.varying)),)) for _ in "ab")
        return (first, *scaled((second,), rng.choice((-1.0, -1.0, 1.0))))

    def feature(self, rng: Random) -> Product:
        """Draw a nonlinear function of a few columns."""
        family = draw(rng, self.tuning.families)
        return self.monomial(rng) if family == "monomial" else (self._factor(family, rng),)

    def _steepness(self, rng: Random, family: str) -> float:
        return math.exp(rng.uniform(*self.tuning.steepness[family]))

    def _factor(self, family: str, rng: Random) -> Factor:
        wave, turns = rng.choice((SIN, COS)), rng.choice((1.0, 1.0, 2.0, 0.5))
        match family:
            case "log of a monomial":
                return Factor(LOG, (Term(1.0, self.monomial(rng, 3)),))
            case "exp of a monomial":
                return Factor(EXP, (Term(rng.gauss(-0.5, 1), self.monomial(rng, 3)),))
            case "angle":
                return Factor(wave, scaled((self.in_units(self.monomial(rng, 2)),), turns))
            case "angle between columns":
                return Factor(wave, scaled(self.difference(rng), turns))
            case "difference":
                return Factor(GROUP, self.difference(rng), rng.choice((2.0, 2.0, -1.0, 1.0)))
            case "fast wave":
                return Factor(wave, self.ridge(rng, family))
            case "slow wave":
                return Factor(wave, self.ridge(rng, family, 2))
            case "step":
                return Factor(TANH, self.ridge(rng, family, 2))
            case "arc":
                return Factor(ATAN, self.ridge(rng, family))
            case "growth":
                return Factor(EXP, self.ridge(rng, family, 2))
            case "bump":
                square = Factor(GROUP, self.ridge(rng, family), 2.0)
                return Factor(GROUP, (Term(1.0), Term(1.0, (square,))), -1.0)
            case "peak":
                return self.peak(rng)
        j = rng.choice(self.varying)
        shift = self.spread[j] / self._steepness(rng, family) - self.low[j]
        shifted = Term(shift), Term(1.0, (Factor(COLUMN, j),))
        return Factor(LOG, shifted) if rng.getrandbits(1) else Factor(GROUP, shifted, -1.0)


class Pool:
    """Features with their standardized values: 1, columns, their logarithms, and random ones."""

    def __init__(self, task: Task, columns: Columns) -> None:
        self._task, self._columns, self._tuning = task, columns, task.tuning
        self._plain = [(Factor(COLUMN, j),) for j in columns.varying] + [
            (Factor(LOG, (Term(1.0, (Factor(COLUMN, j),)),)),) for j in columns.positive
        ]
        self.n_plain = 1 + min(len(self._plain), task.tuning.max_columns)
        size = self.n_plain + task.tuning.random_features
        self.features: list[Product] = [()] * size
        self.values = aligned(size, task.table.columns.shape[1])
        self.values[:] = 0
        self.offsets, self.sizes = np.ones(size), np.ones(size)
        self._next = 0

    def refresh(self, rng: Random, formulas: list[Sum], residuals: np.ndarray) -> None:
        """Replace the oldest features by random ones, pieces of good formulas, a wave and peaks."""
        columns, tuning = self._columns, self._tuning
        if not self._next or len(self._plain) > tuning.max_columns:
            for slot, plain in enumerate(rng.sample(self._plain, self.n_plain - 1), start=1):
                self._store(slot, plain)
        for _ in range(tuning.new_features if self._next else tuning.random_features):
            with suppress(ArithmeticError, ValueError):
                is_piece = rng.random() < tuning.piece_share
                piece = _piece(rng, rng.choice(formulas), tuning) if is_piece else ()
                feature = piece or columns.feature(rng)
                if rng.random() < tuning.product_share:
                    feature += columns.monomial(rng, 2)
                self._add(feature)
        for count in range(tuning.guided_cycles):
            angle: Product = (Factor(COLUMN, rng.choice(columns.varying)),)
            if count:
                angle = _inner_monomial(rng, rng.choice(formulas)) or columns.monomial(rng)
            self._add_cycle(rng, angle, residuals)
        total = np.cumsum(residuals**2)
        for _ in range(tuning.guided_peaks):
            self._add((columns.peak(rng, int(np.searchsorted(total, rng.random() * total[-1]))),))

    def _add_cycle(self, rng: Random, angle: Product, residuals: np.ndarray) -> None:
        """Add the wave in a multiple of `angle` that the residuals have most of."""
        values = self._task.values((Term(1.0, angle),))
        if values is None or not np.ptp(values) > 1e-100:
            return
        step = -(-len(residuals) // PERIODOGRAM_ROWS)
        # Rows at even steps could alias the wave, if they are sorted.
        rows = np.arange(0, len(residuals) - step + 1, step)
        rows += np.random.default_rng(rng.getrandbits(32)).integers(step, size=len(rows))
        low, span = float(values.min()), float(np.ptp(values))
        x = (values[rows] - low) / span
        # A wave that is faster than the values are dense is the alias of a slower one.
        fastest = max(5, min(MAX_SWING, math.pi * len(np.unique(x))))
        swing, phase = strongest_wave(
            x, residuals[rows], np.arange(rng.uniform(2, 4), fastest, 2.0)
        )
        self._add((Factor(COS, (Term(phase - swing * low / span), Term(swing / span, angle))),))

    def _add(self, feature: Product) -> None:
        slot = self.n_plain + self._next % self._tuning.random_features
        self._next += self._store(slot, simplify((Term(1.0, feature),))[-1].factors)

    def _store(self, slot: int, feature: Product) -> bool:
        formula = (Term(1.0, feature),)
        values = self._task.values(formula)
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


def _inner_monomial(rng: Random, formula: Sum) -> Product:
    """Draw the columns of a term inside a function or group, or their reciprocal; or nothing."""
    path, inner = rng.choice(list(sums(formula)))
    columns = tuple(factor for factor in rng.choice(inner).factors if factor.kind == COLUMN)
    return raised(columns, rng.choice((1.0, -1.0))) if path and len(columns) > 1 else ()


def _piece(rng: Random, formula: Sum, tuning: Tuning) -> Product:
    """Draw a term's product, a part of it, or an inner sum."""
    path, inner = rng.choice(list(sums(formula)))
    factors = rng.choice(inner).factors
    part = tuple(factor for factor in factors if rng.random() < tuning.piece_factor_share)
    match draw(rng, tuning.pieces):
        case "sum" if path:
            return (Factor(GROUP, inner, rng.choice((2.0, -1.0, 0.5))),)
        case "function of a part":
            argument = Term(rng.gauss(-0.5, 1), raised(part, rng.choice((1.0, 1.0, -1.0))))
            return (Factor(rng.choice((EXP, EXP, LOG, SIN, TANH)), (argument,)),)
        case "term":
            return factors
    return part
