"""How often intervals hold the labels of new rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from .._core.unwrapping import final_step
from .._core.validation import check_target
from ._axes import BLACK, Axes, plt, series_style

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
N_PARTS = 5


class CoverageDisplay:
    """Show the calibration of intervals: their coverage by level, and by size of the prediction.

    Parameters
    ----------
    levels : ndarray of shape (n_levels,)
        The coverages that were asked for, rising.
    covered : ndarray of shape (n_levels, n_samples)
        Whether each interval holds its row's label.
    predicted : ndarray of shape (n_samples,)
        The predictions, by which the rows are cut into fifths for the highest level.

    Attributes
    ----------
    axes_ : sequence of two Axes
        By level, and by prediction. The bars reach two standard errors each way.
    figure_ : Figure
        Their figure.
    """

    def __init__(self, levels: np.ndarray, covered: np.ndarray, predicted: np.ndarray) -> None:
        self.levels = levels
        self.covered = covered
        self.predicted = predicted

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        levels: Sequence[float] = LEVELS,
        axes: Sequence[Axes] | None = None,
    ) -> Self:
        """Check any regressor with ``predict_interval`` on rows that it has not seen."""
        model, table = final_step(estimator, "predict_interval", X)
        labels, predicted, rising = check_target(y), model.predict(table), np.sort(levels)
        check_consistent_length(labels, predicted)
        ends = np.array([model.predict_interval(table, coverage=level) for level in rising])
        covered = (ends[..., 0] <= labels) & (labels <= ends[..., 1])
        return cls(rising, covered, predicted).plot(axes)

    def plot(self, axes: Sequence[Axes] | None = None) -> Self:
        """Draw on two `axes`, or on a new figure."""
        if axes is None:
            axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")[1]
        by_level, by_size = axes
        top, n = self.levels[-1], len(self.predicted)
        by_level.plot([0, 1], [0, 1], color=BLACK, linewidth=1, label="As promised")
        _draw(by_level, self.levels, self.covered.mean(axis=1), self.levels, n)
        by_level.set(xlabel="Coverage asked for", ylabel="Share of the labels covered")
        parts = np.array_split(np.argsort(self.predicted, kind="stable"), min(N_PARTS, n))
        places = np.arange(len(parts))
        by_size.axhline(top, color=BLACK, linewidth=1, label="As promised")
        _draw(
            by_size, places, [self.covered[-1, rows].mean() for rows in parts], top, n / len(parts)
        )
        by_size.set_xticks(places, [f"{np.median(self.predicted[rows]):,.4g}" for rows in parts])
        by_size.set(xlabel="Median prediction of each fifth", ylabel=f"Covered at {top:.0%}")
        self.axes_, self.figure_ = axes, by_level.figure
        return self


def _draw(ax: Axes, places: ArrayLike, shares: ArrayLike, level: Any, n_rows: float) -> None:
    margin = 2 * np.sqrt(level * (1 - level) / n_rows)
    ax.errorbar(
        places, shares, margin, linestyle="none", capsize=3, label="Found", **series_style(0)
    )
    ax.legend()
