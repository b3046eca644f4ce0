"""The files that a study leaves for people: results.csv and report.html."""

import base64
import io
import os
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from ._curves import plot_curves
from ._extras import require
from ._results import Study
from ._store import Store
from ._verdict import distinct_warnings, headline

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
    # The byte-order mark makes spreadsheets read names as UTF-8.
    store.write_output("results.csv", _csv(study, steps).encode("utf-8-sig", "replace"))
    store.write_output("report.html", _html(study, steps).encode("utf-8", "replace"))


def _csv(study: Study, steps: list[int]) -> str:
    # Without what depends on the machine, so that equal studies give equal files.
    results = study.runs.drop(columns=["seconds", "warning"])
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
    final, curves = study.compare(), study.median_curves()
    by_step = {step: study.compare(step) for step in steps}
    sections = [
        {
            "name": table,
            **study.settings["tables"][table],
            "headline": headline(final[final.table == table]),
            "comparisons": final[final.table == table].to_dict("records"),
            "during_training": _by_arm(by_step, table),
            "figure": _png(curves[curves.table == table]),
            "warnings": distinct_warnings(runs),
            "failures": runs[runs.status == "failed"].to_dict("records"),
        }
        for table, runs in study.runs.groupby("table", sort=False)
    ]
    return template.render(
        sections=sections,
        steps=steps,
        settings=study.settings,
        n_seeds=study.runs.seed.nunique(),
        counts=study.runs.status.value_counts().to_dict(),
    )


def _by_arm(by_step: dict[int, pd.DataFrame], table: str) -> dict[Any, dict[int, Any]]:
    cells: dict[Any, dict[int, Any]] = {}
    for step, comparisons in by_step.items():
        for row in comparisons[comparisons.table == table].to_dict("records"):
            cells.setdefault((row["model"], row["arm"]), {})[step] = row
    return cells


def _png(curves: pd.DataFrame) -> str:
    if curves.empty:
        return ""
    image = io.BytesIO()
    plot_curves(curves).savefig(image, format="png", dpi=192)  # two dots for each of the page's
    return base64.b64encode(image.getvalue()).decode()
