"""Each row's nearest other rows."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from .._core.interrupts import interruptible
from .._core.threads import Map, allowed_threads, thread_map
from .exact import exact_neighbors

MAX_PAIRS = 500_000_000
MAX_EXACT_ROWS = 50_000  # beyond this, only a tree of few columns is fast enough
TREE_COLUMNS = 5  # beyond this, matrix products are faster than a tree,
LONG_ROWS, LONG_TREE_COLUMNS = 15_000, 7  # but for long tables
TREE_BATCH = 2048
HASH_CELLS = 2**16
GRID = 2.0**30
FARTHEST = 1e15  # a wild value's square must fit float32


@interruptible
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
    points = _snapped(points)
    kept, stand_in = _without_surplus_copies(points, k + 1)
    with thread_map(allowed_threads()) as (map_threads, _):
        found = _search(points[kept] if len(kept) < n else points, k + 1, map_threads)
    found = kept[found[stand_in]]
    surplus = found == np.arange(n)[:, None]
    surplus[~surplus.any(axis=1), -1] = True
    return found[~surplus].reshape(n, k)


def row_fingerprints(points: np.ndarray) -> np.ndarray:
    """Hash each row to 64 bits."""
    odd = np.random.default_rng(0).integers(2**63, size=points.shape[1], dtype=np.uint64) * 2 + 1
    parts = []
    for block in np.array_split(points, -(-points.size // HASH_CELLS)):
        bits = np.add(block, 0.0, order="C").view(np.uint64)  # makes -0.0 hash as 0.0
        parts.append((bits ^ (bits >> 26) ^ (bits >> 52)) @ odd)  # round numbers end in 0 bits
    return np.concatenate(parts)


def _snapped(points: np.ndarray) -> np.ndarray:
    """Move to a grid, which keeps round-off, and so the columns' units, from breaking ties."""
    result = np.clip(points, -FARTHEST, FARTHEST, dtype=np.float64, order="C")
    result *= GRID
    np.rint(result, out=result)
    result /= GRID
    return result


def _without_surplus_copies(points: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Keep `most` copies of a row: no index can prune among copies, so they cost their square.

    Returns the kept rows' positions, and for each row the number of the kept one that stands in.
    """
    group = pd.factorize(row_fingerprints(points))[0]
    copy_number = pd.Series(group).groupby(group, sort=False).cumcount().to_numpy()
    kept = copy_number < most
    number = np.cumsum(kept) - 1
    stand_in = np.where(kept, number, number[copy_number == 0][group])
    return np.flatnonzero(kept).astype(np.int32), stand_in


def _search(points: np.ndarray, k: int, map_threads: Map) -> np.ndarray:
    """Return the `k` nearest rows to each row, itself among them."""
    n, d = points.shape
    if d <= (LONG_TREE_COLUMNS if LONG_ROWS < n <= MAX_EXACT_ROWS else TREE_COLUMNS):
        return _search_tree(points, k, map_threads)
    if n > MAX_EXACT_ROWS:
        from .approximate import approximate_neighbors

        return approximate_neighbors(points, k, map_threads)
    return exact_neighbors(points, k, map_threads)


def _search_tree(points: np.ndarray, k: int, map_threads: Map) -> np.ndarray:
    def search(batch: np.ndarray) -> None:
        found[batch] = tree.query(points[batch], k)[1]

    tree, found = KDTree(points), np.empty((len(points), k), np.int32)
    # In the tree's own order, one query leaves the next one's rows in the cache.
    list(map_threads(search, np.array_split(tree.indices, -(-len(points) // TREE_BATCH))))
    return found
