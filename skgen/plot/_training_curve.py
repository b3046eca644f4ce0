"""A fit's loss and validation error, step by step."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._core.unwrapping import final_step
from ._axes import Axes, axes_or_new, count_on_x, literal, series_style

N_MARKERS = 8
CURVE_ID = "skgen-training-loss"


def training_loss(values: np.ndarray, loss: str) -> tuple[str, np.ndarray]:
    """Return a label, and the values of a training loss in the target's units."""
    if loss == "absolute_error":
        return "Training loss", values
    return "Root of the training loss", np.sqrt(values)


class TrainingCurveDisplay:
    """Show the training loss and, where there were validation rows, their error.

    Parameters
    ----------
    history : dict of ndarray
        An estimator's ``history_``.
    loss : str, default="absolute_error"
        Its base loss. The root of a squared or Huber loss is drawn, so that both curves are in the
        target's units.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    lines_ : list of Line2D
        The training curve, then the validation curve.
    """

    def __init__(self, history: Mapping[str, np.ndarray], *, loss: str = "absolute_error") -> None:
        self.history = history
        self.loss = loss

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, name: str | None = None, ax: Axes | None = None
    ) -> Self:
        """Draw the ``history_`` of a fitted estimator, or of the one in a pipeline or search."""
        model, _ = final_step(estimator, "history_")
        return cls(model.history_, loss=model.loss).plot(ax, name=name)

    def plot(self, ax: Axes | None = None, *, name: str | None = None) -> Self:
        """Draw on `ax`, or on a new figure; `name` tells several fits on one axes apart."""
        ax = axes_or_new(ax)
        curves = [(*training_loss(self.history["loss"], self.loss), "--")]
        if not np.isnan(self.history.get("val_mae", np.nan)).all():
            curves.append(("Validation MAE", self.history["val_mae"], "-"))
        style = series_style(sum(line.get_gid() == CURVE_ID for line in ax.lines))
        self.lines_ = []
        for label, values, dashes in curves:
            self.lines_ += ax.plot(
                np.arange(1, len(values) + 1),
                values,
                linestyle=dashes,
                label=label if name is None else f"{label}, {literal(name)}",
                markevery=max(1, len(values) // N_MARKERS),
                markerfacecolor=style["color"] if dashes == "-" else "white",
                **style,
            )
        self.lines_[0].set_gid(CURVE_ID)
        ax.set(xlabel="Step (epoch, generation or check)", ylabel="Error (target's units)")
        count_on_x(ax)
        ax.legend(handlelength=3)
        self.ax_, self.figure_ = ax, ax.figure
        return self
