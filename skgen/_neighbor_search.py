"""Each row's nearest other rows."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

MAX_PAIRS = 500_000_000
TREE_COLUMNS = 7  # beyond this, matrix products are faster than a tree
GRID = 2.0**30


def nearest_neighbors(points: np.ndarray, k: int) -> np.ndarray:
    """Return the positions ``(n, k)`` of the `k` nearest rows to each standardized row.

    A row is not its own neighbour, but its duplicates are. Requires ``0 < k < n``.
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


def _without_surplus_copies(points: np.ndarray, most: int) -> np.ndarray:
    """Keep `most` copies of a row: no index can prune among copies, so they cost their square."""
    fingerprint = pd.util.hash_pandas_object(pd.DataFrame(points, copy=False), index=False)
    copy_number = fingerprint.groupby(fingerprint, sort=False).cumcount().to_numpy()
    return np.flatnonzero(copy_number < most).astype(np.int32)


def _search(candidates: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    if candidates.shape[1] <= TREE_COLUMNS:
        return KDTree(candidates).query(queries, k)[1]
    # With more queries than candidates, scikit-learn splits the queries among its threads, and
    # ties then fall the same way for any number of threads.
    padded = np.vstack([queries, queries[:1]])
    index = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(candidates)
    return index.kneighbors(padded, return_distance=False)[:-1]
