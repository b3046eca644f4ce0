import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer

from skgen.study import _store, load_study, run_study, write_report
from skgen.study._fingerprint import fingerprint
from skgen.study._runs import Outcome
from skgen.study._store import Store

from .models import ARMS, Probe, fits, make_table, wait_for
from .test_report import SAVED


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


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: {},
        lambda record: None,
        lambda record: [record],
        lambda record: {"format_version": 1},
        lambda record: record | {"format_version": "2"},
        lambda record: record | {"runs": [{}], "test_mae": None},
        lambda record: record | {"tables": {}, "curve": ["a"]},
    ],
)
def test_json_of_another_shape_is_a_damaged_file(tmp_path, damage):
    first, folder = study(tmp_path, seeds=1), tmp_path / "out"
    run, manifest = next(folder.rglob("runs/*.json")), next(folder.rglob("manifest.json"))
    run.write_text(json.dumps(damage(json.loads(run.read_text()))))
    assert sorted(load_study(folder).runs.status) == ["done", "pending"]
    manifest.write_text(json.dumps(damage(json.loads(manifest.read_text()))))
    with pytest.raises(FileNotFoundError, match="damaged"):
        load_study(folder)
    pd.testing.assert_frame_equal(results(study(tmp_path, seeds=1)), results(first))
    assert len(fits(tmp_path)) == 3


def test_another_releases_study_is_set_aside(tmp_path):
    shutil.copytree(SAVED, tmp_path / "out")
    with pytest.warns(UserWarning, match=r"a study by skgen 0\.1\.0.* done afresh") as notes:
        new = study(tmp_path, seeds=1)
    assert load_study(tmp_path / "out").runs.equals(new.runs)
    kept = str(notes[0].message).partition("skgen report ")[2]
    assert load_study(kept).runs.equals(load_study(SAVED).runs)


def test_a_first_format_study_of_the_thesis_models_keeps_the_thesis_tests(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    assert load_study(tmp_path).settings["protocol"] == "default"
    (manifest,) = tmp_path.rglob("manifest.json")
    manifest.write_text(manifest.read_text().replace('"network"', '"H2"'))
    assert load_study(tmp_path).settings["protocol"] == "thesis"


def test_files_that_windows_holds_open(tmp_path, monkeypatch):
    refusals, replace = {"manifest.json": 2, "results.csv": 99}, Path.replace

    def as_on_windows(source, target):
        if refusals.get(target.name):
            refusals[target.name] -= 1
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr(_store, "REPLACE_PAUSES", (0, 0, 0))
    with pytest.raises(PermissionError, match=r"results\.csv\. If another program has it open"):
        write_report(study(tmp_path, seeds=1), tmp_path / "out")
    assert set(load_study(tmp_path / "out").runs.status) == {"done"}
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "report.html",
        "skgen-study",
    ]
