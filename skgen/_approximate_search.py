"""Approximate neighbours of a large table, from a faiss index that is tuned to a set recall."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import faiss
import numpy as np

PROBE_ROWS = 400  # whose exact neighbours tune the index
CELL_RECALL = 0.95
RECALL = 0.92
REFINE_FACTORS = (2, 4, 8)
CELLS_PER_CALL = 200_000  # of the queries; Ctrl-C is only noticed between calls


def approximate_neighbors(candidates: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """Return the positions of about the `k` nearest candidates to each query, nearest first."""
    candidates, queries = candidates.astype(np.float32), queries.astype(np.float32)
    # One OpenMP thread for each fixed batch makes the result the same on any number of cores.
    pool = ThreadPoolExecutor(
        faiss.omp_get_max_threads(), initializer=faiss.omp_set_num_threads, initargs=(1,)
    )
    try:
        index, cells = pool.submit(_tuned_index, candidates, k).result()
        # Queries of one cell visit the same lists, which then stay in the cache.
        order = np.argsort(pool.submit(cells.assign, queries, 1).result().ravel(), kind="stable")
        batches = np.array_split(order, -(-queries.size // CELLS_PER_CALL))

        def search(batch: np.ndarray) -> np.ndarray:
            found = index.search(queries[batch], k)[1]
            short = (found < 0).any(axis=1)  # an outlier's cells may hold fewer than k rows
            if short.any():
                found[short] = faiss.knn(queries[batch[short]], candidates, k)[1]
            return found

        result = np.empty((len(queries), k), dtype=np.int32)
        for batch, found in zip(batches, pool.map(search, batches), strict=True):
            result[batch] = found
        return result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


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
