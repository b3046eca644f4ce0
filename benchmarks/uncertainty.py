"""The ensemble's quantiles beside CatBoost's, and its label qualities beside cleanlab's.

``python -m benchmarks.uncertainty [PART ...]``, where a part is ``intervals`` or ``labels``.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from skgen import CorrectedEnsembleRegressor

from .ensemble import ours, with_means
from .mixed_tables import MIXED, MIXED_HALVES, MIXED_SEEDS, read_table
from .network import Table, run_parts
from .peer_runs import (
    DECILES,
    SQUARED,
    TENFOLD,
    clean_split,
    noisy_split,
    peer_run,
    true_labels,
)
from .tables import TABLES


def _winkler(ends: np.ndarray, y: np.ndarray) -> float:
    """Return the width of 90% intervals, plus 20 times the distance of each miss."""
    low, high = ends.T
    return float(np.mean(high - low + 20 * abs(y - np.clip(y, low, high))))


def _pinball(deciles: np.ndarray, y: np.ndarray) -> float:
    residual = y[:, None] - deciles
    return float(np.mean(np.maximum(DECILES * residual, (DECILES - 1) * residual)))


def _covered(ends: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (ends[:, 0] <= y) & (y <= ends[:, 1])


def intervals() -> Iterator[Table]:
    """Score the quantiles on one split, as CatBoost's are slow, and their coverage on three."""
    scores, coverages = {}, []
    for table in MIXED:
        model, (_, _, X, y) = ours(table, 0, SQUARED).model, clean_split(table, 0)
        interval, deciles = (
            peer_run(name, table, 0, "clean")[0] for name in ("interval", "deciles")
        )
        scores[table] = [
            _winkler(model.predict_interval(X), y) / _winkler(interval, y),
            _pinball(model.predict_quantiles(X, DECILES), y) / _pinball(deciles, y),
        ]
        for seed in MIXED_SEEDS:
            run, (_, _, X, y) = ours(table, seed, SQUARED), clean_split(table, seed)
            inside = [_covered(run.model.predict_interval(X, c), y) for c in (0.5, 0.9, 0.99)]
            fifths = np.array_split(np.argsort(run.predicted), 5)
            coverages.append(
                [*np.mean(inside, axis=1), *(inside[1][rows].mean() for rows in fifths)]
            )
    yield (
        "Over CatBoost's",
        ["Table", "Interval score", "Pinball loss"],
        with_means(scores, MIXED_HALVES),
    )
    header = ["50%", "90%", "99%", "90%, lowest fifth", "2nd", "3rd", "4th", "highest"]
    yield "Mean coverage", header, [list(np.mean(coverages, axis=0))]
    yield (
        "Coverage of 90% on hotel's last 30% of dates",
        ["No groups", "Months as groups"],
        [_later_dates()],
    )


def _later_dates() -> list[float]:
    table = read_table("hotel").sort_values("arrival_date")
    X, y, n = table.iloc[:, :-1], table.iloc[:, -1].to_numpy(), round(0.7 * len(table))
    rows = np.random.default_rng(0).choice(n, 3_000, replace=False)
    months = pd.to_datetime(X["arrival_date"]).dt.to_period("M").to_numpy()[rows]
    models = (
        CorrectedEnsembleRegressor(random_state=0).fit(X.iloc[rows], y[rows], groups=groups)
        for groups in (None, months)
    )
    return [_covered(model.predict_interval(X[n:]), y[n:]).mean() for model in models]


def labels() -> Iterator[Table]:
    """Find planted errors on one split, beside both of cleanlab's scores on 5-fold boosting."""
    from cleanlab.regression.rank import get_label_quality_scores

    rows = []
    for kind, tables in {"mixed": MIXED, "numeric": TABLES}.items():
        for setting in "swap", "gross", TENFOLD:
            precisions, flagged = [], []
            for table in tables:
                y = noisy_split(table, 0, setting).y_train
                given = true_labels(table, 0, setting)
                quality = ours(table, 0, setting, loss="squared_error").model.label_quality_
                predicted = peer_run("out of fold", table, 0, setting)[0]
                theirs = [
                    get_label_quality_scores(y, predicted, method=m) for m in ("outre", "residual")
                ]
                if (y != given).any():
                    precisions.append(
                        [average_precision_score(y != given, -q) for q in (quality, *theirs)]
                    )
                flagged += list((y != given)[quality < 0.5])
            rows.append([kind, setting, *np.mean(precisions, axis=0), np.mean(flagged)])
    header = [
        "Tables",
        "Errors",
        "Ours",
        "cleanlab outre",
        "cleanlab residual",
        "Planted, of quality < 0.5",
    ]
    yield "Mean average precision", header, rows


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_parts(__doc__, [intervals, labels], n_default=2)
