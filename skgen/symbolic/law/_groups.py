"""Dimensionless groups: the products of columns in which all units cancel.

By Buckingham's theorem, a law without constants that carry units is a product of columns in the
target's unit, the scale, times a function of such groups. There are fewer groups than columns.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._core.validation import Rows
from .._program import Program, evaluate
from ._form import is_column, linearize, substituted
from ._products import shortened
from ._units import NEGLIGIBLE, Units

ORDERS = 100  # of the columns, from which bases are drawn
WAYS = 3  # of forming groups, that a fit may try
MAX_COLUMNS = 200
DENOMINATOR = 120  # rounds a power such as a half or a third to its exact value
SAMPLE_ROWS = 1000
FRACTION_COST = 0.5  # of a power that is not whole, in columns
PAIRED_WITHIN = 0.25  # of a slope; an approximation's are rough, and a wrong pair costs little
SPREAD_COST = 2.0  # of a standard deviation in the logarithm of ``y / scale``
POWER_COST = 0.1  # of each step of a power above 1


class Groups(NamedTuple):
    """The scale and the groups, as programs of the columns."""

    scale: Program
    groups: list[Program]
    positive: list[int]  # columns
    pairs: dict[int, Program] = {}  # these columns in terms of the table's, if some are paired

    def on(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scale's values, and those of the groups, or of 1 if there is none."""
        programs = [self.scale, *(self.groups or [[1.0]])]
        scale, *groups = (evaluate(substituted(program, self.pairs), X) for program in programs)
        return scale, np.column_stack(groups)

    def restore(self, program: Program) -> Program:
        """Turn a formula of the groups for ``y / scale`` into one of the columns for ``y``."""
        whole = ["mul", *self.scale, *substituted(program, dict(enumerate(self.groups)))]
        return substituted(shortened(whole, self.positive), self.pairs)


def find_groups(rows: Rows, units: Units) -> list[Groups]:
    """Return the ways to form groups, if any; the first has short ones and a scale near the labels.

    Each way picks some positive columns as its base, and measures all else in their powers. A law
    of its groups is then the law of the columns with 1 for the base's, so it is never longer.
    """
    dimensions = np.vstack([units.columns, units.target]) @ units.dimensions
    if rows.X.shape[1] > MAX_COLUMNS or not dimensions.any():
        return []
    positive, rng = np.flatnonzero(rows.X.min(axis=0) > 0), np.random.default_rng(0)
    sample = np.flatnonzero(rows.y)[:: len(rows.y) // SAMPLE_ROWS + 1]
    logarithms = np.log(np.column_stack([rows.X[sample][:, positive], abs(rows.y[sample])]))

    def cost(powers: np.ndarray) -> float:
        ratio = logarithms @ powers[-1, [*positive, -1]]
        return _length(powers) + SPREAD_COST * (ratio.std() if len(ratio) else 0)

    def as_program(powers: np.ndarray, unit: np.ndarray | float) -> Program:
        # The number converts between units of one dimension, such as km and m.
        log_size = (powers @ units.columns - unit) @ units.log_sizes
        program: Program = [float(np.exp(log_size)) if abs(log_size) > NEGLIGIBLE else 1.0]
        for j in np.flatnonzero(powers).tolist():
            program = ["mul", *program, "power", j, float(powers[j])]
        return program

    orders = (rng.permutation(positive) for _ in range(ORDERS))
    bases = sorted({tuple(np.sort(order[_independent(dimensions[order])])) for order in orders})
    ways = (_cancelling_powers(dimensions, list(base)) for base in bases)
    distinct = {frozenset(map(tuple, powers)): powers for powers in ways if powers[-1:, -1].any()}
    return [
        Groups(
            as_program(-target[:-1], units.target),
            [as_program(group[:-1], 0) for group in groups],
            positive.tolist(),
        )
        for *groups, target in sorted(distinct.values(), key=cost)[:WAYS]
    ]


def groups_of_differences(program: Program, rows: Rows, units: Units) -> list[Groups]:
    """Return one more way to form groups, if a good approximation shows that columns act in pairs.

    Where it rises with one column as it falls with another of the same unit, their difference
    can stand for both, unless their ratio does so better; likewise their sum and their product.
    """
    X = rows.X[:: len(rows.y) // SAMPLE_ROWS + 1]
    used = [j for j in range(X.shape[1]) if j in filter(is_column, program)]
    varied = substituted(program, {j: [~j] for j in used})
    slopes = dict(zip(used, linearize(varied, X, X.T, used)[1], strict=True))

    def mismatch(first: np.ndarray, second: np.ndarray) -> float:
        return abs(first - second).sum() / (abs(first).sum() or np.nan)

    pairs = [
        (gap, name, a, b)
        for a, b in combinations(used, 2)
        if units.is_number(units.columns[a] - units.columns[b])
        for name, sign in (("sub", -1), ("add", 1))
        if (gap := mismatch(slopes[a], sign * slopes[b])) < PAIRED_WITHIN
        and gap < mismatch(X[:, a] * slopes[a], sign * X[:, b] * slopes[b])
    ]
    columns: dict[int, Program] = {j: [j] for j in range(X.shape[1])}
    for _, name, a, b in sorted(pairs):
        if columns.get(a) == [a] and columns.get(b) == [b]:
            columns[a] = [name, a, b] if X[:, a].mean() > X[:, b].mean() else [name, b, a]
            del columns[b]
    if len(columns) == X.shape[1]:
        return []
    paired = rows._replace(X=np.column_stack([evaluate(c, rows.X) for c in columns.values()]))
    ways = find_groups(paired, units._replace(columns=units.columns[list(columns)]))
    return [way._replace(pairs=dict(enumerate(columns.values()))) for way in ways[:1]]


def _cancelling_powers(dimensions: np.ndarray, base: list[int]) -> np.ndarray:
    """Return a row of powers for each column, and the target, whose unit the base can cancel."""
    solved = np.round(dimensions @ np.linalg.pinv(dimensions[base]) * DENOMINATOR, 6) / DENOMINATOR
    powers = np.eye(len(dimensions))
    powers[:, base] -= solved
    return powers[(abs(powers @ dimensions).max(axis=1) < 1e-6) & powers.any(axis=1)]


def _independent(vectors: np.ndarray) -> list[int]:
    """Return the positions of the vectors that are no combination of earlier ones."""
    positions, left = [], vectors
    while len(left) and (outside := abs(left).max(axis=1, initial=0) > 1e-6).any():
        positions.append(int(outside.argmax()))
        direction = left[positions[-1]] / np.linalg.norm(left[positions[-1]])
        left = left - np.outer(left @ direction, direction)
    return positions


def _length(powers: np.ndarray) -> float:
    used = abs(powers[powers != 0])
    return float((1 + FRACTION_COST * (used % 1 > 0) + POWER_COST * abs(used - 1)).sum())
