"""A study's comparisons in plain sentences."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ._results import Study
from ._statistics import seeds_needed

MAX_WARNINGS = 5


def verdict(study: Study) -> str:
    """Say for each table, model and arm whether the arm beat its control, and what failed."""
    comparisons, lines = study.compare(), []
    for table, runs in study.runs.groupby("table", sort=False):
        rows = comparisons[comparisons.table == table]
        lines.append(f"{table}: {headline(rows)}")
        lines += [f"  {row.model}, {row.arm}: {_describe(row)}" for row in rows.itertuples()]
        for (model, arm), failed in runs[runs.status == "failed"].groupby(["model", "arm"]):
            reason = failed.error.iloc[0].splitlines()[0]
            lines.append(f"  {model}, {arm}: {len(failed)} run(s) FAILED. {reason}")
        lines += [f"  Warning: {note}" for note in distinct_warnings(runs)]
    return "\n".join(lines)


def distinct_warnings(runs: pd.DataFrame) -> list[str]:
    """List the commonest warnings of these runs, each with the number of runs that gave it."""
    counts = Counter(note for notes in runs.warning for note in notes.splitlines())
    return [f"{note} ({n} run(s))" for note, n in counts.most_common(MAX_WARNINGS)]


def headline(comparisons: pd.DataFrame) -> str:
    """Sum up the comparisons of one table."""
    if not comparisons.pairs.any():
        return "there is no pair of finished runs to compare."
    needed = seeds_needed((comparisons.pairs > 0).sum())
    counts = comparisons.verdict.value_counts().reindex(
        ["better", "worse", "unclear"], fill_value=0
    )
    if comparisons.pairs.max() < needed:
        return f"too few seeds for a verdict; it takes {needed} or more."
    return (
        f"of {len(comparisons)} arm(s), {counts.better} better than the control, "
        f"{counts.worse} worse, {counts.unclear} with no clear difference."
    )


def _describe(row: Any) -> str:
    if not row.pairs:
        return f"no seed has a result for both it and {row.control}."
    unit, form = (row.control_median, "+.1%") if row.control_median else (1, "+.3g")
    finding = "no clear difference from" if row.verdict == "unclear" else f"{row.verdict} than"
    interval = f"95% CI {row.ci_low / unit:{form}} to {row.ci_high / unit:{form}}, "
    return (
        f"{finding} {row.control}; test MAE {row.difference / unit:{form}} "
        f"({interval if np.isfinite(row.ci_low) else ''}Holm p = {row.wilcoxon_holm_p:.2g})"
        + (f", on only {row.pairs} of {row.pairs + row.lost} seeds" if row.lost else "")
    )
