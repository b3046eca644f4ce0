"""The rows that a formula is fitted to, and the fitting of one formula."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..._core.jit import kernel
from ..._core.loss import Objective
from .._machine import BLOCK, STRIDE, Table, aligned, execute
from ._expression import Sum
from ._intervals import value_range
from ._levenberg import fit_constants
from ._tape import Recorder, Tape, with_constants

SMOOTHING = 0.5
SEARCH_STEPS = 12
SEARCH_TOLERANCE = 1e-3
POLISH_SMOOTHINGS = (0.3, 0.03, 3e-3, 1e-4, 1e-6)
POLISH_TOLERANCE = 1e-6
WORK_PER_CALL = 2_000_000  # steps times rows; Ctrl-C is only noticed between calls


class Task:
    """Columns in multiples of `unit`, an objective, and the box where a formula must be defined."""

    def __init__(
        self,
        X: np.ndarray,
        objective: Objective,
        box: np.ndarray,
        unit: np.ndarray,
        used: Sequence[int],
    ) -> None:
        self.table, self.box = Table.of(X, objective, used), box / unit[:, None]
        for j in used:
            self.table.columns[j] /= unit[j]
        self.n_rows = len(X)
        self.power = objective.loss.power
        # Below this loss, differences are round-off.
        self.floor = (1e-11 + 1e-15 * float(np.mean(abs(objective.y_true)))) ** self.power

    def deviance(self, loss: float) -> float:
        """Return -2 log-likelihood of a loss, up to a constant."""
        return 2 * self.n_rows / self.power * math.log(max(loss, self.floor))

    def loss_at(self, deviance: float) -> float:
        """Invert `deviance`."""
        return math.exp(min(deviance * self.power / (2 * self.n_rows), 700))

    def fit(self, formula: Sum, goal: float = np.inf) -> tuple[float, Sum, list[float]]:
        """Fit roughly, and give up if the loss will not reach `goal`.

        Returns the loss, the formula, and how far a unit change of each fitted constant moves the
        predictions, in typical residuals.
        """
        tape = Recorder(formula).tape
        loss, effects = fit_constants(
            tape, self.table, self.box, SMOOTHING, SEARCH_STEPS, SEARCH_TOLERANCE, goal, self.floor
        )
        if loss < goal:
            formula = with_constants(formula, iter(tape.constants[tape.fitted].tolist()))
        return loss, formula, effects.tolist()

    def polish(self, formula: Sum, max_steps: int) -> tuple[float, Sum]:
        """Fit to a local optimum of the exact loss, by sharpening its kink in stages."""
        tape, loss = Recorder(formula).tape, np.inf
        steps = min(max_steps, max(1, WORK_PER_CALL // self.n_rows))
        fit = partial(fit_constants, tape, self.table, self.box)
        for smoothing in POLISH_SMOOTHINGS:
            for _ in range(-(-max_steps // steps)):
                before = loss
                loss, _ = fit(smoothing, steps, POLISH_TOLERANCE, np.inf, self.floor)
                if not loss < before * (1 - POLISH_TOLERANCE):
                    break
        return loss, with_constants(formula, iter(tape.constants[tape.fitted].tolist()))


def evaluate_formula(formula: Sum, columns: np.ndarray, box: np.ndarray) -> np.ndarray | None:
    """Return a formula's values on columns in the machine's layout, or None if it has a pole."""
    tape = Recorder(formula).tape
    if np.isnan(value_range(tape.code, tape.constants, box)[0]):
        return None
    return _values(tape, columns)


@kernel
def _values(tape: Tape, columns: np.ndarray) -> np.ndarray:
    registers, out = aligned(len(tape.code), STRIDE), np.empty(columns.shape[1])
    for start in range(0, len(out), BLOCK):
        size = min(BLOCK, len(out) - start)
        execute(tape.code, tape.constants, columns, start, size, registers)
        for i in range(size):
            out[np.uint64(start + i)] = registers[len(tape.code) - 1, i]
    return out
