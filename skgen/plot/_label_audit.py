"""Each training label against what the other rows expect of it."""

from typing import Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from .. import label_report
from ._axes import BLACK, GREY, MAX_VECTOR_POINTS, ORANGE, Axes, axes_or_new, literal


class LabelAuditDisplay:
    """Show each label against its out-of-fold prediction, with the suspects marked.

    Parameters
    ----------
    report : pandas.DataFrame
        From :func:`skgen.label_report`.
    threshold : float, default=0.5
        A row of lower quality is a suspect.
    n_named : int, default=5
        The worst suspects are named by their index, up to this many.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    scatter_, suspects_ : PathCollection
        The trusted rows, and the suspects.
    """

    def __init__(self, report: pd.DataFrame, *, threshold: float = 0.5, n_named: int = 5) -> None:
        self.report = report
        self.threshold = threshold
        self.n_named = n_named

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: ArrayLike,
        *,
        threshold: float = 0.5,
        n_named: int = 5,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the report of an ensemble, or of its pipeline, on the rows that it was fitted on."""
        return cls(label_report(estimator, X, y), threshold=threshold, n_named=n_named).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax, suspect = axes_or_new(ax), self.report["quality"].to_numpy() < self.threshold
        trusted, suspects = self.report[~suspect], self.report[suspect]
        self.scatter_ = ax.scatter(
            trusted["expected"],
            trusted["label"],
            s=10,
            color=GREY,
            alpha=0.6,
            linewidth=0,
            rasterized=len(trusted) > MAX_VECTOR_POINTS,
            label=f"Trusted ({len(trusted):,})",
        )
        self.suspects_ = ax.scatter(
            suspects["expected"],
            suspects["label"],
            s=30,
            marker="D",
            color=ORANGE,
            edgecolor=BLACK,
            linewidth=0.5,
            label=f"Quality below {self.threshold:g} ({len(suspects):,})",
        )
        ends = self.report["expected"].agg(["min", "max"])
        ax.plot(ends, ends, color=BLACK, linewidth=1, label="Label as expected")
        for name, row in suspects.nsmallest(self.n_named, "quality").iterrows():
            place = row["expected"], row["label"]
            ax.annotate(literal(name), place, (5, 3), textcoords="offset points", fontsize="small")
        ax.set(xlabel="Expected from the other rows", ylabel="Label")
        ax.legend(loc="upper left")
        self.ax_, self.figure_ = ax, ax.figure
        return self
