"""One tree member's boosting, on binned columns."""

from typing import NamedTuple

import numpy as np

from ._gradient import loop_kernel, pulls, vector_kernel
from ._loss import Targets

N_BINS = 32  # among which a split is chosen
MAX_LEAF = 3.0  # of a Newton step under the log link


class Forest(NamedTuple):
    """Some trees of one member, and the random choices that they are grown with."""

    candidates: np.ndarray  # (trees, depth, m), sorted: the columns that each level may split
    starts: np.ndarray  # (trees,): where the window of rows that chooses the splits begins
    features: np.ndarray  # (trees, depth)
    thresholds: np.ndarray  # (trees, depth): a row goes right if its bin is above
    leaves: np.ndarray  # (trees, 2 ** depth)


@vector_kernel
def center(targets: Targets, score: np.ndarray, n_kept: int) -> float:
    """Set every score to about the best constant, and return it."""
    pull, stiffness = np.empty(n_kept, np.float32), np.empty(n_kept, np.float32)
    for _ in range(8):
        pulls(targets, 0, score[:n_kept], pull, stiffness)
        total = mass = 0.0
        for i in range(n_kept):
            total += pull[i]
            mass += stiffness[i]
        level = score[0] + min(total / (mass + 1e-30), MAX_LEAF)
        for i in range(len(score)):
            score[i] = level
    return float(score[0])


@vector_kernel
def boost(
    bins: np.ndarray,  # (d, n); each column's bins run from `low` to `high`
    low: np.ndarray,
    high: np.ndarray,
    targets: Targets,
    score: np.ndarray,
    n_kept: int,
    window: int,
    rate: float,
    penalty: float,
    forest: Forest,
    gains: np.ndarray,
) -> None:
    """Fill `forest`. A window of rows chooses each tree's splits, and more rows its leaves."""
    n_trees, depth, n_tried = forest.candidates.shape
    n_leaves, n = 1 << depth, len(score)
    pull, stiffness = np.empty(n_kept, np.float32), np.empty(n_kept, np.float32)
    both, leaf = np.empty(n_kept, np.complex64), np.empty(n, np.uint8)
    cell = np.empty(window, np.uint16)
    histogram = np.empty((N_BINS + 2) * n_leaves, np.complex64)
    for tree in range(n_trees):
        pulls(targets, 0, score[:n_kept], pull, stiffness)
        mass = np.float32(0)
        for i in range(n_kept):
            both[i] = complex(pull[i], stiffness[i])  # one addition then updates both sums
            mass += stiffness[i]
        damping = np.float32(penalty * mass / n_kept + 1e-20)
        start = min(max(forest.starts[tree] - window // 2, 0), n_kept - window)
        stop = start + window
        for i in range(n):
            leaf[i] = 0
        for level in range(depth):
            best, feature, threshold = np.float32(0), 0, 255
            for j in range(n_tried):
                f = forest.candidates[tree, level, j]
                if j and f == forest.candidates[tree, level, j - 1]:
                    continue
                # Neighbouring bins are merged, from an offset that differs from tree to tree.
                shift = 0
                while (high[f] - low[f]) >> shift >= N_BINS:
                    shift += 1
                offset = ((forest.starts[tree] + level) & ((1 << shift) - 1)) - np.int64(low[f])
                n_merged = ((high[f] + offset) >> shift) + 1
                _count(
                    bins[f, start:stop],
                    leaf[start:stop],
                    both[start:stop],
                    offset,
                    shift,
                    level,
                    cell,
                    histogram[: n_merged << level],
                )
                gain, cut = _best_cut(histogram.view(np.float32), n_merged, 1 << level, damping)
                if gain > best:
                    best, feature, threshold = gain, f, ((cut + 1) << shift) - 1 - offset
            gains[feature] += best
            forest.features[tree, level], forest.thresholds[tree, level] = feature, threshold
            column, limit = bins[feature], np.uint8(threshold)
            for i in range(n):
                leaf[i] = 2 * leaf[i] + (column[i] > limit)
        for k in range(n_leaves):
            histogram[k] = 0
        for i in range(n_kept):
            histogram[leaf[i]] += both[i]
        values = forest.leaves[tree]
        for k in range(n_leaves):
            step = histogram[k].real / (histogram[k].imag + damping)
            values[k] = rate * (min(step, MAX_LEAF) if targets.log else step)
        for i in range(n):
            score[i] += values[leaf[i]]


@loop_kernel
def _count(
    bins: np.ndarray,
    leaf: np.ndarray,
    both: np.ndarray,
    offset: int,
    shift: int,
    level: int,
    cell: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Sum `both` by merged bin and leaf."""
    for k in range(len(histogram)):
        histogram[k] = 0
    for i in range(len(bins)):
        merged = np.uint32(np.int32(bins[i] + np.int32(offset))) >> np.uint32(shift)
        cell[i] = (np.uint32(merged) << np.uint32(level)) + leaf[i]
    for i in range(len(bins)):
        histogram[cell[i]] += both[i]


@loop_kernel
def _best_cut(
    sums: np.ndarray, n_bins: int, n_leaves: int, damping: float
) -> tuple[np.float32, int]:
    """Return the gain of the best cut through all leaves, and the last bin to its left.

    `sums` is the flat ``(n_bins, n_leaves, 2)`` of the pulls and stiffnesses, and is overwritten.
    """
    width = np.uint64(2 * n_leaves)
    for b in range(1, n_bins):
        now, before = sums[b * 2 * n_leaves :], sums[(b - 1) * 2 * n_leaves :]
        for k in range(width):
            now[k] += before[k]
    whole = sums[(n_bins - 1) * 2 * n_leaves :]
    best, cut, value = np.float32(0), 0, np.float32(0)
    for b in range(n_bins):
        left, value = sums[b * 2 * n_leaves :], np.float32(0)
        for k in range(n_leaves):
            pull, mass = left[2 * k], left[2 * k + 1] + damping
            rest, rest_mass = whole[2 * k] - pull, whole[2 * k + 1] - left[2 * k + 1] + damping
            value += (pull * pull * rest_mass + rest * rest * mass) / (mass * rest_mass)
        if value > best:
            best, cut = value, b
    return best - value, cut  # the last cut leaves the leaves whole
