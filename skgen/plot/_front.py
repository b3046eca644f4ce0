"""The best formula of each size."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._core.unwrapping import final_step
from ._axes import BLACK, BLUE, LOG_SPAN, ORANGE, Axes, axes_or_new, count_on_x, literal
from ._training_curve import training_loss


class FrontDisplay:
    """Show what each further node of a formula gains, and which formula was picked.

    Parameters
    ----------
    front : list of dict
        The ``front_`` of a :class:`skgen.CorrectedFormulaRegressor`.
    picked : int
        The position in it of the formula that predicts.
    loss : str, default="absolute_error"
        The base loss. The root of a squared or Huber loss is drawn, so that both curves are in the
        target's units.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    lines_ : list of Line2D
        The training loss, then the held-out error if rows were held out.
    """

    def __init__(
        self, front: Sequence[Mapping[str, Any]], picked: int, *, loss: str = "absolute_error"
    ) -> None:
        self.front = front
        self.picked = picked
        self.loss = loss

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Draw the ``front_`` of a fitted estimator, or of the one in a pipeline or search."""
        model, _ = final_step(estimator, "front_")
        return cls(model.front_, model.front_index_, loss=model.loss).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax = axes_or_new(ax)
        size, loss, held_out = (
            np.array([entry[key] for entry in self.front]) for key in ("size", "loss", "val_mae")
        )
        label, loss = training_loss(loss, self.loss)
        self.lines_ = ax.plot(size, loss, "o--", color=BLUE, markerfacecolor="white", label=label)
        if not np.isnan(held_out).all():
            self.lines_ += ax.plot(size, held_out, "s-", color=ORANGE, label="Held-out MAE")
        picked = self.front[self.picked]
        ax.axvline(picked["size"], color=BLACK, linestyle=":", label="Picked formula")
        if loss.min() > 0 and loss.max() >= LOG_SPAN * loss.min():
            ax.set_yscale("log")
        # Spaces around products let a line break there, and not inside a number.
        formula = re.sub(r"(?<!\*)\*(?!\*)", " * ", picked["formula"])
        title = textwrap.fill(formula, 64, max_lines=3, placeholder=" ...", break_long_words=False)
        ax.set_title(literal(title), fontsize="medium")
        ax.set(xlabel="Size of the formula (nodes)", ylabel="Error (target's units)")
        count_on_x(ax)
        ax.legend(handlelength=3)
        self.ax_, self.figure_ = ax, ax.figure
        return self
