"""Interval arithmetic, to keep poles out of the data's range."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.jit import kernel, lean_kernel
from .._machine import (
    ADD_SCALED,
    ASIN,
    ATAN,
    COS,
    CUBE,
    EXP,
    FILL,
    LN,
    LOAD,
    MUL,
    OP,
    RECIPROCAL,
    SCALE,
    SHIFT,
    SIN,
    SQRT,
    SQUARE,
    A,
    B,
)

HUGE = 1e150
MAX_SWING = 400  # radians; a faster wave is only a source of random numbers
MAX_CUTS = 16  # that make one cell of a box
TAIL, REACH = 2, 4  # standard deviations: where a thin tail starts, and how far new rows go


class Proof(NamedTuple):
    """How far `is_defined` goes for a formula."""

    cells: int = 1  # into which the box may be cut
    clips_roots: bool = False  # whether a square root may be taken to have no negative argument


def data_box(X: np.ndarray, stretch: float = 1.0, rank: int = 2) -> np.ndarray:
    """Return each column's range ``(d, 2)``, widened by how sparse the rows are at its ends.

    Each end moves by `stretch` times its distance from the `rank`-th row, but stays on its side
    of 0.
    """
    rank = min(rank, len(X) - 1)
    edges = np.partition(X, [0, rank, -1 - rank, -1], axis=0)
    low, high = edges[0], edges[-1]
    lower, higher = low - stretch * (edges[rank] - low), high + stretch * (high - edges[-1 - rank])
    lower = np.where(low >= 0, np.maximum(lower, low / 2), lower)
    return np.column_stack([lower, np.where(high <= 0, np.minimum(higher, high / 2), higher)])


def may_reach_zero(column: np.ndarray) -> bool:
    """Tell whether a positive column is so by chance: it holds small counts, or a bell's tail."""
    if column.min() <= 0:
        return False
    values = column / column.max()
    mean, deviation = values.mean(), values.std()
    are_counts = (column % 1 == 0).all() and len(np.unique(column)) < len(column) / 2
    tail = 1 - mean if are_counts else mean - values.min()
    return bool(mean < REACH * deviation and tail > TAIL * deviation)


@lean_kernel
def _sine(low: float, high: float) -> tuple[float, float]:
    if high - low > MAX_SWING:
        return np.nan, np.nan
    ends = math.sin(low), math.sin(high)
    first, last = low / math.tau, high / math.tau
    has_trough = np.floor(last + 0.25) >= np.ceil(first + 0.25)
    has_crest = np.floor(last - 0.25) >= np.ceil(first - 0.25)
    return -1.0 if has_trough else min(ends), 1.0 if has_crest else max(ends)


@lean_kernel
def _bound(
    code: np.ndarray, constants: np.ndarray, box: np.ndarray, proof: Proof, bounds: np.ndarray
) -> int:
    """Bound each register on a box; return the first that may be undefined there, or else -1."""
    for step in range(len(code)):
        op, c = code[step, OP], constants[step]
        source = box if op == LOAD else bounds
        low, high = source[code[step, A], 0], source[code[step, A], 1]
        b_low, b_high = bounds[code[step, B], 0], bounds[code[step, B], 1]
        if op == FILL:
            low = high = c
        elif op == SHIFT:
            low, high = low + c, high + c
        elif op == SCALE:
            low, high = min(c * low, c * high), max(c * low, c * high)
        elif op == ADD_SCALED:
            low, high = low + min(c * b_low, c * b_high), high + max(c * b_low, c * b_high)
        elif op == MUL:
            corners = low * b_low, low * b_high, high * b_low, high * b_high
            low, high = min(corners), max(corners)
        elif op == RECIPROCAL:
            low, high = (1 / high, 1 / low) if low > 0 or high < 0 else (np.nan, np.nan)
        elif op == SQUARE:
            low, high = max(low, -high, 0.0) ** 2, max(-low, high) ** 2
        elif op == CUBE:
            low, high = low**3, high**3
        elif op == SQRT:
            low, high = np.sqrt(max(low, 0.0) if proof.clips_roots else low), np.sqrt(high)
        elif op == LN:
            low, high = np.log(low), np.log(high)
        elif op == EXP:
            low, high = np.exp(low), np.exp(high)
        elif op == SIN:
            low, high = _sine(low, high)
        elif op == COS:
            low, high = _sine(low + math.pi / 2, high + math.pi / 2)
        elif op == ASIN:  # it has no pole, and a finished formula keeps it within its domain
            low, high = np.arcsin(max(low, -1.0)), np.arcsin(min(high, 1.0))
        elif op == ATAN:
            low, high = np.arctan(low), np.arctan(high)
        elif op != LOAD:
            low, high = np.tanh(low), np.tanh(high)
        if not -HUGE < low <= high < HUGE:
            return step
        bounds[step, 0], bounds[step, 1] = low, high
    return -1


@lean_kernel
def _column_to_cut(code: np.ndarray, failed: int, cell: np.ndarray, box: np.ndarray) -> int:
    """Return the widest column that an instruction depends on twice, or -1 if there is none."""
    if code[failed, OP] == SIN or code[failed, OP] == COS:  # too fast a wave stays so
        return -1
    first, widest, width = failed, -1, 0.0
    while code[first, OP] != LOAD and code[first, OP] != FILL:
        first = code[first, A]
    for step in range(first, failed):
        j = code[step, A]
        for later in range(step + 1, failed if code[step, OP] == LOAD else 0):
            if code[later, OP] == LOAD and code[later, A] == j:
                share = (cell[j, 1] - cell[j, 0]) / (box[j, 1] - box[j, 0])
                if share > width:
                    widest, width = j, share
    return widest


@kernel
def is_defined(code: np.ndarray, constants: np.ndarray, box: np.ndarray, proof: Proof) -> bool:
    """Prove that a tape has no pole in a box, by bounding it on the box or on cells of it.

    Bounds are too wide where a column is read twice, as in ``x**2 - x + 1``. Halving the box along
    that column narrows them.
    """
    bounds, depth = np.zeros((len(code), 2)), 0
    failed = _bound(code, constants, box, proof, bounds)
    if failed < 0 or proof.cells == 1:
        return failed < 0
    # For each cut on the way to `cell`: its column, the range before it, and the half we are in.
    cell, cut, before = box.copy(), np.empty(MAX_CUTS, np.int64), np.empty((MAX_CUTS, 2))
    upper = np.zeros(MAX_CUTS, np.bool_)
    for _ in range(proof.cells):
        if failed >= 0:
            j = _column_to_cut(code, failed, cell, box)
            if j < 0 or depth == MAX_CUTS:
                return False
            cut[depth], upper[depth] = j, False
            before[depth, 0], before[depth, 1] = cell[j, 0], cell[j, 1]
            cell[j, 1] = (cell[j, 0] + cell[j, 1]) / 2
            depth += 1
        else:
            while depth and upper[depth - 1]:
                depth -= 1
                cell[cut[depth], 0] = before[depth, 0]
            if not depth:
                return True
            j, upper[depth - 1] = cut[depth - 1], True
            cell[j, 0], cell[j, 1] = cell[j, 1], before[depth - 1, 1]
        failed = _bound(code, constants, cell, proof, bounds)
    return False
