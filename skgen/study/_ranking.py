"""One table's models in the order of their test errors."""

from itertools import combinations

import numpy as np
import pandas as pd

from ._statistics import CorrectedT, judge, paired_differences

RANKING_COLUMNS = [
    "table", "model", "arm", "splits", "test_mae", "ci_low", "ci_high", "behind", "behind_low",
    "behind_high", "verdict", "seconds", "formula", "formula_mae",
]  # fmt: skip


def rank_models(runs: pd.DataFrame, test: CorrectedT) -> pd.DataFrame:
    """Rank the finished runs of one table, which also have a column ``scale``."""
    arms = [its_runs for _, its_runs in runs.groupby(["model", "arm"], sort=False)]
    # Splits differ more than models do, so a mean over fewer of them cannot win.
    arms.sort(key=lambda arm: (-len(arm), arm.test_mae.mean()))
    best_arms: dict[str, pd.DataFrame] = {}
    for arm in arms:
        best_arms.setdefault(arm.model.iloc[0], arm)
    ranking = pd.DataFrame(_summarize(arm, test) for arm in best_arms.values())

    seeds = runs.seed.unique()
    errors = [
        arm.set_index("seed").test_mae.reindex(seeds).to_numpy() for arm in best_arms.values()
    ]
    # Any model could have come first, so all pairs count as comparisons. The best's are the first.
    family = [paired_differences(b, a, runs.scale.median()) for a, b in combinations(errors, 2)]
    gaps = judge(test, family).iloc[: len(errors) - 1]
    return ranking.assign(
        behind=np.r_[0, gaps.difference],
        behind_low=np.r_[0, gaps.ci_low],
        behind_high=np.r_[0, gaps.ci_high],
        verdict=["best", *gaps.verdict],
    )


def _summarize(arm: pd.DataFrame, test: CorrectedT) -> dict[str, object]:
    typical = arm.sort_values("test_mae", kind="stable").iloc[(len(arm) - 1) // 2]
    low, high = test.interval(arm.test_mae.to_numpy())
    return {
        **typical[["table", "model", "arm", "formula"]],
        "splits": len(arm),
        "test_mae": arm.test_mae.mean(),
        "ci_low": max(low, 0.0),
        "ci_high": high,
        "seconds": arm.seconds.median(),
        "formula_mae": typical.test_mae if typical.formula else np.nan,
    }
