"""The fitted ensemble as plain arrays, and its predictions for rows like the training rows."""

from typing import Any, NamedTuple

import numpy as np

from ._loss import Link
from ._predictors import (
    BLOCK_CELLS,
    Arrays,
    Inputs,
    bins_of,
    linear_scores,
    network_scores,
    soft_clip,
    summaries,
    summary_bins,
    tree_scores,
)

# Keys: "link", "limits" (of a member's prediction), "shares" (of each kind of member in the
# blend), "correction" (a factor and a shift), "edges", and the state of each kind of member.
Blend = dict[str, Any]

BLOCK_ROWS = 2**12


def labels_of(blend: Blend, scores: np.ndarray) -> np.ndarray:
    """Turn members' scores into labels."""
    return np.clip(Link(**blend["link"])(scores), *blend["limits"])


class Forecast(NamedTuple):
    """What the members say about some rows."""

    mean: np.ndarray
    disagreement: np.ndarray  # the standard deviation of the members' predictions
    spread_score: np.ndarray  # of the trees that predict the residuals' size, if they are given


def forecast(blend: Blend, inputs: Inputs, spread_trees: Arrays | None = None) -> Forecast:
    """Predict rows."""
    blocks = (
        inputs.take(slice(i, i + BLOCK_ROWS)) for i in range(0, len(inputs.numbers), BLOCK_ROWS)
    )
    return Forecast(*np.hstack([_forecast_block(blend, block, spread_trees) for block in blocks]))


def _forecast_block(blend: Blend, inputs: Inputs, spread_trees: Arrays | None) -> np.ndarray:
    linear = linear_scores(blend["linear"], inputs)
    scores, summary = {"linear": linear}, summaries(blend["linear"], inputs, linear)
    forests = {"trees": blend.get("trees"), "spread": spread_trees}
    if any(forests.values()):
        shared = bins_of(blend["edges"], inputs.numbers)
        bins = [np.concatenate([shared, own]) for own in summary_bins(summary)]
        scores |= {
            name: np.array([tree_scores(trees, *member) for member in enumerate(bins)])
            for name, trees in forests.items()
            if trees
        }
    if "networks" in blend:
        scores["networks"] = _network_scores(blend["networks"], inputs, summary)
    shares, (factor, shift) = blend["shares"], blend["correction"]
    each = factor * sum(shares[kind] * labels_of(blend, scores[kind]) for kind in shares) + shift
    spread = scores.get("spread", 0 * linear)
    return np.array([each.mean(axis=0), each.std(axis=0), spread.mean(axis=0)])


def _network_scores(weights: Arrays, inputs: Inputs, summary: np.ndarray) -> np.ndarray:
    n_members, _, n = summary.shape
    step, parts = max(64, BLOCK_CELLS // weights["output"].size // 2), []
    for start in range(0, n, step):
        rows = slice(start, start + step)
        shared = soft_clip(inputs.numbers[rows].T)
        shared = np.broadcast_to(shared, (n_members, *shared.shape))
        columns = np.concatenate([shared, soft_clip(summary[..., rows])], axis=1)
        parts.append(network_scores(weights, columns, inputs.levels[rows]))
    return np.hstack(parts)
