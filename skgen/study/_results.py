"""A study's results as tidy tables, and the comparisons between its arms."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ._runs import Outcome
from ._statistics import ALPHA, holm, paired_statistics

LABELS = ["table", "model", "arm", "seed"]
CURVE_COLUMNS = ["table", "model", "arm", "step", "lower_quartile", "median", "upper_quartile"]
COMPARISON_COLUMNS = [
    "table", "model", "arm", "control", "pairs", "lost", "median", "control_median",
    "median_difference", "difference", "ci_low", "ci_high", "ks_p", "ks_holm_p", "wilcoxon_p",
    "wilcoxon_holm_p", "verdict",
]  # fmt: skip


class Study:
    """The results of `run_study` or `load_study`.

    ``test_mae`` is in the target's units. ``standardized_mae`` is that over the standard deviation
    of the run's training labels, before any noise is planted; all statistics are in this unit.

    Attributes
    ----------
    runs : DataFrame
        A row for each table, model, arm and seed: ``status`` ("done", "failed" or "pending"),
        the fitted model's ``test_mae`` and ``standardized_mae``, the ``steps`` of its curve, the
        ``seconds`` that it took, the ``error`` that ended it, and any ``warning``.
    settings : dict
        The noise, the test size, the tables' sizes and skgen's version.
    """

    def __init__(self, manifest: Mapping[str, Any], outcomes: Mapping[str, Outcome]) -> None:
        self.settings = {name: value for name, value in manifest.items() if name != "runs"}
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
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=CURVE_COLUMNS)

    def compare(self, step: int | None = None, control: str | None = None) -> pd.DataFrame:
        """Compare each arm with its model's control, seed by seed.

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
            - ``difference``, ``ci_low``, ``ci_high``: the Hodges-Lehmann estimate of the paired
              difference and its 95% interval, which is infinite below 6 pairs.
            - ``ks_p``: Kolmogorov-Smirnov test that the differences are normal.
            - ``wilcoxon_p``: two-sided signed-rank test.
            - ``ks_holm_p``, ``wilcoxon_holm_p``: adjusted over the comparisons of one table.
            - ``verdict``: "better" or "worse" if ``wilcoxon_holm_p`` is below 0.05, else "unclear".
        """
        if control is not None and control not in set(self.runs.arm):
            raise ValueError(f"control must be one of {list(self.runs.arm.unique())}: {control!r}.")
        result = pd.DataFrame(self._pair_arms(step, control), columns=COMPARISON_COLUMNS)
        for test in ("ks", "wilcoxon"):
            raw = result[f"{test}_p"].astype(float).groupby(result.table)
            result[f"{test}_holm_p"] = raw.transform(lambda p: holm(p.to_numpy()))
        direction = np.where(result.difference < 0, "better", "worse")
        clear = (result.wilcoxon_holm_p < ALPHA) & (result.difference != 0)
        result["verdict"] = np.where(clear, direction, "unclear")
        return result

    def _pair_arms(self, step: int | None, control: str | None) -> Iterator[dict[str, Any]]:
        errors = self.runs.standardized_mae if step is None else self.errors_at(step)
        for (table, model), runs in self.runs.assign(mae=errors).groupby(LABELS[:2], sort=False):
            # Every arm lists the same seeds in the same order.
            arms = {arm: mae.to_numpy() for arm, mae in runs.groupby("arm", sort=False).mae}
            base = next(iter(arms)) if control is None else control
            if base not in arms or (step is not None and runs.mae.isna().all()):
                continue
            for arm in (arm for arm in arms if arm != base):
                row = paired_statistics(arms[arm], arms[base])
                labels = {"table": table, "model": model, "arm": arm, "control": base}
                yield {**labels, **row, "lost": len(arms[arm]) - row["pairs"]}
