"""Levenberg-Marquardt steps on a formula's constants, under the corrected loss."""

import numpy as np

from ..._core.jit import kernel
from .._machine import (
    ADD_SCALED,
    BLOCK,
    EXP,
    MUL,
    OP,
    SCALE,
    STRIDE,
    WEIGHT,
    A,
    B,
    Table,
    aligned,
    block_loss,
    execute,
)
from ._algebra import add_products, least_squares
from ._derivatives import linearize
from ._intervals import value_range
from ._tape import Tape

ATTEMPTS = 4
HALVINGS = 5
HOPE = 4  # a fit goes on while this many steps like its last one would reach the goal


@kernel
def mean_loss(tape: Tape, table: Table, box: np.ndarray) -> float:
    """Return the loss, which is infinite for a formula that may have a pole in the box."""
    if np.isnan(value_range(tape.code, tape.constants, box)[0]):
        return np.inf
    registers = aligned(len(tape.code), STRIDE)
    total, n = 0.0, table.columns.shape[1]
    for start in range(0, n, BLOCK):
        size = min(BLOCK, n - start)
        execute(tape.code, tape.constants, table.columns, start, size, registers)
        total += block_loss(table, start, size, registers[-1], table.terms[WEIGHT, start:])
    return total / table.n_rows if total < np.inf else np.inf


@kernel
def typical_residual(table: Table, loss: float) -> float:
    """Return the size of residual that gives this loss."""
    return np.sqrt(loss) if table.loss.smooth else loss


@kernel
def _normal_equations(tape: Tape, table: Table, width: float) -> np.ndarray:
    n_fitted, n = len(tape.fitted), table.columns.shape[1]
    registers, adjoints = aligned(len(tape.code), STRIDE), aligned(len(tape.code), STRIDE)
    system, gram = aligned(n_fitted + 1, STRIDE), np.zeros((n_fitted + 1, n_fitted + 1))
    for start in range(0, n, BLOCK):
        size = min(BLOCK, n - start)
        linearize(tape, table, start, size, width, registers, adjoints, system)
        add_products(system, system, size, gram, n > 0)
    return gram


@kernel
def _scales_an_exponential(tape: Tape) -> np.ndarray:
    """Mark each fitted ``c`` of a ``c * exp(...)``, which must grow as the exponent falls."""
    code, exponential = tape.code, np.zeros(len(tape.code), np.bool_)
    for step in range(len(code)):
        inherited = code[step, OP] == MUL and (
            exponential[code[step, A]] or exponential[code[step, B]]
        )
        exponential[step] = code[step, OP] == EXP or inherited
    marks = np.zeros(len(tape.fitted), np.bool_)
    for j, step in enumerate(tape.fitted):
        op = code[step, OP]
        marks[j] = op in (SCALE, ADD_SCALED) and exponential[code[step, A if op == SCALE else B]]
    return marks


@kernel
def _try_step(
    tape: Tape,
    table: Table,
    box: np.ndarray,
    start: np.ndarray,
    step: np.ndarray,
    curved: np.ndarray,
) -> float:
    """Move the constants, the `curved` ones by a factor, and return the loss there."""
    for halvings in range(HALVINGS):  # back away from a pole, which is cheap to detect
        for j in range(len(start)):
            move = step[j] * 0.5**halvings
            by_factor = j < len(curved) and curved[j] and start[j] != 0
            new = start[j] * np.exp(move / start[j]) if by_factor else start[j] + move
            tape.constants[tape.fitted[j]] = new
        loss = mean_loss(tape, table, box)
        if loss < np.inf:
            break
    return loss


@kernel
def fit_constants(
    tape: Tape,
    table: Table,
    box: np.ndarray,
    smoothing: float,
    max_steps: int,
    tolerance: float,
    goal: float,
    floor: float,
) -> tuple[float, np.ndarray]:
    """Improve ``tape.constants`` in place, until a step gains less than the share `tolerance`.

    `smoothing` is the width of the rounded kink, in typical residuals. The fit is given up when
    it will not reach the loss `goal`, and is done at the loss `floor`. Returns the loss, and how
    far a unit change of each constant moves the predictions, in typical residuals.
    """
    loss, damping = mean_loss(tape, table, box), 1e-5
    n_fitted = len(tape.fitted)
    effect, before = np.zeros(n_fitted), np.empty(n_fitted)
    curved = _scales_an_exponential(tape)
    for step_number in range(max_steps if loss < np.inf else 0):
        gram = _normal_equations(tape, table, smoothing * typical_residual(table, loss + floor))
        for j in range(n_fitted):
            before[j] = tape.constants[tape.fitted[j]]
            effect[j] = np.sqrt(gram[j, j] / (table.n_rows * (loss + floor)))
        gain = 0.0
        for _ in range(ATTEMPTS):
            step = least_squares(gram, damping)
            trial = _try_step(tape, table, box, before, step, curved[:0])
            if not trial < loss and curved.any():
                trial = _try_step(tape, table, box, before, step, curved)
            if trial < loss:
                gain, loss, damping = loss - trial, trial, damping / 10
                break
            damping = max(damping * 100, 1e-7)
        if gain == 0:
            for j in range(n_fitted):
                tape.constants[tape.fitted[j]] = before[j]
        hopeless = step_number > 0 and loss - HOPE * gain > goal
        if gain <= tolerance * loss or hopeless or loss < floor / 100:
            break
    return loss, effect
