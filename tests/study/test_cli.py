import os
import sys

import pandas as pd
import pytest

from skgen.study import default_models, load_study
from skgen.study._cli import main

from .models import make_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))  # the command limits threads
    X, y = make_table(n_rows=80)
    table = pd.DataFrame({"cost": y, "a": X[:, 0], "b": X[:, 2], "kind": ["u", "v"] * 40})
    table.to_csv("my table.CSV", sep=";", decimal=",", index=False)
    return tmp_path


THESIS = ["study", ".", "--target", "cost", "--preset", "thesis", "--models", "H1,GP"]
QUICK = [*THESIS, "--seeds", "2", "--epochs", "2", "--out", "."]


def test_a_study_in_the_folder_of_its_table(folder, capsys):
    assert main(QUICK) == 0
    assert "too few seeds" in capsys.readouterr().out
    first, written = load_study(folder), (folder / "results.csv").read_bytes()
    assert first.runs.arm.unique().tolist() == ["k=0", "k=20", "k=40"]
    assert first.settings["protocol"] == "thesis"
    assert first.runs.steps.tolist() == [2] * 12

    (folder / "results.csv").unlink()
    assert main(["report", "."]) == 0
    assert (folder / "results.csv").read_bytes() == written

    assert main([*QUICK, "--learning-rate-control"]) == 0
    assert "12/14 runs" in capsys.readouterr().err
    runs = load_study(folder).runs
    assert runs[runs.arm != "k=0, 2x rate"].seconds.tolist() == first.runs.seconds.tolist()


def test_the_default_study_ranks_every_model_and_shows_the_formula(folder, capsys):
    table = pd.read_csv("my table.CSV", sep=";", decimal=",")
    table.assign(cost=3 * table.a * table.b).to_excel("costs.xlsx", index=False)
    options = ["--target", "cost", "--seeds", "2", "--epochs", "8", "--out", "out"]
    assert main(["study", "costs.xlsx", *options]) == 0
    ranking = load_study("out").ranking()
    assert set(ranking.model) == {*default_models(), "boosting", "constant"}
    for text in capsys.readouterr().out, (folder / "out/report.html").read_text("utf-8"):
        parts = ["Best: formula", "boosting", "cost = 3*a*b", "Does the correction help?"]
        positions = [text.index(part) for part in parts]
        assert positions == sorted(positions)


@pytest.mark.parametrize(
    ("option", "setting"),
    [("--groups", "1 feature, 80 rows, tested on 2 splits of 16 groups"), ("--time", "2 later")],
)
def test_splits_by_a_column(capsys, option, setting):
    X, y = make_table(n_rows=80)
    pd.DataFrame({"week": list(range(16)) * 5, "a": X[:, 0], "y": y}).to_parquet("t.parquet")
    options = ["--models", "boosting", "--seeds", "2", "--out", "out"]
    assert main(["study", "t.parquet", option, "week", *options]) == 0
    assert setting in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["study", ".", "--out", "out"], "column 'kind': 'u' is not a number"),
        (["study", "absent.csv", "--out", "out"], "absent.csv"),
        ([*THESIS, "--models", "H9", "--out", "out"], "H1, H2, H3, GP, but no 'H9'"),
        ([*THESIS, "--categorical", "z", "--out", "out"], "no table has a feature 'z'"),
        ([*THESIS, "--groups", "z", "--out", "out"], "no column 'z'"),
        (["report", "out"], "holds no study"),
    ],
)
def test_bad_input(folder, capsys, arguments, message):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert not (folder / "out").exists()


def test_the_users_report_stops_it_before_any_run(folder, capsys):
    (folder / "report.html").write_text("mine")
    assert main(QUICK) == 2
    assert "will not be overwritten" in capsys.readouterr().err
    assert sorted(path.name for path in folder.iterdir()) == ["my table.CSV", "report.html"]


@pytest.mark.parametrize("module", ["jinja2", "matplotlib", "clevercsv", "pyarrow"])
def test_a_missing_extra_is_named(monkeypatch, capsys, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert main(QUICK) == 2
    assert 'pip install ".[study]"' in capsys.readouterr().err


def test_missing_dask_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main([*QUICK, "--scheduler", "never-used"]) == 2
    assert 'pip install ".[dask]"' in capsys.readouterr().err
