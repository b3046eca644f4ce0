"""Fewer columns that say as much, read off the slopes of a formula that fits.

Even a long approximation has about the slopes of the law behind it. Opposite slopes in two columns
mean that only their difference matters. A linear relation among the slopes against the columns'
logarithms means that a column enters only through products of powers.
"""

import math
from itertools import combinations
from random import Random
from typing import NamedTuple

import numpy as np

from ._expression import COLUMN, GROUP, Factor, Product, Sum, raised, scaled, used_columns
from ._features import Columns
from ._tape import record, run_tape

ROWS = 200
STEP = 1e-5  # standard deviations


class View(NamedTuple):
    """The labels are `outside` times a function of `columns`, which are in the caller's units."""

    columns: list[Product]
    outside: Product


class _Variable(NamedTuple):
    """A column or a difference of columns, with its values and the formula's slopes by it."""

    formula: Sum
    values: np.ndarray
    slopes: np.ndarray


@np.errstate(all="ignore")
def reduced_view(
    formula: Sum, columns: Columns, rng: Random, tolerance: float, may_factor: bool
) -> View:
    """Use each symmetry that a formula has to within the share `tolerance`.

    Which of the equivalent views comes out is left to chance. Unless `may_factor`, nothing goes
    outside.
    """
    tape, rows = record(formula), columns.X[:: max(1, len(columns.X) // ROWS)].T.copy()
    values = run_tape(tape, rows)
    size = abs(values) + np.median(abs(values)) + np.finfo(float).tiny  # so that every row counts
    variables = []
    for j in sorted(used_columns(formula)):
        moved, step = rows.copy(), STEP * columns.spread[j]
        moved[j] += step
        slopes = np.nan_to_num((run_tape(tape, moved) - values) / (step * size))
        raw = (columns.in_units((Factor(COLUMN, j),)),)
        variables.append(_Variable(raw, rows[j] * columns.unit[j], slopes / columns.unit[j]))
    rng.shuffle(variables)
    whole = values / size if may_factor else np.zeros(len(values))
    return _as_products(_with_differences(variables, tolerance), whole, tolerance, rng)


def _with_differences(variables: list[_Variable], tolerance: float) -> list[_Variable]:
    """Merge the variables that matter only through their sum or difference."""
    for (i, first), (j, second) in combinations(enumerate(variables), 2):
        for sign in -1.0, 1.0:
            if _agree(first.slopes, sign * second.slopes, tolerance):
                values = first.values + sign * second.values
                flip = 1.0 if values.mean() > 0 else -1.0
                formula = scaled(first.formula + scaled(second.formula, sign), flip)
                rest = [variable for at, variable in enumerate(variables) if at not in (i, j)]
                merged = _Variable(formula, flip * values, flip * first.slopes)
                return _with_differences([merged, *rest], tolerance)
    return variables


def _as_products(
    variables: list[_Variable], whole: np.ndarray, tolerance: float, rng: Random
) -> View:
    """Fold each positive variable into the earlier ones and the outside, where that is possible."""
    basis, products, positive = [whole], list[Product]([()]), []
    for formula, values, slopes in sorted(
        variables, key=lambda variable: variable.values.min() > 0
    ):
        factor, elasticity = (Factor(GROUP, formula),), values * slopes
        known = np.column_stack(basis)
        powers = np.round(2 * np.linalg.lstsq(known, elasticity)[0]) / 2
        if values.min() > 0 and _agree(known @ powers, elasticity, tolerance):
            for at in np.flatnonzero(powers).tolist():
                products[at] += raised(factor, float(powers[at]))
        else:
            positive += [len(basis)] * bool(values.min() > 0)
            basis.append(elasticity)
            products.append(factor)
    if whole.any() and rng.getrandbits(1):  # take out the rough power law too
        for at in positive:
            power = math.floor(np.sum(basis[at] * whole) / np.sum(whole**2) + rng.random())
            products[0] += raised(products[at], power)
    return View(products[1:], products[0])


def _agree(first: np.ndarray, second: np.ndarray, tolerance: float) -> bool:
    return bool(abs(first - second).sum() < tolerance * abs(second).sum())
