"""CorrectedFormulaRegressor at its defaults beside Operon: test MAE, CPU time and nodes.

Operon picks from its front by description length, for which it is told the noise that a random
forest leaves out of bag. It gets standardized columns, which it needs, and its nodes do not count
that scaling. Ours gets the raw columns.
"""

import argparse
import time
from typing import Any

import numpy as np
import pandas as pd
import sympy
from joblib import Memory
from scipy.stats import gmean
from sklearn.ensemble import RandomForestRegressor

from skgen import CorrectedFormulaRegressor, export_sympy

from .feynman import nodes
from .peers import operon
from .tables import HELD_OUT, TUNING, Split, load_split
from .timing import on_single_threads, print_table

ROWS = 2000
NEARLY_CONSTANT = ("bioavailability", "ppb", "toxicity")  # no formula does much better there


def _error_and_time(model: Any, split: Split) -> tuple[float, float]:
    X, y, X_test, y_test = map(np.asfortranarray, split)
    started = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - started
    return float(np.mean(abs(model.predict(X_test) - y_test))), seconds


def run_operon(table: str, seed: int) -> tuple[float, float, int]:
    """Return Operon's MAE, seconds and nodes on one split."""
    split = load_split(table, seed, ROWS)
    forest = RandomForestRegressor(50, oob_score=True, random_state=seed).fit(*split[:2])
    noise = float(np.std(forest.oob_prediction_ - split.y_train))
    model = operon(seed).set_params(objectives=["r2", "length"], uncertainty=[noise])
    scores = _error_and_time(model, split)
    text = model.get_model_string(model.model_, 8).replace("^", "**")
    return *scores, nodes(sympy.sympify(text))


def run_ours(table: str, seed: int, k: int) -> tuple[float, float, int]:
    """Return our MAE, seconds and nodes on one split."""
    split = load_split(table, seed, ROWS, standardize=False)
    CorrectedFormulaRegressor(generations=2).fit(*split[:2])  # loads the compiled code
    model = CorrectedFormulaRegressor(k_neighbors=k, random_state=seed)
    return *_error_and_time(model, split), nodes(export_sympy(model))


def compare(table: str, seed: int, k: int, cache: str | None) -> list[float | str]:
    """Fit both on one split; Operon's results are kept in the folder `cache`."""
    peer = Memory(cache, verbose=0).cache(run_operon)
    return [table, *peer(table, seed), *run_ours(table, seed, k)]


def main() -> None:
    """Print each table's means over the splits, and the geometric mean of each half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--k-neighbors", type=int, default=CorrectedFormulaRegressor().k_neighbors)
    parser.add_argument("--cache", help="a folder in which to keep Operon's results")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    halves = {
        name: [table for table in tables if table not in NEARLY_CONSTANT]
        for name, tables in {
            "tuning": TUNING,
            "held out": HELD_OUT,
            "all": TUNING + HELD_OUT,
        }.items()
    }
    cases = [
        (table, seed, options.k_neighbors, options.cache)
        for table in halves["all"]
        for seed in range(options.splits)
    ]
    results = pd.DataFrame(on_single_threads(compare, cases, options.jobs))
    means = results.groupby(0, sort=False).mean()
    for name, tables in halves.items():
        means.loc[f"**{name}**"] = gmean(means.loc[tables])
    header = ["Table", "Operon MAE", "Our MAE / Operon's", "Operon, s", "Our time / Operon's"]
    print_table(
        [*header, "Operon nodes", "Our nodes"],
        (
            (name, mae, our_mae / mae, seconds, our_seconds / seconds, round(size), round(our_size))
            for name, mae, seconds, size, our_mae, our_seconds, our_size in means.itertuples()
        ),
    )


if __name__ == "__main__":
    main()
