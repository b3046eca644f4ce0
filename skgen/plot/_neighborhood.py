"""A row's neighbours, centroid and ball, with its loss beside them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import Neighborhood, describe_neighborhood
from .._core.unwrapping import final_step
from .._core.validation import check_rows
from .._neighbors.neighborhoods import neighborhood_of
from ._axes import BLACK, BLUE, GREY, ORANGE, Axes, plt

MAX_OTHER_ROWS = 2000
BALL: dict[str, Any] = {"color": ORANGE, "alpha": 0.25, "linewidth": 0}


class NeighborhoodDisplay:
    """Show how the corrected loss treats one training row, as the thesis' figure 5.2 does.

    With several features, the horizontal axis runs from the centroid to the row. The row, the
    centroid, the ball and all predictions are then true to scale; other rows are projected.

    Parameters
    ----------
    neighborhood : Neighborhood
        From :func:`skgen.describe_neighborhood`.
    row : int
        The position of the row that it describes.

    Attributes
    ----------
    ax_ : pair of Axes
        The neighbourhood, and the loss.
    figure_ : Figure
        Their figure.
    """

    def __init__(self, neighborhood: Neighborhood, row: int) -> None:
        self.neighborhood = neighborhood
        self.row = row

    @classmethod
    def from_data(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        row: int,
        *,
        ax: Sequence[Axes] | None = None,
        **params: Any,
    ) -> Self:
        """Draw the row at position `row`; `params` go to :func:`skgen.describe_neighborhood`."""
        return cls(describe_neighborhood(X, y, row, **params), row).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike, row: int, *, ax: Sequence[Axes] | None = None
    ) -> Self:
        """Draw a row of `X` as a fitted estimator under the thesis' loss encodes and sees it."""
        model, X = final_step(estimator, "max_ratio", X)
        rows = model._scaling.rows(check_rows(model.encoded_columns(X).to_numpy(), y))
        found = neighborhood_of(rows, row, model.k_neighbors_, model.max_ratio, model.loss)
        return cls(found, row).plot(ax)

    def plot(self, ax: Sequence[Axes] | None = None) -> Self:
        """Draw on a pair of axes, or on a new figure."""
        if ax is None:
            ax = plt.subplots(1, 2, figsize=(9, 5.7), layout="constrained")[1]
        if np.shape(np.asarray(ax, dtype=object)) != (2,):
            raise ValueError("ax must be a pair of axes: for the neighbourhood, and for the loss.")
        self._plot_points(ax[0])
        self._plot_loss(ax[1])
        ax[1].set_ylim(ax[0].get_ylim())
        for each in ax:
            each.set(box_aspect=1, anchor="N")
            each.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, frameon=False)
        self.ax_, self.figure_ = tuple(ax), ax[0].figure
        return self

    def _plane(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and the centroid in the plane of the figure."""
        points, centroid = self.neighborhood.points, self.neighborhood.centroid
        if len(centroid) == 2:
            return points, centroid
        direction = (points[self.row] - centroid)[:-1]
        if not direction.any():
            direction[0] = 1.0
        direction /= np.linalg.norm(direction)
        across = points[:, :-1] @ direction - centroid[:-1] @ direction
        return np.column_stack([across, points[:, -1]]), np.array([0.0, centroid[-1]])

    def _plot_points(self, ax: Axes) -> None:
        def mark(points: np.ndarray, **style: Any) -> None:
            ax.scatter(points[..., 0], points[..., 1], **style)

        near, radius = self.neighborhood.neighbors, self.neighborhood.radius
        points, centroid = self._plane()
        reach = max(2 * radius, 1.1 * abs(points[near] - centroid).max()) or 1.0
        other = (abs(points - centroid) <= reach).all(axis=1)
        other[near] = other[self.row] = False
        others = points[other][:: other.sum() // MAX_OTHER_ROWS + 1]
        mark(others, s=14, facecolor="none", edgecolor=GREY, label="Other rows")
        mark(points[near], s=22, color=BLUE, label=f"{len(near)} neighbours")
        mark(centroid, s=90, color=BLACK, marker="X", label="Centroid")
        row = points[self.row]
        mark(row, s=190, color=ORANGE, edgecolor=BLACK, marker="*", label=f"Row {self.row}")
        ax.add_patch(plt.Circle(tuple(centroid), radius, zorder=0, label="Ball", **BALL))
        ax.axvline(row[0], color=BLACK, linestyle=":", zorder=0, label="Possible predictions")
        one_feature = len(self.neighborhood.centroid) == 2
        ax.set(
            xlim=centroid[0] + np.array([-1, 1]) * reach,
            ylim=centroid[1] + np.array([-1, 1]) * reach,
            xlabel=f"Feature{'' if one_feature else 's, from centroid to row'} (standardized)",
            ylabel="Target (standardized)",
        )

    def _plot_loss(self, ax: Axes) -> None:
        hood = self.neighborhood
        ax.plot(hood.base, hood.y_pred, color=BLACK, linestyle="--", label="Base loss")
        ax.plot(hood.corrected, hood.y_pred, color=BLUE, linewidth=2.5, label="Corrected loss")
        label, centre = hood.points[self.row, -1], hood.centroid[-1]
        ax.axhspan(label, 2 * centre - label, zorder=0, label="Inside the ball", **BALL)
        ax.set(xlabel="Loss of the row (standardized)", ylabel="Prediction (standardized)")
        ax.set_xlim(left=0)
