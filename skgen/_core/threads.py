"""Pools of threads, and the limits on BLAS' and OpenMP's own."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any

from joblib import cpu_count, effective_n_jobs
from threadpoolctl import ThreadpoolController

from .interrupts import raise_pending

Map = Callable[..., Iterator[Any]]

_n_cores = cache(cpu_count)
_lock = threading.Lock()
_holders: set[object] = set()
_shared_limits: dict[str, int] = {}  # from before the first holder, by library file


@contextmanager
def thread_map(n_jobs: int | None) -> Iterator[tuple[Map, int]]:
    """Give a ``map`` and its number of threads, in each of which BLAS uses one thread.

    numba's own threads would not survive a fork.
    """
    n_threads = effective_n_jobs(n_jobs)
    pool = ThreadPoolExecutor(n_threads, initializer=_limit_worker)
    with one_thread("blas"):
        try:
            yield partial(_interruptible_map, pool.map if n_threads > 1 else map), n_threads
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def one_thread(user_api: str | None = None) -> Iterator[None]:
    """Hold "blas", "openmp" or both to one thread, so that round-off and ties do not vary.

    Blocks may nest, and overlap on several threads. A limit that belongs to the calling thread is
    restored at once. One that the process shares, as OpenBLAS' and Windows' OpenMP's are, is
    restored when the last block ends.
    """
    holder, own_limits = object(), dict[str, int]()
    try:
        with _lock:
            _holders.add(holder)
            if limits := {file: n for file, n in _limits(user_api).items() if n > 1}:
                own_limits, seen_elsewhere = dict(limits), _limits_of_a_new_thread()
                _set_limits(dict.fromkeys(limits, 1))
                for file, n in _limits_of_a_new_thread().items():
                    if file in limits and n != seen_elsewhere[file]:
                        _shared_limits.setdefault(file, own_limits.pop(file))
        yield
    finally:
        with _lock:
            _holders.discard(holder)
            if not _holders:
                own_limits |= _shared_limits
                _shared_limits.clear()
            _set_limits(own_limits)


def allowed_threads() -> int:
    """Return how many threads work without an ``n_jobs`` may take: as many as OpenMP would."""
    return min([_n_cores(), *_limits("openmp").values()])


def _interruptible_map(plain_map: Map, *arguments: Iterable[Any]) -> Iterator[Any]:
    def checked(result: Any) -> Any:
        raise_pending()
        return result

    return map(checked, plain_map(*arguments))


def _limit_worker() -> None:
    """Limit a BLAS that counts its threads for each caller, as MKL may."""
    with _lock:
        _set_limits({file: 1 for file, n in _limits("blas").items() if n > 1})


def _limits(user_api: str | None = None) -> dict[str, int]:
    found = [i for i in _libraries(len(sys.modules)).info() if user_api in (None, i["user_api"])]
    return {library["filepath"]: library["num_threads"] or 1 for library in found}


def _limits_of_a_new_thread() -> dict[str, int]:
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_limits).result()


def _set_limits(limits: dict[str, int]) -> None:
    for file, n in limits.items():
        library = _libraries(len(sys.modules)).select(filepath=file)
        library.limit(limits=n)
        # threadpoolctl 3.8 ignores all other threads' limits until a block ends on this one.
        with library.limit():
            pass


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> ThreadpoolController:
    """Find the loaded libraries, which takes longer than many a fit, only after new imports."""
    return ThreadpoolController()
