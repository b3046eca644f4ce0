"""A study's results as tidy tables, the models' ranking and the arms' comparisons."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ._ranking import RANKING_COLUMNS, rank_models
from ._runs import Outcome
from ._splits import count_test_units
from ._statistics import CorrectedT, SignedRank, holm, judge, normality_p, paired_differences

LABELS = ["table", "model", "arm", "seed"]
CURVE_COLUMNS = ["table", "model", "arm", "step", "lower_quartile", "median", "upper_quartile"]
COMPARISON_COLUMNS = [
    "table", "model", "arm", "control", "pairs", "lost", "median", "control_median",
    "median_difference", "difference", "ci_low", "ci_high", "ks_p", "ks_holm_p", "wilcoxon_p",
    "wilcoxon_holm_p", "verdict", "p", "holm_p",
]  # fmt: skip


class Study:
    """The results of `run_study` or `load_study`.

    ``test_mae``, the mean absolute error on the test rows, is in the target's units.
    ``standardized_mae`` is that over the standard deviation of the run's training labels, before
    any noise is planted.

    Attributes
    ----------
    runs : DataFrame
        A row for each table, model, arm and seed: ``status`` ("done", "failed" or "pending"),
        the fitted model's ``test_mae`` and ``standardized_mae``, the ``steps`` of its curve, the
        ``seconds`` that it took, the ``error`` that ended it, any ``warning``, and the model's
        ``formula`` if it is one.
    settings : dict
        The protocol, the noise, the test size, each table's size and kind of split, each arm's
        estimator as text, and skgen's version.
    """

    def __init__(self, manifest: Mapping[str, Any], outcomes: Mapping[str, Outcome]) -> None:
        self.settings = {x: manifest[x] for x in manifest if x not in ("runs", "format_version")}
        entries = manifest["runs"]
        self._outcomes = [outcomes.get(entry["key"], Outcome()) for entry in entries]
        self.runs = pd.DataFrame(
            {
                **{label: entry[label] for label in LABELS},
                "status": "failed" if o.error else "pending" if np.isnan(o.test_mae) else "done",
                "test_mae": o.test_mae,
                "standardized_mae": o.test_mae / o.target_scale,
                "steps": len(o.curve),
                "seconds": o.seconds,
                "error": o.error,
                "warning": o.warning,
                "formula": o.formula,
            }
            for entry, o in zip(entries, self._outcomes, strict=True)
        )

    def __repr__(self) -> str:
        counts = ", ".join(f"{n} {status}" for status, n in self.runs.status.value_counts().items())
        return f"<Study of {len(self.runs)} runs: {counts}>"

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The test error after each epoch or generation, counted from 1: a row a run and step."""
        run = np.repeat(self.runs.index, self.runs.steps)
        labels = self.runs[LABELS].astype(dict.fromkeys(LABELS[:3], "category"))
        frame = labels.take(run).reset_index(drop=True)
        frame["step"] = frame.groupby(run).cumcount() + 1
        frame["test_mae"] = np.concatenate([o.curve for o in self._outcomes])
        scales = np.array([o.target_scale for o in self._outcomes])
        frame["standardized_mae"] = frame.test_mae / scales[run]
        return frame

    def errors_at(self, step: int) -> pd.Series:
        """Return each run's standardized test MAE after a step, in the order of `runs`.

        A run that ended earlier keeps its last value. Where no run of that table and model got so
        far, or the run has no curve, the value is NaN.
        """
        if step < 1:
            raise ValueError(f"step counts from 1, got {step}.")
        errors = pd.Series(
            o.curve[:step][-1] / o.target_scale if len(o.curve) else np.nan for o in self._outcomes
        )
        return errors.where(self.runs.groupby(LABELS[:2]).steps.transform("max") >= step)

    def median_curves(self) -> pd.DataFrame:
        """Return the median and quartiles over the seeds for each table, model, arm and step."""
        parts = []
        for (table, model), runs in self.runs[self.runs.steps > 0].groupby(LABELS[:2], sort=False):
            steps = np.arange(runs.steps.max())
            for arm, rows in runs.groupby("arm", sort=False).groups.items():
                outcomes = [self._outcomes[row] for row in rows]
                curves = [o.curve.take(steps, mode="clip") / o.target_scale for o in outcomes]
                low, median, high = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
                values = (table, model, arm, steps + 1, low, median, high)
                parts.append(pd.DataFrame(dict(zip(CURVE_COLUMNS, values, strict=True))))
        return _stack(parts, CURVE_COLUMNS)

    def ranking(self) -> pd.DataFrame:
        """Rank each table's models by their mean test error, each with its best arm.

        Returns
        -------
        DataFrame
            A row for each table and model, best first, in the target's units. Models that finished
            fewer splits than others come last, and those that finished none are left out.

            - ``splits``, ``seconds``: the finished runs, and their median time.
            - ``test_mae``, ``ci_low``, ``ci_high``: the mean error and its 95% interval. Most of
              that width is the luck of the table, which all models share, so do not compare two.
            - ``behind``, ``behind_low``, ``behind_high``: the paired difference from the best
              model, and its interval, widened for all pairs of models.
            - ``verdict``: "best"; "worse" if that interval is above 0; else "unclear". A model
              with failed runs can be "better" on the others.
            - ``formula``, ``formula_mae``: of the run with the median error.
        """
        done = self.runs.assign(scale=[o.target_scale for o in self._outcomes])
        parts = [
            rank_models(runs, self._corrected_test(table))
            for table, runs in done[done.status == "done"].groupby("table", sort=False)
        ]
        return _stack(parts, RANKING_COLUMNS)

    def compare(self, step: int | None = None, control: str | None = None) -> pd.DataFrame:
        """Compare each arm with its model's control, seed by seed, in standardized MAE.

        Parameters
        ----------
        step : int, default=None
            Compare the errors after this epoch or generation, not those of the fitted models.
        control : str, default=None
            The arm to compare with, in the models that have it. By default, each model's first.

        Returns
        -------
        DataFrame
            A row for each table, model and arm. Negative differences favour the arm.

            - ``pairs``, ``lost``: the seeds where both arms have a result, and the others.
            - ``median``, ``control_median``, ``median_difference``: over those pairs.
            - ``difference``, ``ci_low``, ``ci_high``: the mean paired difference and its 95%
              interval, widened for the number of comparisons on the table.
            - ``verdict``: "better" or "worse" if the interval excludes 0, else "unclear".
            - ``p``: the test behind both, Nadeau and Bengio's corrected t-test. Under the thesis'
              protocol it is Wilcoxon's, and ``difference`` is the Hodges-Lehmann estimate.
            - ``wilcoxon_p``: two-sided signed-rank test, which takes the splits for independent.
            - ``ks_p``: Kolmogorov-Smirnov test that the differences are normal.
            - ``holm_p``, ``wilcoxon_holm_p``, ``ks_holm_p``: adjusted over the table's comparisons.
        """
        if control is not None and control not in set(self.runs.arm):
            raise ValueError(f"control must be one of {list(self.runs.arm.unique())}: {control!r}.")
        errors = self.runs.standardized_mae if step is None else self.errors_at(step)
        parts = []
        for table, runs in self.runs.assign(mae=errors).groupby("table", sort=False):
            if step is not None:
                runs = runs[runs.groupby("model").mae.transform("count") > 0]
            if pairs := list(_pair_arms(runs, control)):
                rows, family = zip(*pairs, strict=True)
                part = pd.DataFrame(rows).join(judge(self._arm_test(table), family))
                for test in ("ks", "wilcoxon"):
                    part[f"{test}_holm_p"] = holm(part[f"{test}_p"].to_numpy())
                parts.append(part.assign(table=table))
        return _stack(parts, COMPARISON_COLUMNS)

    def _arm_test(self, table: str) -> CorrectedT | SignedRank:
        is_thesis = self.settings["protocol"] == "thesis"
        return SignedRank() if is_thesis else self._corrected_test(table)

    def _corrected_test(self, table: str) -> CorrectedT:
        n_units, split = (self.settings["tables"][table][x] for x in ("units", "split"))
        n_test = count_test_units(n_units, self.settings["test_size"])
        return CorrectedT(n_test / (n_units - n_test), n_units, forward=split == "time")


def _pair_arms(runs: pd.DataFrame, control: str | None) -> Iterator[tuple[dict, np.ndarray]]:
    """Yield for each arm of one table what needs no other comparison, and its differences."""
    for model, its_runs in runs.groupby("model", sort=False):
        # Every arm lists the same seeds in the same order.
        arms = {arm: mae.to_numpy() for arm, mae in its_runs.groupby("arm", sort=False).mae}
        base = next(iter(arms)) if control is None else control
        for arm in [arm for arm in arms if arm != base] if base in arms else []:
            differences = paired_differences(arms[arm], arms[base])
            both = ~np.isnan(arms[arm] + arms[base])
            median, base_median = (pd.Series(arms[x][both]).median() for x in (arm, base))
            row = {
                "model": model,
                "arm": arm,
                "control": base,
                "pairs": both.sum(),
                "lost": (~both).sum(),
                "median": median,
                "control_median": base_median,
                "median_difference": median - base_median,
                "ks_p": normality_p(differences),
                "wilcoxon_p": SignedRank().p_value(differences) if both.any() else np.nan,
            }
            yield row, differences


def _stack(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)
