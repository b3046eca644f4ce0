"""Each test row's error against its probability score."""

from typing import Any, Self

from numpy.typing import ArrayLike

from .. import GeneralizationReport, generalization_report
from ._axes import BLACK, BLUE, MAX_VECTOR_POINTS, Axes, axes_or_new

ERROR_LABELS = {
    "absolute_error": "Absolute error (target's units)",
    "squared_error": "Squared error (target's units²)",
    "huber": "Huber loss (target's units²)",
}


class ProbabilityDisplay:
    """Show each test row's error against ``p*``, which tells how usual that error is in training.

    Parameters
    ----------
    report : GeneralizationReport
        From :func:`skgen.generalization_report`.
    loss : str, default="absolute_error"
        The base loss of that report.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    scatter_ : PathCollection
        The test rows.
    """

    def __init__(self, report: GeneralizationReport, *, loss: str = "absolute_error") -> None:
        self.report = report
        self.loss = loss

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X_train: Any,
        y_train: ArrayLike,
        X_test: Any,
        y_test: ArrayLike,
        *,
        loss: str = "absolute_error",
        ax: Axes | None = None,
    ) -> Self:
        """Score any fitted regressor with :func:`skgen.generalization_report`, and draw it."""
        report = generalization_report(estimator, X_train, y_train, X_test, y_test, loss=loss)
        return cls(report, loss=loss).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax, report = axes_or_new(ax), self.report
        self.scatter_ = ax.scatter(
            report.row_probabilities,
            report.row_errors,
            s=14,
            color=BLUE,
            alpha=0.5,
            linewidth=0,
            rasterized=len(report.row_errors) > MAX_VECTOR_POINTS,
            label=f"Test rows (P = {report.probability:.2f})",
        )
        means = (("test", report.test_error, "-"), ("training", report.train_error, "--"))
        for rows, error, dashes in means:
            label = f"Mean {rows} error: {error:.3g}"
            ax.axhline(error, color=BLACK, linestyle=dashes, linewidth=1, label=label)
        ax.set(xlabel="p*: how usual the error is in training", ylabel=ERROR_LABELS[self.loss])
        ax.legend(loc="upper right")
        self.ax_, self.figure_ = ax, ax.figure
        return self
