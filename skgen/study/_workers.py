"""Runs spread over processes or a Dask cluster, with one thread each."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.externals.loky import process_executor

from .._core.threads import one_thread
from ._extras import require
from ._runs import Outcome, Run, perform

# Read when a library loads. TensorFlow's pools are out of threadpoolctl's reach.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS")
MAX_WORKER_GROWTH = 700_000_000  # bytes, after its first run
CONNECT_SECONDS = 15
WORKER_WAIT_SECONDS = 60


def perform_all(
    runs: list[Run], n_jobs: int | None, scheduler: str | None
) -> Generator[tuple[str, Outcome]]:
    """Start the runs in order, and yield each one's key and outcome as soon as it ends."""
    if not runs:
        return
    with _cluster(scheduler) if scheduler else parallel_config():
        n_jobs = -1 if scheduler else n_jobs
        task = _perform_in_worker if effective_n_jobs(n_jobs) > 1 else _perform_here
        # No batches, which would hold back finished runs; no memory maps, which a kill leaves
        # behind. Workers whose parent was killed leave once they are idle.
        yield from Parallel(
            n_jobs,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            idle_worker_timeout=20,
        )(delayed(task)(run) for run in runs)


def limit_threads() -> None:
    """Give one thread to each library that this process has yet to load."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))


def _perform_in_worker(run: Run) -> tuple[str, Outcome]:
    limit_threads()
    # loky replaces a worker that has grown by 300 MB, and has no public setting for it. Here the
    # growth is compiled code, which a new worker would have to load and compile again.
    process_executor._MAX_MEMORY_LEAK_SIZE = MAX_WORKER_GROWTH
    return _perform_here(run)


def _perform_here(run: Run) -> tuple[str, Outcome]:
    with one_thread():
        return run.key, perform(run)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    distributed = require("distributed", "dask")
    with (
        distributed.Client(address, timeout=CONNECT_SECONDS) as client,
        parallel_config(
            "dask", client=client, wait_for_workers_timeout=WORKER_WAIT_SECONDS
        ) as config,
    ):
        backend, count_jobs = config["backend"], config["backend"].effective_n_jobs
        # With one job joblib would do the runs here, and not on a cluster's only worker.
        backend.effective_n_jobs = lambda n_jobs: max(2, count_jobs(n_jobs))
        backend.submit = _reporting_lost_tasks(backend.submit)
        yield


def _reporting_lost_tasks(submit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a task that Dask gives up on an error; joblib would wait for it forever."""

    def submit_and_watch(task: Any, callback: Callable[[Any], None]) -> Any:
        def report(future: Any) -> None:
            if future.exception():
                callback(ChildProcessError(f"The cluster lost a run: {future.exception()}"))

        future = submit(task, callback=callback)
        future.add_done_callback(report)
        return future

    return submit_and_watch
