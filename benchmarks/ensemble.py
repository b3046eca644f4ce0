"""The ensemble's error beside its peers', and what its parts and its correction contribute.

``python -m benchmarks.ensemble [PART ...]``, where a part is ``mixed``, ``strong``, ``numeric``,
``correction`` or ``ablation``; the first by default.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from scipy.stats import gmean

from skgen import NOISE_KINDS, CorrectedEnsembleRegressor
from skgen.ensemble import _regressor, _settings

from .mixed_tables import MIXED, MIXED_HALVES, MIXED_HELD_OUT, MIXED_SEEDS
from .network import Table, run_parts
from .peer_runs import SQUARED, clean_split, noisy_split, peer_run
from .tables import HELD_OUT, TABLES, TUNING

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "error_against_time.png"
NUMERIC_HALVES = {"tuning": TUNING, "held out": HELD_OUT, "all": TABLES}
TABM_TABLES = ("doctor_visits", "fuel", "wage")  # it was stopped after 8 minutes on computers
NUMERIC_SEEDS = (0, 1)
# Each takes a part out of the ensemble's settings.
ABLATIONS = {
    "untrained networks": lambda s: replace(
        s, networks=replace(s.networks, n_steps=1), min_cycle_gain=1
    ),
    "no trees but the scouts": lambda s: replace(s, trees=replace(s.trees, n_rounds=1)),
    "no embeddings of categories": lambda s: replace(s, networks=replace(s.networks, max_slots=0)),
    "no periodic embeddings": lambda s: replace(s, networks=replace(s.networks, n_waved=0)),
    "no early stop": lambda s: replace(s, min_cycle_gain=-np.inf),
    "no neighbours": lambda s: replace(
        s, trust=replace(s.trust, neighbor_say=0, group_prior=0, evenness=(-2, -1))
    ),
}


class Run(NamedTuple):
    """One fit of the ensemble."""

    model: CorrectedEnsembleRegressor
    predicted: np.ndarray
    seconds: float  # of CPU time


@cache
def ours(table: str, seed: int, setting: str, without: str | None = None, **params: Any) -> Run:
    """Fit at the defaults, but for the setting's loss, `params` and one of the `ABLATIONS`."""
    X, y, X_test, _ = noisy_split(table, seed, setting)
    loss = "squared_error" if setting == SQUARED else "absolute_error"
    model = CorrectedEnsembleRegressor(**{"loss": loss, "random_state": seed} | params)
    with ExitStack() as stack:
        if without:
            settings = ABLATIONS[without](_settings.choose_settings(len(y), effort=1))
            stack.enter_context(
                mock.patch.object(_regressor, "choose_settings", return_value=settings)
            )
        start = time.process_time()
        predicted = model.fit(X, y).predict(X_test)
    return Run(model, predicted, time.process_time() - start)


def error(table: str, setting: str, seeds: Sequence[int], peer: str = "", **variant: Any) -> float:
    """Return the RMSE in the squared setting and else the MAE, as a geometric mean over splits."""
    power, errors = 2 if setting == SQUARED else 1, []
    for seed in seeds:
        predicted = (
            peer_run(peer, table, seed, setting)[0]
            if peer
            else ours(table, seed, setting, **variant).predicted
        )
        errors.append(
            np.mean(abs(predicted - clean_split(table, seed).y_test) ** power) ** (1 / power)
        )
    return float(gmean(errors))


def with_means(rows: dict[str, list[float]], halves: dict[str, Sequence[str]]) -> list[list[Any]]:
    """List each table's row, and then the geometric means of the halves."""
    means = {f"**{half}**": gmean([rows[t] for t in tables]) for half, tables in halves.items()}
    return [[name, *row] for name, row in (rows | means).items()]


def mixed() -> Iterator[Table]:
    """Compare with CatBoost on the mixed tables, and show LightGBM beside it."""
    rows = {}
    for table in MIXED:
        of = partial(error, table, seeds=MIXED_SEEDS)
        rows[table] = [
            of(setting, peer=peer) / of(setting, peer="CatBoost")
            for peer in ("", "LightGBM")
            for setting in (SQUARED, "clean", "swap")
        ]
    header = ["Table", "RMSE", "MAE", "MAE, swap"]
    yield (
        "Over CatBoost's",
        [*header, *(f"LightGBM's {h}" for h in header[1:])],
        with_means(rows, MIXED_HALVES),
    )
    runs = [(ours(t, s, SQUARED).model, clean_split(t, s)) for t in MIXED for s in MIXED_SEEDS]
    totals = [model.predict(split.X_train).sum() / split.y_train.sum() for model, split in runs]
    flagged = [np.mean(model.label_quality_ < 0.5) for model, _ in runs]
    header = ["Lowest total over the labels'", "Highest", "Most rows with a quality below 0.5"]
    yield "On the training rows of any split", header, [[min(totals), max(totals), max(flagged)]]


def strong() -> Iterator[Table]:
    """Compare with all peers on one split of the held-out mixed tables, and draw that."""
    peers = "LightGBM", "CatBoost", "CatBoost, tuned", "RealMLP", "RealMLP, bagged"
    ours(MIXED_HELD_OUT[0], 1, SQUARED)  # loads the compiled code
    rows = {
        table: [error(table, SQUARED, [0]) / error(table, SQUARED, [0], peer) for peer in peers]
        for table in MIXED_HELD_OUT
    }
    mine = gmean([ours(table, 0, SQUARED).seconds for table in MIXED_HELD_OUT])
    theirs = [gmean([peer_run(p, t, 0, SQUARED)[1] for t in MIXED_HELD_OUT]) for p in peers]
    lines = with_means(rows, {"RMSE": MIXED_HELD_OUT})
    _draw(["skgen's ensemble", *peers], [mine, *theirs], [1, *(1 / np.array(lines[-1][1:]))])
    lines.append(["**CPU time**", *(mine / np.array(theirs))])
    yield "Ours over each peer's", ["Table", *peers], lines
    lines = [
        [
            table,
            error(table, SQUARED, [0]) / error(table, SQUARED, [0], "TabM"),
            ours(table, 0, SQUARED).seconds / peer_run("TabM", table, 0, SQUARED)[1],
        ]
        for table in TABM_TABLES
    ]
    yield "Ours over TabM's", ["Table", "RMSE", "CPU time"], lines


def _draw(names: list[str], seconds: list[float], errors: list[float]) -> None:
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(6.4, 3.2), layout="constrained")
    ax.scatter(seconds, errors, c=["#0072B2", *["#999999"] * (len(names) - 1)], s=50)
    for name, place in zip(names, zip(seconds, errors, strict=True), strict=True):
        ax.annotate(name, place, (0, 7), textcoords="offset points", ha="center")
    ax.set(xscale="log", xlabel="CPU seconds to fit and predict", ylabel="Test RMSE over ours")
    ax.margins(0.15)
    figure.savefig(FIGURE, dpi=110)


def numeric() -> Iterator[Table]:
    """Show the MAE on the numeric tables under each noise, and what the default loss adds."""
    rows = {}
    for table in TABLES:
        absolute = [error(table, noise, NUMERIC_SEEDS) for noise in NOISE_KINDS]
        default = [error(table, noise, [0], loss="squared_error") for noise in NOISE_KINDS]
        ratio = gmean(default) / gmean([error(table, noise, [0]) for noise in NOISE_KINDS])
        peers = [error(table, "clean", [0]) / error(table, "clean", [0], "CatBoost")]
        rows[table] = [*absolute, ratio, *peers]
    header = ["Table", *NOISE_KINDS, "Default loss over absolute", "Clean, over CatBoost's"]
    yield "Test MAE in standard deviations", header, with_means(rows, NUMERIC_HALVES)


def correction() -> Iterator[Table]:
    """Compare with ``k_neighbors=0``, with and without the neighbours' part in the correction."""
    rows = {
        table: [
            error(table, setting, seeds, **variant) / error(table, setting, seeds, k_neighbors=0)
            for setting, seeds in ((SQUARED, MIXED_SEEDS), ("swap", [0]))
            for variant in ({}, {"without": "no neighbours"})
        ]
        for table in (*MIXED, *TABLES)
    }
    header = ["Table", "Clean RMSE", "No neighbours", "Swap MAE", "No neighbours"]
    yield "Over k=0's", header, with_means(rows, {"mixed": MIXED, "numeric": TABLES})


def ablation() -> Iterator[Table]:
    """Take out one part at a time, on one split of the mixed tables."""
    rows = []
    ours(MIXED[0], 1, SQUARED)  # loads the compiled code
    for name in list(ABLATIONS)[:-1]:
        errors = [error(t, SQUARED, [0], without=name) / error(t, SQUARED, [0]) for t in MIXED]
        times = [
            ours(t, 0, SQUARED, without=name).seconds / ours(t, 0, SQUARED).seconds for t in MIXED
        ]
        rows.append([name, gmean(errors), max(errors), gmean(times)])
    yield "Over the whole ensemble's", ["With", "RMSE", "Worst table", "CPU time"], rows


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    run_parts(__doc__, [mixed, strong, numeric, correction, ablation], n_default=1)
