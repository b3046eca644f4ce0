"""Runs spread over processes or a Dask cluster, with one thread each."""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor

from .._core.threads import one_thread
from ._extras import require
from ._runs import Outcome, Run, perform

# Read when a library loads. TensorFlow's pools are out of threadpoolctl's reach.
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"], "1"
)
IDLE_SECONDS = 20  # after which a worker leaves, as it must if its parent was killed
CONNECT_SECONDS = 15
WORKER_WAIT_SECONDS = 60
POLL_SECONDS = 5

Finished = Generator[tuple[str, Outcome]]


def perform_all(runs: list[Run], n_jobs: int | None, scheduler: str | None) -> Finished:
    """Yield each run's key and outcome as soon as it ends. A model's runs start in order."""
    if scheduler and runs:
        yield from _on_cluster(runs, scheduler)
    elif (n_workers := effective_n_jobs(n_jobs)) > 1:
        yield from _in_processes(runs, min(n_workers, len(runs)))
    else:
        yield from map(_perform_here, runs)


def limit_threads() -> None:
    """Give one thread to each library that this process has yet to load."""
    os.environ.update(ONE_THREAD)


def _perform_here(run: Run) -> tuple[str, Outcome]:
    with one_thread():
        return run.key, perform(run)


class _Queues:
    """Each model's waiting runs. A worker stays with one model while that has any.

    A model's first run in a process loads and compiles its engine, which for TensorFlow takes as
    long as many runs. One shared queue would make every worker pay for every engine.
    """

    def __init__(self, runs: list[Run]) -> None:
        self._waiting: dict[str, deque[Run]] = defaultdict(deque)
        for run in runs:
            self._waiting[run.model].append(run)
        self.seconds: dict[str, list[float]] = defaultdict(list)  # of the finished runs

    def take(self, own: str | None, hands: Counter[str]) -> Run | None:
        """Give a run to a worker that has done model `own`; `hands` counts the other workers."""
        if own is None or not self._waiting[own]:
            wanted = [model for model in self._waiting if self._needs_help(model, hands[model])]
            own = min(wanted, key=lambda x: hands[x] / len(self._waiting[x]), default=None)
        return None if own is None else self._waiting[own].popleft()

    def _needs_help(self, model: str, n_hands: int) -> bool:
        """Return whether its runs would outlast a newcomer's first, as far as is known."""
        n_waiting, seconds = len(self._waiting[model]), self.seconds[model]
        return n_waiting * seconds[-1] > n_hands * seconds[0] if seconds else n_waiting > 0


def _in_processes(runs: list[Run], n_workers: int) -> Finished:
    queues = _Queues(runs)
    busy: dict[Future, tuple[ProcessPoolExecutor, str]] = {}

    def start_next(worker: ProcessPoolExecutor, model: str | None) -> None:
        if run := queues.take(model, Counter(name for _, name in busy.values())):
            busy[worker.submit(_perform_here, run)] = worker, run.model

    with ExitStack() as stack:
        for _ in range(n_workers):
            worker = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, env=ONE_THREAD)
            stack.callback(worker.shutdown, kill_workers=True)
            start_next(worker, None)
        while busy:
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                (key, outcome), (worker, model) = future.result(), busy.pop(future)
                queues.seconds[model].append(outcome.seconds)
                start_next(worker, model)
                yield key, outcome


def _on_cluster(runs: list[Run], address: str) -> Finished:
    distributed = require("distributed", "dask")
    with distributed.Client(address, timeout=CONNECT_SECONDS) as client:
        waiting, under_way, n_left = iter(runs), set[Any](), len(runs)
        while n_left:
            # Each run carries its table, so the scheduler gets only a few at a time.
            room = max(0, 2 * _count_threads(client) - len(under_way))
            tasks = (partial(_perform_remotely, run) for run in islice(waiting, room))
            under_way |= {client.submit(task, pure=False) for task in tasks}
            try:
                future = distributed.wait(under_way, POLL_SECONDS, "FIRST_COMPLETED").done.pop()
                finished = future.result(POLL_SECONDS)  # redone if its worker has just died
            except TimeoutError:
                continue
            except Exception as error:  # a run reports its own errors, so this one is Dask's
                raise ChildProcessError(f"The cluster lost a run: {error}") from error
            under_way.remove(future)
            yield finished
            n_left -= 1


def _count_threads(client: Any) -> int:
    """Wait for a worker, as Dask keeps runs queued for ever on a cluster that has none left."""
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
    except TimeoutError:
        message = f"The cluster has had no worker for {WORKER_WAIT_SECONDS} seconds."
        raise ChildProcessError(message) from None
    return max(1, sum(client.nthreads().values()))


def _perform_remotely(run: Run) -> tuple[str, Outcome]:
    limit_threads()
    return _perform_here(run)
