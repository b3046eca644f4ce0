"""Exact neighbours from matrix products.

The work is cut into the same parts on any number of threads, so ties break the same way.

A *match* is one int64 with the bits of a float32 squared distance above a row's position. Matches
sort as their distances do, and NumPy partitions them much faster than it runs ``argpartition``.
"""

import math
from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from .._core.threads import Map

BATCH_CELLS = 2**18  # distances that stay in the CPU's cache
WIDE_COLUMNS = 128  # from here on, a distance costs more to compute than to compare
BLOCK_ROWS = 2048


def exact_neighbors(points: np.ndarray, k: int, map_threads: Map) -> np.ndarray:
    """Return the positions of the `k` nearest rows to each row, nearest first.

    Products in float32 are twice as fast, and settle a row if their round-off is below the gap
    between its last neighbour and the next row. Products in float64 settle the others.
    """
    n, d = points.shape
    norms = np.einsum("ij,ij->i", points, points)
    matches, doubtful = np.empty((n, k), np.int64), np.arange(n)
    if k < n:
        search = _each_pair_once if d >= WIDE_COLUMNS else _row_by_row
        matches = search(with_norms(points), k + 1, map_threads)
        matches.sort()
        last, following = (matches[:, k - 1 :].T >> 32).astype(np.int32).view(np.float32)
        round_off = 2 * math.sqrt(d) * np.finfo(np.float32).eps * (norms + following)
        doubtful = np.flatnonzero(following - last <= round_off)

    def settle(batch: slice) -> np.ndarray:
        rows = doubtful[batch]
        distance = (-2 * points[rows]) @ points.T
        distance += norms
        distance += norms[rows, None]
        return np.sort(smallest(distance.astype(np.float32), k))

    if len(doubtful):
        matches[doubtful, :k] = in_batches(settle, len(doubtful), points, map_threads)
    return positions(matches[:, :k])


def with_norms(points: np.ndarray) -> np.ndarray:
    """Return float32 rows that end in a 1 and their squared norm, for `squared_distances`."""
    result = np.empty((len(points), points.shape[1] + 2), np.float32)
    result[:, :-2], result[:, -2] = points, 1
    result[:, -1] = np.einsum("ij,ij->i", points, points)
    return result


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return ``|a|^2 + |b|^2 - 2 a.b`` for all pairs of rows `with_norms`, by one product."""
    left = -2 * a
    left[:, -2:] = a[:, :-3:-1]
    return left @ b.T


def in_batches(
    search: Callable[[slice], np.ndarray],
    n_queries: int,
    points: np.ndarray,
    map_threads: Map = map,
) -> np.ndarray:
    """Join what `search` gives for slices of the queries, which it compares with all `points`."""
    # With fewer queries than columns, reading the points would take longer than the product.
    step = max(BATCH_CELLS // len(points), min(points.shape[1], WIDE_COLUMNS))
    batches = [slice(start, start + step) for start in range(0, n_queries, step)]
    return np.concatenate(list(map_threads(search, batches)))


def smallest(distance: np.ndarray, k: int) -> np.ndarray:
    """Return the `k` best matches of each row of a float32 matrix, in any order.

    They lie in the `k` groups of columns with the smallest minima, and a minimum is several
    times cheaper than a partition.
    """
    m, n = distance.shape
    size = max(1, math.isqrt(n // (2 * k)))
    n_groups = n // size
    minima = distance[:, : size * n_groups].reshape(m, size, n_groups).min(axis=1)
    groups = positions(_best(_matches(minima, np.arange(n_groups)), k))
    members = (groups[:, None] + n_groups * np.arange(size)[:, None]).reshape(m, -1)
    columns = np.hstack([members, np.tile(np.arange(size * n_groups, n), (m, 1))])
    # Several times faster than take_along_axis.
    row_step, column_step = (stride // distance.itemsize for stride in distance.strides)
    values = distance.ravel("K").take(columns * column_step + row_step * np.arange(m)[:, None])
    return _best(_matches(values, columns), k)


def positions(matches: np.ndarray) -> np.ndarray:
    """Return the rows that matches name."""
    return matches.astype(np.int32)


def _matches(distance: np.ndarray, position: np.ndarray) -> np.ndarray:
    matches = distance.view(np.int32).astype(np.int64, order="C")
    matches <<= 32
    matches |= position
    return matches


def _best(matches: np.ndarray, k: int) -> np.ndarray:
    matches.partition(min(k, matches.shape[1]) - 1)
    return matches[:, :k].copy()


def _row_by_row(points: np.ndarray, k: int, map_threads: Map) -> np.ndarray:
    def search(batch: slice) -> np.ndarray:
        return smallest(squared_distances(points[batch], points), k)

    return in_batches(search, len(points), points, map_threads)


def _each_pair_once(points: np.ndarray, k: int, map_threads: Map) -> np.ndarray:
    """Compute only the blocks on and above the diagonal, and read each in both directions."""
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(points), BLOCK_ROWS)]

    def search(pair: tuple[slice, slice]) -> list[tuple[slice, np.ndarray]]:
        a, b = pair
        distance = squared_distances(points[a], points[b])
        mirrored = [] if a is b else [(b, smallest(distance.T, k) + a.start)]
        return [(a, smallest(distance, k) + b.start), *mirrored]

    matches = np.full((len(points), k), np.iinfo(np.int64).max)
    for results in map_threads(search, combinations_with_replacement(blocks, 2)):
        for rows, found in results:
            matches[rows] = _best(np.hstack([matches[rows], found]), k)
    return matches
