"""Levenberg-Marquardt steps on a formula's constants, under the corrected loss."""

from typing import NamedTuple

import numpy as np

from ..._core.jit import kernel
from .._machine import (
    ADD_SCALED,
    BLOCK,
    EXP,
    FILL,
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
from ._intervals import Proof, is_defined
from ._tape import Tape

ATTEMPTS = 4
HALVINGS = 5


class Descent(NamedTuple):
    """How hard a fit tries."""

    smoothing: float  # the width of the rounded kink, in typical residuals
    max_steps: int
    tolerance: float  # the share of the loss that a step must gain
    hope: float  # the fit goes on while this many steps like its last one would reach the goal
    floor: float  # the loss at which it is done
    thorough: bool  # whether a failed step gets a second chance


@kernel
def mean_loss(tape: Tape, table: Table, box: np.ndarray, proof: Proof) -> float:
    """Return the loss, which is infinite for a formula that may have a pole in the box."""
    if not is_defined(tape.code, tape.constants, box, proof):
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
    proof: Proof,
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
        loss = mean_loss(tape, table, box, proof)
        if loss < np.inf:
            break
    return loss


@kernel
def _rescale_terms(tape: Tape, table: Table, box: np.ndarray, proof: Proof, width: float) -> float:
    """Fit the coefficients of the outermost sum alone, and return the loss.

    Like terms, such as two decays, leave a narrow and bent valley. This returns to its floor.
    """
    outer, step = np.zeros(len(tape.code), np.bool_), len(tape.code) - 1
    outer[step] = True
    while tape.code[step, OP] != SCALE and tape.code[step, OP] != FILL:
        step = tape.code[step, A]
        outer[step] = True
    gram, here = _normal_equations(tape, table, width), np.empty(len(tape.fitted))
    for j, step in enumerate(tape.fitted):
        here[j] = tape.constants[step]
        if not outer[step]:
            gram[j, j] = 0  # its pivot becomes infinite, and its step 0
    return _try_step(tape, table, box, proof, here, least_squares(gram, 1e-12), outer[:0])


@kernel
def fit_constants(
    tape: Tape, table: Table, box: np.ndarray, descent: Descent, proof: Proof, goal: float
) -> tuple[float, np.ndarray]:
    """Improve ``tape.constants`` in place, and give up when the loss will not reach `goal`.

    The `proof` is only for a formula that a plain bound fails from the start. Returns the loss,
    and how far a unit change of each constant moves the predictions, in typical residuals.
    """
    plain = Proof(min(proof.cells, 1), proof.cells < 0)  # not literals, which numba compiles apart
    if is_defined(tape.code, tape.constants, box, plain):
        proof = plain
    loss, damping, floor = mean_loss(tape, table, box, proof), 1e-5, descent.floor
    n_fitted = len(tape.fitted)
    effect, before = np.zeros(n_fitted), np.empty(n_fitted)
    curved = _scales_an_exponential(tape)
    for step_number in range(descent.max_steps if loss < np.inf else 0):
        width = descent.smoothing * typical_residual(table, loss + floor)
        gram = _normal_equations(tape, table, width)
        for j in range(n_fitted):
            before[j] = tape.constants[tape.fitted[j]]
            effect[j] = np.sqrt(gram[j, j] / (table.n_rows * (loss + floor)))
        gain = 0.0
        for _ in range(ATTEMPTS):
            step = least_squares(gram, damping)
            trial = _try_step(tape, table, box, proof, before, step, curved[:0])
            if not trial < loss and curved.any():
                trial = _try_step(tape, table, box, proof, before, step, curved)
            if descent.thorough and loss * (1 + descent.tolerance) < trial < np.inf:
                trial = _rescale_terms(tape, table, box, proof, width)
            if trial < loss:
                gain, loss, damping = loss - trial, trial, damping / 10
                break
            damping = max(damping * 100, 1e-7)
        if gain == 0:
            for j in range(n_fitted):
                tape.constants[tape.fitted[j]] = before[j]
        hopeless = step_number > 0 and loss - descent.hope * gain > goal
        if gain <= descent.tolerance * loss or hopeless or loss < floor / 100:
            break
    return loss, effect
