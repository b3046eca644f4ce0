"""Dimensionless groups: the products of columns in which all units cancel.

By Buckingham's theorem, a law without constants that carry units is a product of columns in the
target's unit, the scale, times a function of such groups. There are fewer groups than columns.
"""

from typing import NamedTuple

import numpy as np

from ..._core.validation import Rows
from .._program import Program
from ._form import substituted
from ._products import shortened
from ._units import NEGLIGIBLE, Units

ORDERS = 100  # of the columns, in which to look for short products
MAX_COLUMNS = 200
SAMPLE_ROWS = 1000
FRACTION_COST = 0.5  # of a power that is not whole, in columns
POWER_COST = 0.1  # of each step of a power above 1


class Groups(NamedTuple):
    """The scale and the groups, as programs of the columns."""

    scale: Program
    groups: list[Program]
    positive: list[int]  # columns

    def restore(self, program: Program) -> Program:
        """Turn a formula of the groups for ``y / scale`` into one of the columns for ``y``."""
        whole = ["mul", *self.scale, *substituted(program, dict(enumerate(self.groups)))]
        return shortened(whole, self.positive)


def find_groups(rows: Rows, units: Units) -> Groups | None:
    """Return short groups and a scale near the labels, or None if the units give neither."""
    if rows.X.shape[1] > MAX_COLUMNS:
        return None
    positive = np.flatnonzero(rows.X.min(axis=0) > 0)
    dimensions = np.vstack([units.columns, units.target]) @ units.dimensions
    cancelling = _cancelling_powers(dimensions, positive)
    scales = [-powers[:-1] for powers in cancelling if powers[-1]]
    if not scales or not dimensions.any():
        return None
    X, y, _ = rows.take(np.arange(0, len(rows.y), -(-len(rows.y) // SAMPLE_ROWS)))
    logarithms = np.log(X[:, positive])

    def left_to_explain(powers: np.ndarray) -> float:
        ratio = (np.log(abs(y[y != 0])) - logarithms[y != 0] @ powers[positive]) if y.any() else 0
        return float(np.std(ratio)) * (1 + POWER_COST * _length(powers))

    def as_program(powers: np.ndarray, unit: np.ndarray | float) -> Program:
        # The number converts between units of one dimension, such as km and m.
        log_size = (powers @ units.columns - unit) @ units.log_sizes
        program: Program = [float(np.exp(log_size)) if abs(log_size) > NEGLIGIBLE else 1.0]
        for j in np.flatnonzero(powers).tolist():
            program = ["mul", *program, "power", j, float(powers[j])]
        return program

    scale = min(scales, key=left_to_explain)
    groups = [_in_whole_powers(powers[:-1], positive) for powers in cancelling if not powers[-1]]
    # Among equally short groups, those that share the scale's columns tend to cancel against it.
    groups.sort(key=lambda powers: (_length(powers), -np.count_nonzero(powers * scale)))
    chosen = [as_program(groups[i], 0) for i in _independent(groups)]
    return Groups(as_program(scale, units.target), chosen, positive.tolist())


def _cancelling_powers(dimensions: np.ndarray, positive: np.ndarray) -> list[np.ndarray]:
    """Return products of one column, or the target, with positive columns that cancel its unit."""
    rng = np.random.default_rng(0)
    found: dict[tuple[int, ...], np.ndarray] = {}
    orders = (rng.permutation(positive) for _ in range(ORDERS))
    for base in sorted({tuple(np.sort(o[_independent(dimensions[o])])) for o in orders}):
        columns = list(base)
        solved = np.round(dimensions @ np.linalg.pinv(dimensions[columns]) * 120, 6) / 120
        cancelled = abs(solved @ dimensions[columns] - dimensions).max(axis=1, initial=0) < 1e-6
        for j in np.setdiff1d(np.flatnonzero(cancelled), columns):
            powers = np.zeros(len(dimensions))
            powers[j], powers[columns] = 1, -solved[j]
            found.setdefault(tuple(np.flatnonzero(powers)), powers)
    return list(found.values())


def _independent(vectors: np.ndarray | list[np.ndarray]) -> list[int]:
    """Return the positions of the vectors that are no combination of earlier ones."""
    positions, left = [], np.array(vectors)
    while len(left) and (outside := abs(left).max(axis=1, initial=0) > 1e-6).any():
        positions.append(int(outside.argmax()))
        direction = left[positions[-1]] / np.linalg.norm(left[positions[-1]])
        left = left - np.outer(left @ direction, direction)
    return positions


def _in_whole_powers(powers: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Raise a product until its powers are whole, unless that would lose its sign."""
    exponents = (1, 2, 3) if np.isin(np.flatnonzero(powers), positive).all() else (1,)
    return next((powers * by for by in exponents if not (powers * by % 1).any()), powers)


def _length(powers: np.ndarray) -> float:
    used = abs(powers[powers != 0])
    return float((1 + FRACTION_COST * (used % 1 > 0) + POWER_COST * abs(used - 1)).sum())
