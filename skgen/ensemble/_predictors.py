"""The members' scores for new rows, in NumPy. The first axis of each saved array is the member."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

Arrays = Mapping[str, np.ndarray]

N_LAYERS = 3
BLOCK_CELLS = 2**16  # of the temporary arrays; small enough to stay in the CPU's cache
CLIP = 6.0  # of a network's inputs


class Inputs(NamedTuple):
    """Rows as the members see them.

    Attributes
    ----------
    numbers : ndarray of shape (n, p)
        Standardized and finite.
    levels : ndarray of shape (n, q)
        Each category's position among the levels of all columns.
    """

    numbers: np.ndarray
    levels: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Inputs":
        """Select rows."""
        return Inputs(self.numbers[rows], self.levels[rows])


def linear_scores(linear: Arrays, inputs: Inputs) -> np.ndarray:
    """Return ``(members, n)`` sums of the numbers' and the categories' effects."""
    scores = linear["coefficients"] @ inputs.numbers.T + linear["intercept"][:, None]
    for column in inputs.levels.T:
        scores += linear["effects"][:, column]
    return scores


def summaries(linear: Arrays, inputs: Inputs, scores: np.ndarray) -> np.ndarray:
    """Return ``(members, 1 + q, n)``: the linear `scores`, and each category's mean label."""
    return np.concatenate([scores[:, None], linear["means"][:, inputs.levels.T]], axis=1)


def soft_clip(values: np.ndarray, limit: float = CLIP) -> np.ndarray:
    """Bend values smoothly so that they stay within `limit`."""
    return values / np.sqrt(1 + np.square(np.clip(values / limit, -1e15, 1e15)))


def network_scores(weights: Arrays, columns: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return ``(members, n)`` from `columns` ``(members, d, n)`` and `levels` ``(n, q)``.

    The networks follow RealMLP (Holzmüller, Grinsztajn and Steinwart, 2024) in the learned scale of
    each column, and in the periodic embedding of those that ``weights["waved"]`` lists.
    """
    n_members, _, n = columns.shape
    slots = weights["slots"]
    embedded = weights["embedding"][:, embedding_entries(slots, levels)]
    turns = columns[:, weights["waved"], None] * weights["frequency"] + weights["phase"]
    mixed = (weights["mix"] @ wave(turns)).reshape(n_members, -1, n)
    x = np.concatenate([columns, embedded, mixed], axis=1)
    for layer in range(N_LAYERS):
        half = weights[f"kernel_{layer}"] @ x
        half += weights[f"bias_{layer}"]
        x = np.tanh(half)
        x += 1
        x *= half  # SiLU of twice `half`
    return (weights["output"] @ x)[:, 0] + weights["bias_output"]


def wave(turns: np.ndarray) -> np.ndarray:
    """Return a sine that is made of parabolas, at a tenth of its cost."""
    turns = turns - np.rint(turns)
    return turns * (8 - 16 * abs(turns))


def embedding_entries(slots: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return ``(n_slots, n)`` positions in the embedding.

    A slot is one input of a network. Its row of `slots` holds the category column that it reads,
    the last level that has an entry (rarer ones share it), and the shift from level to entry.
    """
    column, last, shift = slots.T
    return np.minimum(levels.T[column], last[:, None]) + shift[:, None]


def bins_of(edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return ``(p, n)`` bin numbers; `edges` ``(p, 255)`` ends in infinities."""
    bins = np.empty(numbers.shape[::-1], np.uint8)
    for j, column in enumerate(numbers.T):
        bins[j] = edges[j, : edges[j].searchsorted(np.inf)].searchsorted(column)
    return bins


def summary_bins(values: np.ndarray) -> np.ndarray:
    """Bin the output of `summaries`, more finely near 0."""
    return (128 + 64 * soft_clip(values, 2.0)).astype(np.uint8)


def tree_scores(trees: Arrays, member: int, bins: np.ndarray) -> np.ndarray:
    """Add up one member's trees on `bins` ``(d, n)``. Each level of a tree has one split."""
    features, thresholds, leaves = (trees[k][member] for k in ("features", "thresholds", "leaves"))
    total = np.full(bins.shape[1], trees["start"][member], np.float64)
    step = max(1, 2 * BLOCK_CELLS // bins.shape[1])
    for start in range(0, len(leaves), step):
        block = slice(start, start + step)
        values = leaves[block]
        leaf = np.zeros((len(values), bins.shape[1]), np.uint8)
        for feature, threshold in zip(features[block].T, thresholds[block].T, strict=True):
            leaf += leaf
            leaf += (bins[feature] > threshold[:, None]).view(np.uint8)
        first = np.arange(0, values.size, values.shape[1])[:, None]
        total += values.astype(np.float64).take(leaf + first, mode="clip").sum(axis=0)
    return total
