"""Made-up rows on which a formula must not run wild."""

import numpy as np

from .._machine import Y_TRUE
from ._expression import Sum, measure
from ._intervals import data_box
from ._task import Task, evaluate_formula

BETWEEN_ROWS, BEYOND_ROWS = 1024, 256
BETWEEN_SWELL, BEYOND_SWELL = 4, 100  # ranges of the labels, around their middle
STRETCH = 4  # times the width of a column's outer tenth
# A formula this short or this exact has no spare term: if it explodes, so do the data.
SHORT, NEARLY_EXACT = 10, 1e-4
MIN_MOVED = 0.04  # the share of a row's cells that go beyond the data, on a wide table


class Probes:
    """Rows between pairs of real ones, and real ones with a cell moved just beyond the data.

    Intervals rule out a pole, but neither a spike such as ``x / (x**2 + 1e-9)`` nor a term such as
    ``x**100`` that fits the last row and explodes after it.
    """

    def __init__(self, task: Task, X: np.ndarray, seed: int) -> None:
        rng, y, (n, d) = np.random.default_rng(seed), task.table.terms[Y_TRUE], X.shape
        first, second = X[rng.integers(n, size=(2, BETWEEN_ROWS))]
        between = first + rng.random((BETWEEN_ROWS, 1)) * (second - first)
        end = np.arange(d), rng.integers(2, size=(BEYOND_ROWS, d))
        near, far = data_box(X, 0)[end], data_box(X, STRETCH, max(2, n // 10))[end]
        moved = rng.random(near.shape) < max(MIN_MOVED, 1 / d)
        beyond = np.where(moved, near + rng.random(near.shape) * (far - near), first[:BEYOND_ROWS])
        self._columns, self._box = np.ascontiguousarray(np.vstack([between, beyond]).T), task.box
        swell = np.repeat([BETWEEN_SWELL, BEYOND_SWELL], [BETWEEN_ROWS, BEYOND_ROWS])
        self._exact = NEARLY_EXACT**task.power
        self._middle, self._reach = (y.max() + y.min()) / 2, swell * (np.ptp(y) + 1e-6)

    def find_calm(self, formula: Sum, loss: float) -> bool:
        """Tell whether a formula stays near the labels wherever it has a value."""
        values = evaluate_formula(formula, self._columns, self._box)
        if values is None:
            return False
        wild = abs(values - self._middle) > self._reach
        trusted = loss < self._exact or measure(formula).size <= SHORT
        return not wild[: BETWEEN_ROWS if trusted else None].any()
