"""Levenberg-Marquardt steps on many sets of a form's constants at once.

The constants in which the form is linear are solved for after each step (variable projection), and
every loss is a reweighted least squares. Sets of constants are ``(sets, constants)`` arrays.
"""

from typing import NamedTuple

import numpy as np

from ..._core.loss import Objective
from ..._core.scaling import Scaling
from ..._core.validation import Rows
from ..._neighbors.neighborhoods import make_objective
from .._program import Program
from ._form import Form, linear_constants, linearize

FIRST_DAMPING = 1e-3
MAX_DAMPING = 1e4
RIDGE = 1e-13  # keeps a system solvable where the rows leave a constant open
MIN_RESIDUAL = 1e-9  # in standard deviations of the labels
NUDGE = 1e-4
# The kink of the absolute error is rounded over this many typical residuals, in stages.
SMOOTHINGS = (0.3, 0.03, 3e-3, 1e-4, 1e-6)
POLISH_STEPS = 100  # for each stage
ROUGH_STEPS = 20
POLISH_WORK = 1_000_000  # steps times rows, for each stage


class Goal(NamedTuple):
    """Rows in the caller's units, and the loss to minimize on them."""

    rows: Rows
    objective: Objective
    scaling: Scaling

    @classmethod
    def of(cls, rows: Rows, k_neighbors: int, loss: str, max_ratio: float) -> "Goal":
        """Find the neighbourhoods of rows whose weights are positive."""
        scaling = Scaling.of(rows)
        objective = make_objective(scaling.rows(rows), k_neighbors, loss, max_ratio)
        return cls(rows._replace(X=np.asfortranarray(rows.X)), objective, scaling)

    def plain(self, index: np.ndarray) -> "Goal":
        """Keep some of the rows, without the correction."""
        rows, zeros = self.rows.take(index), np.zeros(len(index))
        y_true = self.objective.y_true[index]
        objective = Objective(rows.weight, y_true, zeros, zeros + 1, zeros, 1, self.objective.loss)
        return Goal(rows._replace(X=np.asfortranarray(rows.X)), objective, self.scaling)

    @property
    def is_corrected(self) -> bool:
        """Whether any row's loss differs from the base loss."""
        return bool(self.objective.inverse_radius.any())

    def loss(self, predicted: np.ndarray) -> np.ndarray:
        """Return the standardized mean loss of each set of predictions, or infinity."""
        with np.errstate(all="ignore"):
            losses = self._row_losses((self.rows.y - predicted) / self.scaling.y_scale)
            mean = np.einsum("...i,i", losses, self.rows.weight) / len(self.rows.y)
        return np.where(np.isfinite(mean), mean, np.inf)

    def as_squares(self, predicted: np.ndarray, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
        """Return roots of weights, and labels, whose squared error has the loss' gradient."""
        y, knee = self.rows.y, self.objective.loss.knee
        if np.isinf(knee) and not self.is_corrected:
            return np.broadcast_to(np.sqrt(self.rows.weight), predicted.shape), y + 0 * predicted
        residual = (y - predicted) / self.scaling.y_scale
        typical = np.median(abs(residual), axis=-1, keepdims=True)
        size = np.copysign(np.maximum(abs(residual), smoothing * typical + MIN_RESIDUAL), residual)
        loss = self._row_losses(size)
        # Near this residual, the loss grows as this power of it.
        power = np.log(self._row_losses(size * np.exp(NUDGE)) / loss) / NUDGE
        steepness = np.maximum(abs(power), 1)
        root = np.sqrt(self.rows.weight * steepness * loss) / abs(size)
        return root, predicted + (y - predicted) * power / steepness

    def _row_losses(self, residual: np.ndarray) -> np.ndarray:
        objective = self.objective
        if self.is_corrected:
            return objective.row_losses(objective.y_true - residual)
        return objective.loss(residual)


class Descent:
    """One program on one goal."""

    def __init__(self, program: Program, n_constants: int, goal: Goal) -> None:
        self.program, self.goal, self._all = program, goal, range(n_constants)
        self.linear = linear_constants(program, n_constants)
        self.nonlinear = [k for k in self._all if k not in self.linear]

    def project(
        self, values: np.ndarray, root: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the linear constants by weighted least squares; return all, and the predictions."""
        values = values.copy()
        values[:, self.linear] = 0
        rest, basis = linearize(self.program, self.goal.rows.X, values.T[..., None], self.linear)
        solved = least_squares(basis, labels - rest, root)
        values[:, self.linear] = solved
        return values, rest + np.einsum("sk,ski->si", solved, basis)

    def descend(
        self, values: np.ndarray, n_steps: int, smoothing: float, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Improve each set until a step gains under the share `tolerance`; add the losses."""
        goal, values = self.goal, values.copy()
        loss = goal.loss(linearize(self.program, goal.rows.X, values.T[..., None])[0])
        damping, going = np.full(len(values), FIRST_DAMPING), np.flatnonzero(np.isfinite(loss))
        damped = np.isin(self._all, self.nonlinear)
        for _ in range(n_steps):
            if not len(going):
                break
            now, drag = values[going], damping[going, None]
            predicted, slopes = linearize(self.program, goal.rows.X, now.T[..., None], self._all)
            root, labels = goal.as_squares(predicted, smoothing)
            pull = (labels - predicted) / (1 + drag)
            step = least_squares(slopes, pull, root, drag * damped)
            trial, predicted = self.project(now + step, root, predicted + pull)
            trial_loss = goal.loss(predicted)
            gain = 1 - trial_loss / loss[going]
            better = gain > 0
            values[going[better]], loss[going[better]] = trial[better], trial_loss[better]
            damping[going] *= np.where(better, 0.1, 10 + FIRST_DAMPING / 1e3 / damping[going])
            going = going[(abs(gain) > tolerance) & (damping[going] < MAX_DAMPING)]
        return values, loss


def polished(form: Form, goal: Goal, *, rough: bool = False) -> Form:
    """Fit a form's constants to a local optimum of the exact loss, or `rough`ly so."""
    if not form.names:
        return form
    descent, values = Descent(form.program, len(form.names), goal), form.values[None]
    n_steps = int(
        np.clip(POLISH_WORK // len(goal.rows.y), 3, ROUGH_STEPS if rough else POLISH_STEPS)
    )
    stages = SMOOTHINGS[:2] if rough else SMOOTHINGS
    with np.errstate(all="ignore"):
        for smoothing in stages[-1:] if goal.objective.loss.smooth else stages:
            # The rounding costs about the square of its width, so no stage need go finer.
            values, _ = descent.descend(values, n_steps, smoothing, smoothing**2 / 100)
    return form._replace(values=values[0])


def least_squares(
    slopes: np.ndarray, labels: np.ndarray, root: np.ndarray, damping: np.ndarray | float = 0.0
) -> np.ndarray:
    """Solve a damped, weighted system for each set; a system that is not finite gives NaN.

    It uses QR, as the normal equations lose too much on a polynomial of years or time stamps.
    """
    n_sets, p, n = slopes.shape
    if not p:
        return np.empty((n_sets, 0))
    system = np.zeros((n_sets, p + 1, n + p))
    np.multiply(slopes, root[..., None, :], out=system[:, :p, :n])
    system[:, p, :n] = labels * root
    scale = abs(system).max(axis=-1, keepdims=True)
    scale[scale == 0] = 1
    system /= scale
    system[:, range(p), range(n, n + p)] = np.sqrt(damping) + RIDGE
    broken = ~np.isfinite(scale).all(axis=(1, 2))
    system[broken] = np.eye(p + 1, n + p)
    triangle = np.asarray(np.linalg.qr(system.mT, mode="r"))
    solved = np.linalg.solve(triangle[:, :p, :p], triangle[:, :p, p:]) * scale[:, p:] / scale[:, :p]
    solved[broken] = np.nan
    return solved[..., 0]
