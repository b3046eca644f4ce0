"""The files that a study leaves for people: results.csv and report.html."""

import base64
import io
import os
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from ._curves import plot_curves
from ._extras import require
from ._findings import findings
from ._ranking_figure import plot_ranking
from ._results import Study
from ._store import Store

OUTPUTS = ("results.csv", "report.html")
STEPS = (10, 50, 100, 150, 200, 500)  # from 50 on, those of the thesis' tables


def write_report(study: Study, folder: str | os.PathLike[str]) -> None:
    """Write ``results.csv`` and a self-contained ``report.html``.

    Raises
    ------
    FileExistsError
        If the folder has a file of either name that no study wrote, or that was edited.
    """
    store = Store(folder)
    for name in OUTPUTS:
        store.check_writable(name)
    steps = [step for step in STEPS if step <= study.runs.steps.max()]
    store.write_output("report.html", _html(study, steps).encode("utf-8", "replace"))
    # Last, as a spreadsheet may have it locked. The byte-order mark makes one read it as UTF-8.
    store.write_output("results.csv", _csv(study, steps).encode("utf-8-sig", "replace"))


def _csv(study: Study, steps: list[int]) -> str:
    # Without what depends on the machine, so that equal studies give equal files.
    results = study.runs.drop(columns=["seconds", "warning", "formula"])
    for step in steps:
        results[f"standardized_mae_at_{step}"] = study.errors_at(step)
    for name in ("table", "model", "arm", "error"):
        # A spreadsheet takes a cell that starts so for a formula, also after a semicolon where
        # that is its separator.
        results[name] = results[name].str.replace(
            r"(^|[;\t\r\n])(?=\s*[=+\-@])", r"\1'", regex=True
        )
    return results.to_csv(index=False, lineterminator="\r\n")


def _html(study: Study, steps: list[int]) -> str:
    jinja2 = require("jinja2", "study")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["number"] = lambda x, spec: format(x, spec) if np.isfinite(x) else "n/a"
    template = environment.from_string((files(__package__) / "report.html").read_text("utf-8"))
    curves, by_step = study.median_curves(), {step: study.compare(step) for step in steps}
    failed = study.runs[study.runs.status == "failed"]
    sections = [
        {
            **table._asdict(),
            "ranking_figure": _png(plot_ranking, table.ranking),
            "during_training": _by_arm(by_step, table.name),
            "curves_figure": _png(plot_curves, curves[curves.table == table.name]),
            "failed_runs": failed[failed.table == table.name],
        }
        for table in findings(study)
    ]
    return template.render(
        sections=sections,
        steps=steps,
        settings=study.settings,
        counts=study.runs.status.value_counts().to_dict(),
    )


def _by_arm(by_step: dict[int, pd.DataFrame], table: str) -> dict[Any, dict[int, Any]]:
    cells: dict[Any, dict[int, Any]] = {}
    for step, comparisons in by_step.items():
        for row in comparisons[comparisons.table == table].to_dict("records"):
            cells.setdefault((row["model"], row["arm"]), {})[step] = row
    return cells


def _png(plot: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> str:
    if rows.empty:
        return ""
    image = io.BytesIO()
    plot(rows).savefig(image, format="png", dpi=192)  # two dots for each of the page's
    return base64.b64encode(image.getvalue()).decode()
