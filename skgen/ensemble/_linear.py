"""The linear members: ridge regression on the numbers, and a shrunken effect for each category.

They also summarize the categories for the other members. Every penalty is set by MacKay's
evidence rule, so a column of identifiers that says nothing gets no effect.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ._folds import Folds, Members
from ._linear_kernels import descend, summarize
from ._loss import Targets
from ._predictors import Inputs

MAX_AXES = 512
AXIS_ROWS = 20_000
FIRST_PENALTY = 10.0
MIN_PURSUIT_COLUMNS, MAX_PICKS, PURSUIT_ROWS = 16, 6, 1_000
EVIDENCE = 3.5  # the best of p useless columns has a squared t-statistic of about 2 log p


class LinearFit(NamedTuple):
    """All linear members."""

    members: Members
    # For each member, (1 + q, n) as `summaries` gives for new rows: no row's label is in its own.
    summaries: list[np.ndarray]


class LinearMembers:
    """Fits on the numbers' principal axes, along which one coordinate at a time converges fast."""

    def __init__(self, inputs: Inputs, n_levels: np.ndarray, folds: Folds) -> None:
        self._folds, self._numbers = folds, inputs.numbers
        self._axes = _principal_axes(inputs.numbers[:: -(-len(inputs.numbers) // AXIS_ROWS)])
        self._columns = np.ascontiguousarray(self._axes @ inputs.numbers.T, np.float32)
        self._levels = np.ascontiguousarray(inputs.levels.T)
        self._bounds = np.cumsum([0, *n_levels])

    def fit(self, targets: Targets, n_sweeps: int) -> LinearFit:
        """Fit every member anew."""
        results = self._folds.each(lambda member: self._fit_one(member, targets, n_sweeps))
        states, held_out, summaries = zip(*results, strict=True)
        state = {name: np.stack([own[name] for own in states]) for name in states[0]}
        return LinearFit(Members(state, *self._folds.join(held_out)), list(summaries))

    def _fit_one(
        self, member: int, targets: Targets, n_sweeps: int
    ) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        folds, n, levels, bounds = self._folds, len(targets.y), self._levels, self._bounds
        left_out, sample = folds.left_out[member], folds.kept[member][:PURSUIT_ROWS]
        picks, mixes = _evident_columns(self._numbers[sample], targets.take(sample))
        chosen = np.ascontiguousarray(mixes @ self._numbers[:, picks].T, np.float32)
        own = targets._replace(weight=targets.weight.copy())
        own.weight[left_out] = 0
        terms, effects = np.zeros(1 + len(picks) + len(self._axes)), np.zeros(bounds[-1])
        rows, penalties = np.zeros((4, n), np.float32), np.full(len(bounds), FIRST_PENALTY)
        descend(
            chosen, self._columns, levels, bounds, own, n_sweeps, terms, effects, penalties, rows
        )
        means, summary = np.zeros(bounds[-1]), np.zeros((1 + len(levels), n), np.float32)
        summarize(
            levels, bounds, folds.fold, folds.n_folds, effects, penalties, rows, means, summary
        )
        coefficients = terms[1 + len(picks) :] @ self._axes
        coefficients[picks] += terms[1 : 1 + len(picks)] @ mixes
        state = {
            "coefficients": coefficients,
            "intercept": terms[0],
            "effects": effects,
            "means": means,
        }
        return state, rows[0, left_out], summary


def _evident_columns(numbers: np.ndarray, targets: Targets) -> tuple[list[int], np.ndarray]:
    """Pick the few columns of a wide table that explain more than chance would, one by one.

    Ridge alone would spread their effect over all the others. Returns their positions, and the
    matrix that mixes them into uncorrelated columns.
    """
    n, p = numbers.shape
    if p < MIN_PURSUIT_COLUMNS:
        return [], np.zeros((0, 0))
    y, weight = targets.y, targets.weight * np.minimum(targets.knee, 1)
    root = np.sqrt(weight / (weight.mean() + 1e-30))
    residual = root * (np.clip(y, -5, 5) - np.mean(root**2 * np.clip(y, -5, 5)))
    columns = (root[:, None] * numbers).astype(np.float32)
    room = whole = np.einsum("ij,ij->j", columns, columns) + 1e-9
    picks, basis = list[int](), np.zeros((0, n), np.float32)
    while len(picks) < min(MAX_PICKS, n // 10):
        explained = (residual @ columns) ** 2 / np.maximum(room, 0.02 * whole)
        best = int(explained.argmax())
        if not explained[best] * n > EVIDENCE * np.log(p) * (residual @ residual) or best in picks:
            break
        axis = columns[:, best] - basis @ columns[:, best] @ basis
        axis /= np.linalg.norm(axis)
        picks, basis = [*picks, best], np.vstack([basis, axis])
        residual, room = residual - axis * (axis @ residual), room - (axis @ columns) ** 2
    return picks, np.sqrt(n) * np.linalg.pinv((basis @ columns[:, picks]).T.astype(np.float64))


def _principal_axes(numbers: np.ndarray) -> np.ndarray:
    """Return, as rows, the directions along which the rows vary."""
    if not numbers.any():
        return np.zeros((0, numbers.shape[1]))
    if min(numbers.shape) > MAX_AXES:
        _, sizes, axes = randomized_svd(numbers, MAX_AXES, n_iter=1, random_state=0)
    else:
        _, sizes, axes = np.linalg.svd(numbers, full_matrices=False)
    return axes[sizes > 1e-6 * sizes[0]]
