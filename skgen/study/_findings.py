"""A table's results in words, once for the terminal and the report."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._results import Study

MAX_WARNINGS = 5
FEW_SPLITS = 6  # up to here, more of them narrow the intervals much
VERDICTS = {"best": "best", "better": "better", "worse": "worse", "unclear": "no clear difference"}
_CORRECTION_ARM = re.compile(r"k=\d+")


class Findings(NamedTuple):
    """What a study found on one table. Each line is a table's row, by the columns' headings."""

    name: str
    setting: str
    answer: str
    ranking: pd.DataFrame  # with a column "label"
    ranking_lines: list[dict[str, str]]
    formulas: dict[str, str]  # by caption
    arm_question: str
    arm_answer: str
    comparisons: pd.DataFrame
    arm_lines: list[dict[str, str]]
    failures: list[str]
    warnings: list[str]


def findings(study: Study) -> Iterator[Findings]:
    """Word each table's results."""
    rankings, all_comparisons = study.ranking(), study.compare()
    for name, runs in study.runs.groupby("table", sort=False):
        facts, n_splits = study.settings["tables"][name], runs.seed.nunique()
        ranking = rankings[rankings.table == name]
        several = ranking.model.map(runs.groupby("model").arm.nunique()) > 1
        ranking = ranking.assign(
            label=ranking.model.mask(several, ranking.model + ", " + ranking.arm)
        )
        comparisons = all_comparisons[all_comparisons.table == name]
        corrected = comparisons[
            (comparisons.control == "k=0") & comparisons.arm.map(_CORRECTION_ARM.fullmatch).notna()
        ]
        needed = study._arm_test(name).pairs_needed(max(1, (comparisons.pairs > 0).sum()))
        yield Findings(
            name=name,
            setting=_setting(facts, n_splits),
            answer=_answer(ranking),
            ranking=ranking,
            ranking_lines=[_ranking_line(row, n_splits) for row in ranking.itertuples()],
            formulas={
                f"{row.label}, on a typical split (test MAE {amount(row.formula_mae)})": (
                    f"{facts['target'] or 'y'} = {row.formula}"
                )
                for row in ranking[ranking.formula != ""].itertuples()
            },
            arm_question="Does the correction help?" if len(corrected) else "Is any arm better?",
            arm_answer=_arm_answer(corrected if len(corrected) else comparisons, needed),
            comparisons=comparisons,
            arm_lines=[_arm_line(row) for row in comparisons.itertuples()],
            failures=_failures(runs),
            warnings=_warnings(runs),
        )


def amount(value: float, digits: int = 3, sign: str = "") -> str:
    """Write significant digits, so that no end of an interval is rounded to 0."""
    rounded = float(f"{value:.{digits}g}")
    if not 1e-4 <= abs(rounded) < 1e12:
        return f"{rounded:{sign}.{digits}g}" if rounded else "0"
    return f"{rounded:{sign},.{max(0, digits - 1 - int(np.floor(np.log10(abs(rounded)))))}f}"


def _setting(facts: dict[str, Any], n_splits: int) -> str:
    column = facts["split_column"]
    splits = {
        "rows": "random split(s)"
        + ", with copies kept together" * (facts["units"] < facts["rows"]),
        "groups": f"split(s) of {facts['units']:,} groups" + f" by {column}" * bool(column),
        "time": "later period(s)" + f" of {column}" * bool(column),
    }[facts["split"]].replace("(s)", "s" * (n_splits > 1))
    target = f"predicting {facts['target']} from " if facts["target"] else ""
    features = f"{facts['features']:,} feature" + "s" * (facts["features"] > 1)
    return f"{target}{features}, {facts['rows']:,} rows, tested on {n_splits} {splits}"


def _answer(ranking: pd.DataFrame) -> str:
    if ranking.empty:
        return "No run has finished."
    best, others = ranking.iloc[0], ranking.iloc[1:]
    error = amount(best.test_mae)
    if np.isfinite(best.ci_high):
        error += f" (95% interval {amount(best.ci_low)} to {amount(best.ci_high)})"
    if others.empty:
        return f"The mean absolute error (MAE) of {best.model} on test rows is {error}."
    close = others.model[others.verdict != "worse"]
    rest = (
        f"Not clearly worse: {_listed(close)}." if len(close) else "All others are clearly worse."
    )
    if len(close) and best.splits <= FEW_SPLITS:
        rest += " More splits would tell more."
    return f"Best: {best.model}, with a mean absolute error (MAE) of {error} on test rows. {rest}"


def _ranking_line(row: Any, n_splits: int) -> dict[str, str]:
    behind = _with_interval(row.behind, row.behind_low, row.behind_high)
    return {
        "Model": row.label,
        "Test MAE": amount(row.test_mae),
        "Behind the best (95% interval)": "" if row.verdict == "best" else behind,
        "Fit time": f"{amount(row.seconds, 2)} s",
        "Verdict": VERDICTS[row.verdict] + _on_only(row.splits, n_splits),
    }


def _arm_answer(comparisons: pd.DataFrame, needed: int) -> str:
    if not comparisons.pairs.any():
        return "There is no pair of finished runs to compare."
    if comparisons.pairs.max() < needed:
        return f"There are too few seeds for a verdict; it takes {needed} or more."
    labels = comparisons.model + " (" + comparisons.arm + ")"
    found = [
        f"Clearly {verdict}: {_listed(labels[comparisons.verdict == verdict])}."
        for verdict in ("better", "worse")
        if (comparisons.verdict == verdict).any()
    ]
    return " ".join(found) or "No clear difference; the intervals show how large one could be."


def _arm_line(row: Any) -> dict[str, str]:
    factor, unit = (100 / row.control_median, "%") if row.control_median > 0 else (1, "")
    change = _with_interval(
        factor * row.difference, factor * row.ci_low, factor * row.ci_high, unit
    )
    return {
        "Model": f"{row.model}, {row.arm}",
        "Against": row.control,
        "Change in test MAE (95% interval)": change,
        "Verdict": VERDICTS[row.verdict] + _on_only(row.pairs, row.pairs + row.lost),
    }


def _with_interval(value: float, low: float, high: float, unit: str = "") -> str:
    if np.isnan(value):
        return "n/a"
    middle, start, end = (amount(x, 2, "+") + unit for x in (value, low, high))
    return f"{middle} ({start} to {end})" if np.isfinite(high) else middle


def _on_only(n_finished: int, n_splits: int) -> str:
    return f", on only {n_finished} of {n_splits} splits" if n_finished < n_splits else ""


def _listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _failures(runs: pd.DataFrame) -> list[str]:
    return [
        f"{model}, {arm}: {len(failed)} run(s) FAILED. {failed.error.iloc[0].splitlines()[0]}"
        for (model, arm), failed in runs[runs.status == "failed"].groupby(["model", "arm"])
    ]


def _warnings(runs: pd.DataFrame) -> list[str]:
    counts = Counter(note for notes in runs.warning for note in notes.splitlines())
    return [f"{note} ({n} run(s))" for note, n in counts.most_common(MAX_WARNINGS)]
