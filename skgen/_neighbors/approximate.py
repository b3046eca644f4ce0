"""Approximate neighbours of a large table, from a faiss index that is tuned to a set recall."""

import math
from functools import partial
from typing import Any

import faiss
import numpy as np

from .batches import in_batches, single_threads

PROBE_ROWS = 400  # whose exact neighbours tune the index
CELL_RECALL = 0.95
RECALL = 0.92
REFINE_FACTORS = (2, 4, 8)
CELLS_PER_BATCH = 100_000  # of the queries


def approximate_neighbors(candidates: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """Return the positions of about the `k` nearest candidates to each query, nearest first."""
    candidates, queries = candidates.astype(np.float32), queries.astype(np.float32)
    with single_threads(faiss.omp_set_num_threads) as pool:
        index, cells = pool.submit(_tuned_index, candidates, k).result()
    step = max(1, CELLS_PER_BATCH // queries.shape[1])
    batches = partial(in_batches, batch_size=step, set_threads=faiss.omp_set_num_threads)

    def search(batch: np.ndarray) -> np.ndarray:
        found = index.search(batch, k)[1]
        short = (found < 0).any(axis=1)  # an outlier's cells may hold fewer than k rows
        if short.any():
            found[short] = faiss.knn(batch[short], candidates, k)[1]
        return found

    # Queries of one cell visit the same lists, which then stay in the cache.
    cell = batches(partial(cells.assign, k=1), queries, np.arange(len(queries)))
    return batches(search, queries, np.argsort(cell.ravel(), kind="stable"))


def _tuned_index(points: np.ndarray, k: int) -> tuple[Any, Any]:
    """Return an index that reaches the recall on a sample, and the centres of its cells."""
    n, d = points.shape
    rng = np.random.default_rng(0)
    n_cells = max(1, min(2 * math.isqrt(n), n // 40))
    sample = points[rng.choice(n, 40 * n_cells, replace=False)]
    clustering = faiss.Kmeans(d, n_cells, niter=6)
    clustering.train(sample)
    cells = clustering.index
    probes = points[rng.choice(n, min(n, PROBE_ROWS), replace=False)]
    exact = faiss.knn(probes, points, k)[1]

    # Visit as many cells as it takes to hold most of the exact neighbours.
    cell_rank = np.argsort(cells.assign(probes, n_cells), axis=1)
    home = cells.assign(points[exact[:, 1:].ravel()], 1).reshape(len(probes), -1)
    n_visited = 1 + int(np.quantile(np.take_along_axis(cell_rank, home, axis=1), CELL_RECALL))

    def distances(found: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points[found[:, 1:]] - probes[:, None], axis=2)

    # Four bits a column scan ten times faster, but are too coarse for some tables.
    coarse = faiss.IndexIVFPQFastScan(cells, d, n_cells, d, 4)
    coarse.train(sample)
    coarse.add(points)
    coarse.nprobe = n_visited
    index = faiss.IndexRefineFlat(coarse, faiss.swig_ptr(points))
    reach = distances(exact).max(axis=1, keepdims=True) * (1 + 1e-5)
    for index.k_factor in REFINE_FACTORS:
        if np.mean(distances(index.search(probes, k)[1]) <= reach) >= RECALL:
            return index, cells
    plain = faiss.IndexIVFFlat(cells, d, n_cells)
    plain.add(points)
    plain.nprobe = n_visited
    return plain, cells
