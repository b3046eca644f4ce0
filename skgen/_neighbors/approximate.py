"""Approximate neighbours of a large table.

k-means cuts the table into cells, and each row is compared with the rows of the cells whose
centres are nearest to it. A sample of the table tells how many cells reach the set recall.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from .._core.threads import Map
from .exact import (
    WIDE_COLUMNS,
    exact_neighbors,
    in_batches,
    positions,
    smallest,
    squared_distances,
    with_norms,
)
from .tiles import LANES, NO_MATCH, visit_cells

RECALL = 0.92
PROBE_ROWS = 500  # whose exact neighbours measure the recall
MIN_VISITS = 12  # these cost less than finding the cells does
CELLS_PER_ROOT = 3  # of the number of rows
SAMPLE_PER_CELL, K_MEANS_ROUNDS = 32, 5
QUERIES_PER_BATCH = 4096
CACHE_LINE = 64  # bytes
MAX_WIDE_SHARE = 0.25  # of the cells; to visit more takes a wide table longer than the exact search


def approximate_neighbors(points: np.ndarray, k: int, map_threads: Map) -> np.ndarray:
    """Return the positions of about the `k` nearest rows to each row, nearest first."""
    rng = np.random.default_rng(0)
    rows = with_norms(points)
    centres = _k_means(rows, rng, map_threads)
    home = _nearest_centre(rows, centres, map_threads)
    cells = _Cells.of(rows, home, len(centres))

    probes = rows[rng.choice(len(rows), PROBE_ROWS)]
    rank = squared_distances(probes, centres).argsort(axis=1).argsort(axis=1)
    needed = np.take_along_axis(rank, home[cells.search_all(probes, k)[:, 1:]], axis=1)
    n_visits = min(max(MIN_VISITS, 1 + int(np.quantile(needed, RECALL))), len(centres))
    if points.shape[1] >= WIDE_COLUMNS and n_visits > MAX_WIDE_SHARE * len(centres):
        return exact_neighbors(points, k, map_threads)

    def search(batch: np.ndarray) -> None:
        queries = rows[batch]
        visits = _nearest_centres(queries, centres, n_visits)
        # Beginning at their own cells, the queries soon have neighbours that few rows beat.
        found[batch] = cells.search(queries, k, visits, home[batch[0]])
        short = found[batch, -1] < 0  # an outlier's cells may hold fewer than k rows
        if short.any():
            found[batch[short]] = cells.search_all(queries[short], k)

    found, order = np.empty((len(rows), k), np.int32), np.argsort(home, kind="stable")
    list(map_threads(search, np.array_split(order, -(-len(order) // QUERIES_PER_BATCH))))
    return found


class _Cells(NamedTuple):
    """The rows in the layout of `visit_cells`."""

    tiles: np.ndarray
    first_tile: np.ndarray
    row_in_slot: np.ndarray  # and a last -1, for the slot -1

    @classmethod
    def of(cls, rows: np.ndarray, home: np.ndarray, n_cells: int) -> Self:
        counts = np.bincount(home, minlength=n_cells)
        first_tile = np.r_[0, np.cumsum(-(-counts // LANES))]
        order = np.argsort(home, kind="stable")
        padding_before = first_tile[:-1] * LANES - (counts.cumsum() - counts)
        slots = np.arange(len(rows)) + np.repeat(padding_before, counts)
        row_in_slot = np.full(first_tile[-1] * LANES + 1, -1, np.int32)
        row_in_slot[slots] = order
        shape = first_tile[-1], rows.shape[1] - 2, LANES
        # Aligned, so that no vector load spans two cache lines.
        memory = np.full(math.prod(shape) + CACHE_LINE, np.inf, np.float32)
        tiles = memory[-memory.ctypes.data % CACHE_LINE // 4 :][: math.prod(shape)].reshape(shape)
        tiles[slots // LANES, :, slots % LANES] = rows[order, :-2]
        return cls(tiles, first_tile, row_in_slot)

    def search(
        self, queries: np.ndarray, k: int, visits: np.ndarray, first_cell: int
    ) -> np.ndarray:
        """Return the nearest rows, or -1 for lack of any, in the cells that each query `visits`."""
        matches = np.full((len(queries), k), NO_MATCH)
        starts = np.arange(len(queries) + 1) * visits.shape[1]
        shape = len(queries), len(self.first_tile) - 1
        by_cell = csr_array((np.ones(visits.size, bool), visits.ravel(), starts), shape).tocsc()
        visit_cells(
            self.tiles,
            self.first_tile,
            np.ascontiguousarray(queries[:, :-2]),
            by_cell.indices.astype(np.uint32),
            by_cell.indptr.astype(np.int64),
            int(first_cell),
            matches,
            np.empty(LANES, np.int32),
        )
        return self.row_in_slot[positions(matches)]

    def search_all(self, queries: np.ndarray, k: int) -> np.ndarray:
        """Return the exact neighbours."""
        everywhere = np.tile(np.arange(len(self.first_tile) - 1), (len(queries), 1))
        return self.search(queries, k, everywhere, 0)


def _k_means(rows: np.ndarray, rng: np.random.Generator, map_threads: Map) -> np.ndarray:
    """Return rough centres; scikit-learn's would depend on the number of threads."""
    n_cells = max(1, min(CELLS_PER_ROOT * math.isqrt(len(rows)), len(rows) // (2 * LANES)))
    sample = rows[rng.choice(len(rows), min(len(rows), SAMPLE_PER_CELL * n_cells), replace=False)]
    centres = sample[:n_cells]
    for _ in range(K_MEANS_ROUNDS):
        home = np.unique(_nearest_centre(sample, centres, map_threads), return_inverse=True)[1]
        members = csr_array((1 / np.bincount(home)[home], (home, np.arange(len(home)))))
        centres = with_norms(members @ sample[:, :-2])
    return centres


def _nearest_centre(rows: np.ndarray, centres: np.ndarray, map_threads: Map) -> np.ndarray:
    def nearest(batch: slice) -> np.ndarray:
        return squared_distances(rows[batch], centres).argmin(axis=1)

    return in_batches(nearest, len(rows), centres, map_threads)


def _nearest_centres(rows: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    def nearest(batch: slice) -> np.ndarray:
        return positions(smallest(squared_distances(rows[batch], centres), count))

    return in_batches(nearest, len(rows), centres)
