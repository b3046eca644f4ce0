"""The rows that a formula is fitted to, and the fitting of one formula."""

import math
from collections.abc import Sequence

import numpy as np

from ..._core.loss import Objective
from .._machine import Table
from ._expression import Sum
from ._intervals import Proof, is_defined
from ._levenberg import Descent, fit_constants
from ._tape import Tape, record, run_tape, with_fitted
from ._tuning import Tuning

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
        tuning: Tuning,
    ) -> None:
        self.table, self.box = Table.of(X, objective, used), box / unit[:, None]
        for j in used:
            self.table.columns[j] /= unit[j]
        self.objective, self.tuning = objective, tuning
        self.n_rows, self.power = len(X), objective.loss.power
        self.round_off = 1e-11 + 1e-15 * float(np.mean(abs(objective.y_true)))
        self.floor = self.round_off**self.power  # below this loss, differences mean nothing
        self.middle = float(
            np.quantile(objective.y_true, 0.5, weights=objective.weight, method="inverted_cdf")
        )
        self.spread = max(objective.mean_loss(np.full(len(X), self.middle)), self.floor)
        thorough = self.n_rows <= tuning.few_rows
        effort = tuning.few_rows_effort if thorough else 1
        self._descent = Descent(
            tuning.smoothing,
            effort * tuning.steps,
            tuning.tolerance,
            effort * tuning.hope,
            self.floor,
            thorough,
        )

    def deviance(self, loss: float, n_constants: int) -> float:
        """Return -2 log-likelihood of a loss, against that of the labels' own spread.

        Each constant can put the curve through one row, so only the other rows are evidence.
        """
        free = max(1, self.n_rows - n_constants)
        noise = max(loss, self.floor) * self.n_rows / free
        return 2 * free / self.power * math.log(noise / self.spread)

    def loss_at(self, deviance: float, n_constants: int) -> float:
        """Invert `deviance`."""
        free = max(1, self.n_rows - n_constants)
        noise = self.spread * math.exp(min(deviance * self.power / (2 * free), 600))
        return noise * free / self.n_rows

    def relative_residual(self, loss: float) -> float:
        """Return the residual that gives a loss, over the labels' spread."""
        return (loss / self.spread) ** (1 / self.power)

    def fit(
        self, tape: Tape, goal: float = np.inf, clips_roots: bool = False
    ) -> tuple[float, np.ndarray]:
        """Fit a tape's constants roughly, and give up if the loss will not reach `goal`.

        Returns the loss, and how far a unit change of each fitted constant moves the predictions,
        in typical residuals.
        """
        cells = self.tuning.cells if len(tape.code) <= self.tuning.cells_up_to else 1
        return fit_constants(
            tape, self.table, self.box, self._descent, Proof(cells, clips_roots), goal
        )

    def polish(self, formula: Sum) -> tuple[float, Sum]:
        """Fit to a local optimum of the exact loss, by sharpening its kink in stages."""
        tape, loss, tuning = record(formula), np.inf, self.tuning
        max_steps = int(np.clip(tuning.polish_work // self.n_rows, 2, tuning.polish_steps))
        steps = min(max_steps, max(1, WORK_PER_CALL // self.n_rows))
        proof = Proof(tuning.cells, clips_roots=True)
        for smoothing in tuning.polish_smoothings:
            descent = self._descent._replace(
                smoothing=smoothing, max_steps=steps, tolerance=tuning.polish_tolerance
            )
            for _ in range(-(-max_steps // steps)):
                before = loss
                loss, _ = fit_constants(tape, self.table, self.box, descent, proof, np.inf)
                if not loss < before * (1 - tuning.polish_tolerance):
                    break
        return loss, with_fitted(formula, tape)

    def values(self, formula: Sum) -> np.ndarray | None:
        """Return a formula's values on the rows and their padding, unless it may have a pole."""
        tape = record(formula)
        defined = is_defined(tape.code, tape.constants, self.box, Proof())
        return run_tape(tape, self.table.columns) if defined else None

    def residuals(self, formula: Sum) -> np.ndarray:
        """Return what a fitted formula leaves of the labels."""
        values = run_tape(record(formula), self.table.columns)
        return self.objective.y_true - values[: self.n_rows]
