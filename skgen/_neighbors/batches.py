"""Neighbour queries in fixed batches, each on one thread.

A library that splits a query among its own threads breaks ties differently for each number of
them, and does not notice Ctrl-C until it is done.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_n_cores = cache(cpu_count)


def _set_openmp_threads(count: int) -> None:
    _libraries().select(user_api="openmp").limit(limits=count)  # for the calling thread alone


@contextmanager
def single_threads(set_threads: Callable[[int], None]) -> Iterator[ThreadPoolExecutor]:
    """Give as many workers as OpenMP may use here; each calls ``set_threads(1)`` first."""
    allowed = [library["num_threads"] for library in _libraries().select(user_api="openmp").info()]
    pool = ThreadPoolExecutor(min([_n_cores(), *allowed]), initializer=set_threads, initargs=(1,))
    # scikit-learn sets and restores this too, which would race between the workers.
    with _libraries().limit(limits=1, user_api="blas"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def in_batches(
    search: Callable[[np.ndarray], np.ndarray],
    queries: np.ndarray,
    order: np.ndarray,
    batch_size: int,
    set_threads: Callable[[int], None] = _set_openmp_threads,
) -> np.ndarray:
    """Return the positions that `search` gives for each query, visiting the queries in `order`."""
    batches = np.array_split(order, -(-len(order) // batch_size))
    with single_threads(set_threads) as pool:
        found = np.concatenate(
            list(pool.map(lambda b: search(queries[b]).astype(np.int32), batches))
        )
    result = np.empty_like(found)
    result[order] = found
    return result
