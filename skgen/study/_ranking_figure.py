"""The figure of a table's ranking."""

from typing import Any

import numpy as np
import pandas as pd

from ._extras import require
from ._findings import amount

# Told apart in grey by their markers.
STYLES = {
    "best": {"color": "#0072b2", "marker": "D"},
    "worse": {"color": "#555555", "marker": "o"},
    "other": {"color": "#0072b2", "marker": "o", "markerfacecolor": "white"},
}
MAX_RATIO = 10  # to the best error; a model that ran away must not flatten the others


def plot_ranking(ranking: pd.DataFrame) -> Any:
    """Draw each model's test error, with the interval of its distance from the best.

    A bar crosses the best model's line where the two do not clearly differ.

    Parameters
    ----------
    ranking : DataFrame
        The rows of `Study.ranking` for one table.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if ranking.table.nunique() != 1:
        raise ValueError("ranking must hold the models of exactly one table.")
    figure = require("matplotlib.figure", "study").Figure(
        figsize=(7, 0.9 + 0.42 * len(ranking)), layout="constrained"
    )
    ax, best = figure.add_subplot(), ranking.test_mae.iloc[0]
    errors, lows, highs = best + ranking[["behind", "behind_low", "behind_high"]].to_numpy(float).T
    in_view = errors <= MAX_RATIO * max(best, np.nanmedian(errors))
    edge = 1.15 * errors[in_view].max() or 1.0
    ax.axvline(best, color=STYLES["best"]["color"], lw=0.8)
    for y, row in enumerate(ranking.itertuples()):
        style = STYLES.get(row.verdict, STYLES["other"])
        ax.plot(np.clip([lows[y], highs[y]], 0, edge), [y, y], color=style["color"], lw=2)
        point = min(errors[y], edge), y
        ax.plot(*point, clip_on=False, **style | ({} if in_view[y] else {"marker": ">"}))
        ax.annotate(amount(row.test_mae), point, (5, 5), textcoords="offset points", size=9)
    ax.set_yticks(range(len(ranking)), ranking.model, parse_math=False)
    ax.set(xlim=(0, edge), ylim=(len(ranking) - 0.5, -0.7), xlabel="Test MAE; lower is better")
    ax.xaxis.set_major_formatter("{x:,.6g}" if edge < 1e6 else "{x:,.0f}")
    ax.xaxis.get_major_locator().set_params(nbins=6)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right"]].set_visible(False)
    return figure
