"""The figure of a table's test error during training."""

from itertools import cycle
from typing import Any

import pandas as pd

from ._extras import require

# Colour-blind safe, and told apart in grey by their dashes.
STYLES = [
    ("#222222", "-"),
    ("#0072b2", "--"),
    ("#d55e00", ":"),
    ("#009e73", "-."),
    ("#cc79a7", (0, (6, 1, 1, 1, 1, 1))),
    ("#e69f00", (0, (8, 3))),
]
PANELS_A_ROW = 4


def plot_curves(median_curves: pd.DataFrame) -> Any:
    """Draw each arm's median test error and quartiles, in a panel for each model.

    Parameters
    ----------
    median_curves : DataFrame
        The rows of `Study.median_curves` for one table.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if median_curves.table.nunique() != 1:
        raise ValueError("median_curves must hold the curves of exactly one table.")
    models = median_curves.groupby("model", sort=False)
    n_rows, n_columns = -(-len(models) // PANELS_A_ROW), min(len(models), PANELS_A_ROW)
    figure = require("matplotlib.figure", "study").Figure(
        figsize=(max(3 * n_columns, 5), 2.6 * n_rows + 0.4), layout="constrained"
    )
    styles, lines = dict(zip(median_curves.arm.unique(), cycle(STYLES))), {}
    for position, (model, curves) in enumerate(models, 1):
        ax = figure.add_subplot(n_rows, n_columns, position)
        for arm, curve in curves.groupby("arm", sort=False):
            color, dashes = styles[arm]
            (lines[arm],) = ax.plot(curve.step, curve["median"], color=color, ls=dashes, lw=1.3)
            ax.fill_between(
                curve.step, curve.lower_quartile, curve.upper_quartile, color=color, alpha=0.1, lw=0
            )
        # One wild quartile must not flatten the medians.
        ax.set_ylim(top=min(ax.get_ylim()[1], 1.1 * curves["median"].max() or 1))
        ax.set_ylim(bottom=0.95 * curves.lower_quartile.min())
        ax.set_title(model, parse_math=False)
        ax.set_xlabel("Epoch or generation")
        ax.xaxis.get_major_locator().set_params(integer=True)
        ax.spines[["top", "right"]].set_visible(False)
    for ax in figure.axes[::n_columns]:
        ax.set_ylabel("Test MAE, standardized")
    legend = figure.legend(
        lines.values(), lines, loc="outside lower center", ncols=len(STYLES), frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
