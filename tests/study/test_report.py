import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skgen.study import load_study, plot_curves, plot_ranking, run_study, verdict, write_report

from .models import ARMS, Probe, make_table
from .test_statistics import study_of

SAVED = Path(__file__).parent / "saved_0.1.0"


@pytest.fixture(scope="module")
def saved():
    return load_study(SAVED)


def test_opens_a_folder_of_the_first_release(saved, tmp_path):
    assert saved.runs.status.tolist() == ["done"] * 4
    assert len(saved.curves) == 4 * 10
    write_report(saved, tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "results.csv"), pd.read_csv(SAVED / "expected.csv")
    )
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"{saved.compare().difference[0]:+.4f}" in page
    links = re.findall(r'(?:src|href)="([^"]{5})', page)
    assert sorted(links) == ["data:", "data:"]


def test_opens_a_folder_of_format_2():
    folder = SAVED.with_name("saved_format_2")
    study = load_study(folder)
    expected = pd.read_csv(folder / "expected.csv").fillna({"formula": ""})
    pd.testing.assert_frame_equal(study.ranking(), expected)
    assert "3 splits of 12 groups by site" in verdict(study)
    assert len(study.curves) == 2 * 3 * 2


def test_figure_shows_the_medians(saved):
    curves = saved.median_curves().replace({"model": {"network": r"$\oops$"}})
    figure = plot_curves(curves)
    figure.draw_without_rendering()
    (ax,) = figure.axes
    assert [y for line in ax.lines for y in line.get_ydata()] == curves["median"].tolist()


def test_names_stay_text_and_failures_are_shown(tmp_path):
    names = ["=1+1", "<i>x</i>", "a;@b"]
    model = {"-m": Probe(str(tmp_path), fault="raise")}
    study = run_study(dict.fromkeys(names, make_table()), model, ARMS, seeds=3)
    write_report(study, tmp_path)
    results = pd.read_csv(tmp_path / "results.csv")
    assert results.table.unique().tolist() == ["'=1+1", "<i>x</i>", "a;'@b"]
    assert set(results.model) == {"'-m"}
    assert (results.status == "failed").sum() == 6
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<i>" not in page
    assert "&lt;i&gt;x" in page
    assert "RuntimeError: no &lt;b&gt;luck" in page


def test_never_replaces_the_users_files(saved, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_report(saved, tmp_path)
    write_report(saved, tmp_path)
    with (tmp_path / "results.csv").open("a") as file:
        file.write("my remark")
    with pytest.raises(FileExistsError, match=r"results\.csv .* edited"):
        write_report(saved, tmp_path)
    assert (tmp_path / "results.csv").read_bytes().endswith(b"my remark")
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_reports_an_unfinished_study(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    write_report(load_study(tmp_path), tmp_path)
    assert "4 run(s) are still to do" in (tmp_path / "report.html").read_text("utf-8")


def test_a_bar_crosses_the_best_models_line_where_the_verdict_is_unclear():
    errors = {"$best": [1, 4, 2], "near": [3, 3, 4], "far": [6, 9.1, 6.9], "wild": [1e30] * 3}
    ranking = study_of({(name, "a"): x for name, x in errors.items()}).ranking()
    figure = plot_ranking(ranking)
    figure.draw_without_rendering()
    (ax,) = figure.axes
    (line, _), *marks = (np.array(line.get_xdata()) for line in ax.lines)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(errors)
    assert [low <= line <= high for low, high in marks[::2]] == [True, True, False, False]
    assert np.ravel(marks[1:6:2]) == pytest.approx([7 / 3, 10 / 3, 22 / 3])
    assert ax.get_xlim()[1] < 10
