"""Axes, and the line styles that all displays share."""

from typing import Any

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "skgen.plot needs matplotlib, which comes with the extra 'study' of skgen-regression."
    ) from error

__all__ = ["Axes", "plt"]

# Series differ in lightness, dashes and markers as well as hue, so that they read in grey.
BLACK, BLUE, ORANGE, GREY, GREEN = "#000000", "#0072B2", "#E69F00", "#999999", "#009E73"
COLORS = (BLUE, ORANGE, BLACK, GREEN, GREY)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
MAX_VECTOR_POINTS = 5000
LOG_SPAN = 30  # from this ratio of the largest value to the smallest, an axis is logarithmic


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def series_style(number: int) -> dict[str, Any]:
    """Return the colour and marker of one of several series of a kind."""
    return {"color": COLORS[number % len(COLORS)], "marker": MARKERS[number % len(MARKERS)]}


def count_on_x(ax: Axes) -> None:
    """Put the horizontal ticks on whole numbers."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")
