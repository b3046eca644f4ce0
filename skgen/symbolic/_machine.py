"""The compiled evaluator: a register machine in which each register holds a block of rows.

``code`` is int32 ``(n_instructions, 4)`` with the fields OP, OUT, A and B, and ``constants`` has
one float64 an instruction. OUT differs from A and B, or the loops would not vectorize.
``registers`` is ``(n_registers, STRIDE)``. ``columns`` is ``(n_columns, n_padded_rows)``.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._core import vector_math as vector
from .._core.jit import inlined, kernel, lean_kernel, summing_kernel
from .._core.loss import BaseLoss, Objective, row_loss
from ._operators import PROTECTED_BELOW

OP, OUT, A, B = range(4)
# The first fourteen are in the order of GPLEARN_OPERATORS.
ADD, SUB, MUL, DIV, SQRT, LOG, ABS, NEG, INV, MAX, MIN, SIN, COS, TAN = range(14)
LOAD, RECIPROCAL, SQUARE, CUBE, LN, EXP, TANH, ASIN, ATAN = range(14, 23)
FILL, SHIFT, SCALE, ADD_SCALED = range(23, 27)  # c, A + c, c * A and A + c * B

BLOCK = 256
STRIDE = BLOCK + 8  # keeps the registers apart in the cache's sets
ROW_MULTIPLE = 32  # of an unrolled vector loop, which then needs no scalar tail


@kernel
def aligned(n_rows: int, n_columns: int) -> np.ndarray:
    """Allocate a matrix that starts on a cache line, so that no vector load spans two."""
    memory = np.empty(n_rows * n_columns + 8)
    skip = np.int64(-memory.ctypes.data % 64) // 8
    return memory[skip : skip + n_rows * n_columns].reshape(n_rows, n_columns)


def _padded(columns: Sequence[np.ndarray], used: Iterable[int]) -> np.ndarray:
    """Copy the used columns into the machine's layout, repeating the last row as padding."""
    n = len(columns[0])
    result = aligned(len(columns), -(-n // ROW_MULTIPLE) * ROW_MULTIPLE)
    for j in used:
        result[j, :n], result[j, n:] = columns[j], columns[j][-1]
    return result


class Table(NamedTuple):
    """Rows and their objective in the machine's layout; the padding has weight 0."""

    columns: np.ndarray
    terms: np.ndarray  # the five arrays of an Objective, in its order
    max_ratio: float
    loss: BaseLoss
    n_rows: int

    @classmethod
    def of(cls, X: Any, objective: Objective, used: Iterable[int] | None = None) -> Self:
        """Lay out the rows of `X`. Columns that are not `used` stay unset, and take no memory."""
        terms = _padded(objective.terms, range(len(objective.terms)))
        terms[WEIGHT, len(X) :] = 0
        columns = _padded(X.T, range(X.shape[1]) if used is None else used)
        return cls(columns, terms, objective.max_ratio, objective.loss, len(X))


WEIGHT, Y_TRUE, CENTROID, OFFSET, INVERSE_RADIUS = range(5)


@inlined
def loss_at(table: Table, row: np.uint64, y_pred: float) -> float:
    """Return one row's corrected loss, without its weight."""
    terms = table.terms
    return row_loss(
        np,
        y_pred,
        terms[Y_TRUE, row],
        terms[CENTROID, row],
        terms[OFFSET, row],
        terms[INVERSE_RADIUS, row],
        table.max_ratio,
        table.loss.knee,
        table.loss.curvature,
    )


@summing_kernel
def block_loss(
    table: Table, start: int, size: int, y_pred: np.ndarray, weight: np.ndarray
) -> float:
    """Return the weighted sum of the loss over one block; both arrays start at that block."""
    total = 0.0
    for i in range(size):
        total += weight[i] * loss_at(table, np.uint64(start + i), y_pred[i])
    return total


@lean_kernel
def execute(
    code: np.ndarray,
    constants: np.ndarray,
    columns: np.ndarray,
    start: int,
    size: int,
    registers: np.ndarray,
) -> None:
    """Run the instructions on the `size` rows from `start` on."""
    for step in range(len(code)):
        op, c = code[step, OP], constants[step]
        out = registers[code[step, OUT]]
        a = columns[code[step, A], start:] if op == LOAD else registers[code[step, A]]
        b = registers[code[step, B]]
        if op == ADD:
            for i in range(size):
                out[i] = a[i] + b[i]
        elif op == SUB:
            for i in range(size):
                out[i] = a[i] - b[i]
        elif op == MUL:
            for i in range(size):
                out[i] = a[i] * b[i]
        elif op == DIV:
            for i in range(size):
                value = a[i] / b[i]
                out[i] = value if abs(b[i]) > PROTECTED_BELOW else 1.0
        elif op == LOAD:
            for i in range(size):
                out[i] = a[i]
        elif op == FILL:
            for i in range(size):
                out[i] = c
        elif op == SHIFT:
            for i in range(size):
                out[i] = a[i] + c
        elif op == SCALE:
            for i in range(size):
                out[i] = c * a[i]
        elif op == ADD_SCALED:
            for i in range(size):
                out[i] = a[i] + c * b[i]
        elif op == MAX:
            for i in range(size):
                out[i] = np.maximum(a[i], b[i])
        elif op == MIN:
            for i in range(size):
                out[i] = np.minimum(a[i], b[i])
        elif SIN <= op <= TAN:
            _trigonometric(op, a, out, size)
        else:
            _unary(op, a, out, size)


@lean_kernel
def _unary(op: int, a: np.ndarray, out: np.ndarray, size: int) -> None:
    if op == SQRT:
        for i in range(size):
            out[i] = np.sqrt(abs(a[i]))
    elif op == LOG:
        for i in range(size):
            out[i] = vector.log(abs(a[i]) if abs(a[i]) > PROTECTED_BELOW else 1.0)
    elif op == ABS:
        for i in range(size):
            out[i] = abs(a[i])
    elif op == NEG:
        for i in range(size):
            out[i] = -a[i]
    elif op == INV:
        for i in range(size):
            out[i] = 1 / a[i] if abs(a[i]) > PROTECTED_BELOW else 0.0
    elif op == RECIPROCAL:
        for i in range(size):
            out[i] = 1 / a[i]
    elif op == SQUARE:
        for i in range(size):
            out[i] = a[i] * a[i]
    elif op == CUBE:
        for i in range(size):
            out[i] = a[i] * a[i] * a[i]
    elif op == LN:
        for i in range(size):
            out[i] = vector.log(a[i])
    elif op == EXP:
        for i in range(size):
            out[i] = vector.exp(a[i])
    elif op == ASIN:
        for i in range(size):
            out[i] = vector.asin(a[i])
    elif op == ATAN:
        for i in range(size):
            out[i] = vector.atan(a[i])
    else:
        for i in range(size):
            out[i] = vector.tanh(a[i])


@lean_kernel
def _trigonometric(op: int, a: np.ndarray, out: np.ndarray, size: int) -> None:
    if op == SIN:
        for i in range(size):
            out[i] = vector.sin(a[i])
    elif op == COS:
        for i in range(size):
            out[i] = vector.cos(a[i])
    else:
        for i in range(size):
            out[i] = vector.sin(a[i]) / vector.cos(a[i])
    n_huge = 0
    for i in range(size):
        n_huge += abs(a[i]) > vector.MAX_ANGLE
    for i in range(size if n_huge else 0):
        if abs(a[i]) > vector.MAX_ANGLE:
            out[i] = np.sin(a[i]) if op == SIN else np.cos(a[i]) if op == COS else np.tan(a[i])
