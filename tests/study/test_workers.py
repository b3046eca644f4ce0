import asyncio
import os
from collections import Counter
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context

import dask
import pandas as pd
import pytest
from distributed import LocalCluster, Worker

from skgen.study import _workers, load_study, run_study
from skgen.study._runs import Run

from .models import ARMS, Probe, fits, make_table

TABLES = {"line": make_table()}


def results(folder, fault=None, **options):
    model = {"probe": Probe(str(folder), fault=fault)}
    return run_study(TABLES, model, ARMS, seeds=4, **options).runs.drop(columns="seconds")


def test_two_jobs_give_the_same_results_on_one_thread_each(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "7")
    parallel = results(tmp_path, n_jobs=2)
    _, processes, threads = zip(*fits(tmp_path), strict=True)
    assert str(os.getpid()) not in processes
    assert set(threads) == {"1"}
    pd.testing.assert_frame_equal(parallel, results(tmp_path))
    assert os.environ["TF_NUM_INTRAOP_THREADS"] == "7"


def test_each_worker_begins_with_a_model_of_its_own_and_a_dead_one_is_an_error(tmp_path):
    first, second = folders = [tmp_path / name for name in ("first", "second")]
    for folder in folders:
        folder.mkdir()
    models = {"waits": Probe(str(first), fault="wait"), "dies": Probe(str(second), fault="die")}
    with pytest.raises(BrokenExecutor):
        run_study(TABLES, models, {"only": {}}, seeds=4, n_jobs=2, out=tmp_path / "out")
    assert [seed for seed, *_ in fits(second)] == ["0", "1", "2"]
    assert len({process for _, process, _ in fits(second)}) == 1
    assert load_study(tmp_path / "out").runs.status[4:].tolist() == ["done"] * 2 + ["pending"] * 2


def test_a_worker_joins_a_model_only_where_that_pays():
    queues = _workers._Queues([Run(str(i), "slow to load", *[None] * 4) for i in range(9)])
    queues.seconds["slow to load"] = [8.0, 1.0]
    one_other = Counter(["slow to load"])
    assert queues.take(None, one_other).key == "0"  # 9 s of runs, against 8 s to start
    assert queues.take(None, one_other) is None
    assert queues.take("slow to load", one_other).key == "1"
    assert queues.take(None, Counter()).key == "2"


def work(address):
    async def until_closed():
        async with Worker(address, nthreads=1, host="127.0.0.1", dashboard=False) as worker:
            await worker.finished()

    asyncio.run(until_closed())


@contextmanager
def cluster(n_workers, deaths_allowed):
    """A scheduler and its workers. A dead one stays dead, as a restart would race with the end."""
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": deaths_allowed}),
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as local,
        ExitStack() as stack,
    ):
        for _ in range(n_workers):
            worker = get_context("spawn").Process(target=work, args=[local.scheduler_address])
            worker.start()
            stack.callback(worker.join)
            stack.callback(worker.kill)
        local.wait_for_workers(n_workers, timeout=120)
        yield local.scheduler_address


def test_a_cluster_survives_a_worker_that_dies(tmp_path):
    with cluster(n_workers=2, deaths_allowed=3) as address:
        remote = results(tmp_path, "die once", scheduler=address, out=tmp_path / "out")
    assert (tmp_path / "died").exists()
    assert str(os.getpid()) not in {process for _, process, _ in fits(tmp_path)}
    pd.testing.assert_frame_equal(remote, results(tmp_path))
    assert set(load_study(tmp_path / "out").runs.status) == {"done"}


def test_a_lone_worker_does_the_runs_and_a_lost_run_is_an_error(tmp_path):
    model = {"probe": Probe(str(tmp_path), fault="die")}
    with (
        cluster(n_workers=1, deaths_allowed=0) as address,
        pytest.raises(ChildProcessError, match="The cluster lost a run"),
    ):
        run_study(TABLES, model, {"only": {}}, seeds=[2], scheduler=address)


def test_a_cluster_that_has_lost_its_last_worker_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(_workers, "WORKER_WAIT_SECONDS", 1)
    monkeypatch.setattr(_workers, "POLL_SECONDS", 1)
    with (
        cluster(n_workers=1, deaths_allowed=3) as address,
        pytest.raises(ChildProcessError, match="no worker for 1 seconds"),
    ):
        results(tmp_path, "die", scheduler=address, out=tmp_path / "out")
    assert "pending" in set(load_study(tmp_path / "out").runs.status)
