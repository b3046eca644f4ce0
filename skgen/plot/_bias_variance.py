"""The parts of the error against a parameter."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..theory import BiasVarianceCurve, bias_variance_curve
from ._axes import BLACK, BLUE, GREY, LOG_SPAN, ORANGE, Axes, axes_or_new, count_on_x, literal

STYLES: dict[str, dict[str, Any]] = {
    "error": {"label": "Error (their sum)", "color": BLACK, "marker": "o"},
    "bias_squared": {"label": "Squared bias", "color": BLUE, "marker": "s", "linestyle": "--"},
    "variance": {"label": "Variance", "color": ORANGE, "marker": "^", "linestyle": "-."},
    "noise": {"label": "Noise", "color": GREY, "linestyle": ":", "linewidth": 2},
}
BOUNDS = {"noise": "upper", "bias_squared": "lower"}


class BiasVarianceDisplay:
    """Show squared bias, variance, noise and their sum, each with a band of one standard error.

    Parameters
    ----------
    curve : BiasVarianceCurve
        From :func:`skgen.theory.bias_variance_curve`.

    Attributes
    ----------
    ax_ : Axes
        The axes.
    figure_ : Figure
        Their figure.
    lines_ : dict of Line2D
        The line of ``"error"``, ``"bias_squared"``, ``"variance"`` and ``"noise"``.
    """

    def __init__(self, curve: BiasVarianceCurve) -> None:
        self.curve = curve

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: ArrayLike, *, ax: Axes | None = None, **params: Any
    ) -> Self:
        """Sweep a parameter, and draw the result.

        `params` go to :func:`skgen.theory.bias_variance_curve`, and include ``param_name`` and
        ``param_range``.
        """
        return cls(bias_variance_curve(estimator, X, y, **params)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax = axes_or_new(ax)
        x = _place(ax, self.curve.param_range)
        order = np.argsort(x)
        x, table = x[order], self.curve.to_frame().iloc[order]
        self.lines_ = {}
        for part in ("bias_squared", "variance", "noise", "error"):
            value, se, style = table[part].to_numpy(), table[f"{part}_se"].to_numpy(), STYLES[part]
            if part in BOUNDS and self.curve.noise_caveat:
                style = style | {"label": f"{style['label']} ({BOUNDS[part]} bound)"}
            (self.lines_[part],) = ax.plot(x, value, markersize=5, **style)
            ax.fill_between(x, value - se, value + se, color=style["color"], alpha=0.15, lw=0)
        ax.set(xlabel=literal(self.curve.param_name), ylabel="Squared error (target's units²)")
        n_train = self.curve.decompositions[0].n_train
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + (high - low) / 4)  # the curves leave no corner free for the legend
        ax.legend(title=f"Trained on {n_train:,} rows", loc="upper center", ncols=2, handlelength=3)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _place(ax: Axes, values: list[Any]) -> np.ndarray:
    """Choose the horizontal axis, and return each value's position on it."""
    if all(isinstance(v, Real) and not isinstance(v, bool) and math.isfinite(v) for v in values):
        x = np.array(values, dtype=np.float64)
        if x.min() > 0 and x.max() >= LOG_SPAN * x.min():
            ax.set_xscale("log")
        elif x.min() == 0 < x.max() and x.max() >= LOG_SPAN * x[x > 0].min():
            ax.set_xscale("symlog", linthresh=x[x > 0].min())
        elif (x == x.round()).all():
            count_on_x(ax)
        return x
    x = np.arange(len(values), dtype=np.float64)
    ax.set_xticks(x, [literal(value) for value in values])
    return x
