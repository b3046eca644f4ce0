"""Each row's nearest other rows."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from .batches import in_batches

MAX_PAIRS = 500_000_000
TREE_COLUMNS = 7  # beyond this, matrix products are faster than a tree
MAX_EXACT_ROWS = 50_000  # beyond this, only a tree of few columns is fast enough
LARGE_TREE_COLUMNS = 5
TREE_BATCH, PRODUCT_BATCH = 2048, 512
HASH_CELLS = 2**16
GRID = 2.0**30


def nearest_neighbors(points: np.ndarray, k: int) -> np.ndarray:
    """Return the positions ``(n, k)`` of the `k` nearest rows to each standardized row.

    A row is not its own neighbour, but its duplicates are. The search is approximate for more
    than `MAX_EXACT_ROWS` rows of more than `LARGE_TREE_COLUMNS` columns. Requires ``0 < k < n``.
    """
    n = len(points)
    if n * k > MAX_PAIRS:
        raise ValueError(
            f"k_neighbors={k} on {n:,} rows is past the limit of {MAX_PAIRS:,} neighbour pairs."
        )
    # Snapping to a grid keeps round-off, and so the columns' units, from breaking ties.
    points = np.rint(points * GRID) / GRID + 0.0
    candidates = _without_surplus_copies(points, k + 1)
    found = candidates[_search(points[candidates], points, k + 1)]
    surplus = found == np.arange(n)[:, None]
    surplus[~surplus.any(axis=1), -1] = True
    return found[~surplus].reshape(n, k)


def row_fingerprints(points: np.ndarray) -> np.ndarray:
    """Hash each row to 64 bits."""
    odd = np.random.default_rng(0).integers(2**63, size=points.shape[1], dtype=np.uint64) * 2 + 1
    parts = []
    for block in np.array_split(points, -(-points.size // HASH_CELLS)):
        bits = np.ascontiguousarray(block).view(np.uint64)
        parts.append((bits ^ (bits >> 26) ^ (bits >> 52)) @ odd)  # round numbers end in 0 bits
    return np.concatenate(parts)


def _without_surplus_copies(points: np.ndarray, most: int) -> np.ndarray:
    """Keep `most` copies of a row: no index can prune among copies, so they cost their square."""
    fingerprint = pd.Series(row_fingerprints(points))
    copy_number = fingerprint.groupby(fingerprint, sort=False).cumcount().to_numpy()
    return np.flatnonzero(copy_number < most).astype(np.int32)


def _search(candidates: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    large = len(candidates) > MAX_EXACT_ROWS
    if candidates.shape[1] <= (LARGE_TREE_COLUMNS if large else TREE_COLUMNS):
        tree = KDTree(candidates)
        # In the tree's own order, one query leaves the next one's rows in the cache.
        order = (tree if len(candidates) == len(queries) else KDTree(queries)).indices
        return in_batches(lambda batch: tree.query(batch, k)[1], queries, order, TREE_BATCH)
    if large:
        from .approximate import approximate_neighbors

        return approximate_neighbors(candidates, queries, k)
    index = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(candidates)
    search = partial(index.kneighbors, return_distance=False)
    return in_batches(search, queries, np.arange(len(queries)), PRODUCT_BATCH)
