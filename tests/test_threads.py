import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from skgen._core import threads
from skgen._core.threads import one_thread, thread_map
from skgen._neighbors.search import nearest_neighbors


def limits(user_api=None):
    found = ThreadpoolController().info()
    return {info["num_threads"] for info in found if user_api in (None, info["user_api"])}


@pytest.fixture(autouse=True)
def two_threads():
    """Start from two threads, as a process does that has set no limit."""
    before = threads._limits()
    threads._set_limits(dict.fromkeys(before, 2))
    yield
    threads._set_limits(before)


@pytest.mark.parametrize("first_to_leave", ["main", "other"])
def test_overlapping_blocks_hold_and_then_restore(first_to_leave):
    with ThreadPoolExecutor(1) as other, ExitStack() as here, ExitStack() as there:
        before = other.submit(limits).result()
        here.enter_context(one_thread())
        other.submit(there.enter_context, one_thread()).result()
        if first_to_leave == "main":
            here.close()
            assert other.submit(limits).result() == {1}
        other.submit(there.close).result()
        if first_to_leave == "other":
            assert limits() == {1}
        here.close()
        assert (limits(), other.submit(limits).result()) == ({2}, before)


@pytest.mark.parametrize("state", [threading.local, type("Shared", (), {})], ids=["own", "shared"])
def test_openmp_of_either_scope(state, monkeypatch):
    """Windows' OpenMP has one limit for the process, where the others have one for each thread."""
    openmp = state()
    monkeypatch.setattr(threads, "_limits", lambda api=None: {"n": getattr(openmp, "n", 4)})
    monkeypatch.setattr(threads, "_set_limits", lambda limits: vars(openmp).update(limits))
    with ThreadPoolExecutor(1) as other, ExitStack() as there:
        with one_thread():
            other.submit(there.enter_context, one_thread()).result()
        assert other.submit(threads._limits).result() == {"n": 1}
        other.submit(there.close).result()
        assert threads._limits() == other.submit(threads._limits).result() == {"n": 4}
    monkeypatch.undo()


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_mapped_work_has_one_blas_thread(n_jobs):
    with thread_map(n_jobs) as (map_threads, n_threads):
        assert list(map_threads(limits, ["blas"] * 3)) == [{1}] * 3
    assert (n_threads, limits()) == (n_jobs, {2})


def test_overlapping_searches_restore_the_limits():
    points = np.random.default_rng(0).normal(size=(1500, 12))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: nearest_neighbors(points[:n], 5), [1500, 700, 1100] * 4))
    assert limits() == {2}
