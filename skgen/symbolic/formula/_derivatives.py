"""The loss around a formula as a weighted least-squares problem, one block of rows at a time."""

import numpy as np

from ..._core import vector_math as vector
from ..._core.jit import lean_kernel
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
    WEIGHT,
    Y_TRUE,
    A,
    B,
    Table,
    execute,
    loss_at,
)
from ._tape import Tape


@lean_kernel
def linearize(
    tape: Tape,
    table: Table,
    start: int,
    size: int,
    width: float,
    registers: np.ndarray,
    adjoints: np.ndarray,
    system: np.ndarray,
) -> None:
    """Fill `system` with one row for each fitted constant, and a last row for the target.

    `adjoints` gets the formula's derivative by each register, weighted like `system`.
    """
    execute(tape.code, tape.constants, table.columns, start, size, registers)
    last, n_fitted = len(tape.code) - 1, len(tape.fitted)
    _reweigh(table, start, size, width, registers[last], adjoints[last], system[n_fitted])
    _backpropagate(tape, size, registers, adjoints)
    for row in range(n_fitted):
        step = tape.fitted[row]
        op, adjoint, out = tape.code[step, OP], adjoints[step], system[row]
        operand = registers[tape.code[step, B if op == ADD_SCALED else A]]
        if op in (FILL, SHIFT):
            for i in range(size):
                out[i] = adjoint[i]
        else:
            for i in range(size):
                out[i] = adjoint[i] * operand[i]


@lean_kernel
def _reweigh(
    table: Table,
    start: int,
    size: int,
    width: float,
    y_pred: np.ndarray,
    root_weight: np.ndarray,
    target: np.ndarray,
) -> None:
    """Match each row's loss by a parabola, as iteratively reweighted least squares does.

    The slope is a difference across `width`, which also rounds the kink of the absolute error.
    """
    share = 1.0 if table.loss.smooth else 0.5
    for i in range(size):
        row = np.uint64(start + i)
        above, below = (
            loss_at(table, row, y_pred[i] + width),
            loss_at(table, row, y_pred[i] - width),
        )
        residual, weight = table.terms[Y_TRUE, row] - y_pred[i], table.terms[WEIGHT, row]
        curvature = share * (above + below) / (residual * residual + width * width) + 1e-300
        root = np.sqrt(weight * curvature)
        root_weight[i], target[i] = root, root * (below - above) / (2 * width * curvature)


@lean_kernel
def _backpropagate(tape: Tape, size: int, registers: np.ndarray, adjoints: np.ndarray) -> None:
    for step in range(len(tape.code) - 1, -1, -1):
        op, c = tape.code[step, OP], tape.constants[step]
        if op in (LOAD, FILL):
            continue
        value, adjoint = registers[step], adjoints[step]
        a, to_a = registers[tape.code[step, A]], adjoints[tape.code[step, A]]
        b, to_b = registers[tape.code[step, B]], adjoints[tape.code[step, B]]
        if op == ADD_SCALED:
            for i in range(size):
                to_a[i], to_b[i] = adjoint[i], c * adjoint[i]
        elif op == MUL:
            for i in range(size):
                to_a[i], to_b[i] = adjoint[i] * b[i], adjoint[i] * a[i]
        elif op in (SCALE, SHIFT):
            slope = c if op == SCALE else 1.0
            for i in range(size):
                to_a[i] = adjoint[i] * slope
        elif op == RECIPROCAL:
            for i in range(size):
                to_a[i] = -adjoint[i] * value[i] * value[i]
        elif op == SQUARE:
            for i in range(size):
                to_a[i] = 2 * adjoint[i] * a[i]
        elif op == CUBE:
            for i in range(size):
                to_a[i] = 3 * adjoint[i] * a[i] * a[i]
        elif op == SQRT:
            for i in range(size):
                to_a[i] = 0.5 * adjoint[i] * value[i] / (a[i] if a[i] else np.inf)
        elif op == LN:
            for i in range(size):
                to_a[i] = adjoint[i] / a[i]
        elif op == EXP:
            for i in range(size):
                to_a[i] = adjoint[i] * value[i]
        elif op == SIN:
            for i in range(size):
                to_a[i] = adjoint[i] * vector.cos(a[i])
        elif op == COS:
            for i in range(size):
                to_a[i] = -adjoint[i] * vector.sin(a[i])
        elif op == ASIN:
            for i in range(size):
                to_a[i] = adjoint[i] / np.sqrt(max(1 - a[i] * a[i], 1e-16))
        elif op == ATAN:
            for i in range(size):
                to_a[i] = adjoint[i] / (1 + a[i] * a[i])
        else:
            for i in range(size):
                to_a[i] = adjoint[i] * (1 - value[i] * value[i])
