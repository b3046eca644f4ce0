"""Made-up rows on which a formula must not run wild."""

import numpy as np

from ._intervals import data_box
from ._tape import Tape, run_tape
from ._task import Task


class Probes:
    """Rows between pairs of real ones, and real ones with a cell moved just beyond the data.

    Intervals rule out a pole, but neither a spike such as ``x / (x**2 + 1e-9)`` nor a term such as
    ``x**100`` that fits the last row and explodes after it.
    """

    def __init__(self, task: Task, X: np.ndarray, seed: int) -> None:
        rng, y, (n, d) = np.random.default_rng(seed), task.objective.y_true, X.shape
        self._tuning = tuning = task.tuning
        counts = n_between, n_beyond = tuning.between_rows, tuning.beyond_rows
        first, second = X[rng.integers(n, size=(2, n_between))]
        between = first + rng.random((n_between, 1)) * (second - first)
        end = np.arange(d), rng.integers(2, size=(n_beyond, d))
        stretched, stepped = data_box(X, tuning.beyond_stretch, max(2, n // 10)), _one_level_on(X)
        outer = np.where(
            [True, False], np.minimum(stretched, stepped), np.maximum(stretched, stepped)
        )
        near, far = data_box(X, 0)[end], outer[end]
        moved = rng.random(near.shape) < max(tuning.min_moved, 1 / d)
        beyond = np.where(moved, near + rng.random(near.shape) * (far - near), first[:n_beyond])
        self._columns = np.ascontiguousarray(np.vstack([between, beyond]).T)
        swell = np.repeat([tuning.between_swell, tuning.beyond_swell], counts)
        self._exact = tuning.nearly_exact**task.power
        self._middle, self._reach = (y.max() + y.min()) / 2, swell * (np.ptp(y) + 1e-6)

    def find_calm(self, tape: Tape, size: int, loss: float) -> bool:
        """Tell whether a formula stays near the labels wherever it has a value."""
        wild = abs(run_tape(tape, self._columns) - self._middle) > self._reach
        trusted = loss < self._exact or size <= self._tuning.short
        return not wild[: self._tuning.between_rows if trusted else None].any()


def _one_level_on(X: np.ndarray) -> np.ndarray:
    """Widen each column's range by a step of its levels, as to the next year, unless it has two."""
    levels = (np.unique(column)[:, None] for column in X.T)
    return np.vstack([data_box(values, float(len(values) > 2), 1) for values in levels])
