import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer

from skgen.study import load_study, run_study
from skgen.study._fingerprint import fingerprint
from skgen.study._runs import Outcome
from skgen.study._store import Store

from .models import ARMS, Probe, fits, make_table, wait_for


def study(folder, table=None, fault=None, **options):
    options = {"arms": ARMS, "seeds": 4, "out": Path(folder) / "out", **options}
    model = Probe(str(folder), fault=fault)
    return run_study({"line": table or make_table()}, {"probe": model}, **options)


def results(study):
    return study.runs.drop(columns="seconds")


@pytest.fixture
def waiting_process(tmp_path):
    """A study in another process, held inside its third run."""
    code = f"from {__name__} import study; study({str(tmp_path)!r}, fault='wait')"
    with subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2]) as process:
        try:
            wait_for(tmp_path / "waiting")
            yield process
        finally:
            process.kill()


def test_resumes_after_a_kill(tmp_path, waiting_process):
    waiting_process.kill()
    waiting_process.wait()
    assert load_study(tmp_path / "out").runs.status.tolist() == ["done"] * 2 + ["pending"] * 6
    (tmp_path / "go").touch()
    resumed = study(tmp_path, fault="wait")
    assert len(fits(tmp_path)) == 3 + 6
    pd.testing.assert_frame_equal(results(resumed), results(study(tmp_path, out=None)))


def test_two_processes_share_a_folder(tmp_path, waiting_process):
    other = study(tmp_path, seeds=3)
    (tmp_path / "go").touch()
    both = study(tmp_path, fault="wait")
    assert waiting_process.wait() == 0
    pd.testing.assert_frame_equal(results(load_study(tmp_path / "out")), results(both))
    pd.testing.assert_frame_equal(study(tmp_path, seeds=3).runs, other.runs)


def test_half_written_files_are_done_again(tmp_path):
    first = study(tmp_path)
    files = sorted((tmp_path / "out").rglob("runs/*.json"))
    for path in [files[0], *(tmp_path / "out").rglob("manifest.json")]:
        path.write_bytes(path.read_bytes()[:40])
    files[1].rename(files[1].with_name(".left.partial"))
    pd.testing.assert_frame_equal(results(study(tmp_path)), results(first))
    assert len(fits(tmp_path)) == 8 + 2


def test_more_seeds_and_arms_reuse_the_old_runs(tmp_path):
    study(tmp_path, seeds=3)
    study(tmp_path, seeds=4)
    assert [seed for seed, *_ in fits(tmp_path)[6:]] == ["3", "3"]
    assert len(study(tmp_path, seeds=2, arms={**ARMS, "new": {"alpha": 5}}).runs) == 6
    assert len(fits(tmp_path)) == 8 + 2


X, y = make_table()
ONE_CELL = np.eye(*X.shape) * [1e-12, 0, 0]


@pytest.mark.parametrize(
    "change",
    [
        {"table": (X + ONE_CELL, y)},
        {"table": (X, y + ONE_CELL[:, 0])},
        {"table": (X[::-1], y[::-1])},
        {"noise": "swap"},
        {"test_size": 0.31},
        {"arms": {"light": {"alpha": 1.001}, "heavy": {"alpha": 999.0}}},
    ],
)
def test_changes_never_reuse_runs(tmp_path, change):
    study(tmp_path, seeds=1)
    study(tmp_path, seeds=1, **change)
    assert len(fits(tmp_path)) == 4


def test_fingerprint_sees_functions_and_frozen_models():
    def scaled(factor):
        return FunctionTransformer(lambda X: factor * X)

    assert fingerprint(scaled(2)) == fingerprint(scaled(2)) != fingerprint(scaled(3))
    frozen = [FrozenEstimator(Ridge().fit(*make_table(seed))) for seed in (0, 1)]
    assert fingerprint(frozen[0]) != fingerprint(frozen[1])


def test_failures_are_saved_and_tried_again(tmp_path):
    study(tmp_path, fault="raise")
    assert (load_study(tmp_path / "out").runs.status == "failed").sum() == 2
    study(tmp_path, fault="raise")
    assert len(fits(tmp_path)) == 8 + 2


def test_a_failure_never_replaces_a_result(tmp_path):
    Store(tmp_path).save_run("key", Outcome(1.5, 1.0))
    Store(tmp_path).save_run("key", Outcome(error="MemoryError"))
    assert Store(tmp_path).load_run("key").test_mae == 1.5


def test_refuses_a_later_format(tmp_path):
    study(tmp_path, seeds=1)
    (manifest,) = (tmp_path / "out").rglob("manifest.json")
    manifest.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        study(tmp_path, seeds=1)
    assert json.loads(manifest.read_text()) == {"format_version": 99}
