"""CorrectedFormulaRegressor at its defaults beside Operon: test MAE, CPU time and nodes.

Operon picks from its front by description length, for which it is told the noise that a random
forest leaves out of bag. Its closest fit, the far end of that front, is scored too. It gets
standardized columns, which it needs, and its nodes do not count that scaling. Ours gets raw ones.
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
from .tables import HELD_OUT, TABLES, TUNING, Split, load_split
from .timing import on_single_threads, print_table

ROWS = 2000
NEARLY_CONSTANT = ("bioavailability", "ppb", "toxicity")  # no formula does much better there


def _error_and_time(model: Any, split: Split) -> tuple[float, float]:
    X, y, X_test, y_test = map(np.asfortranarray, split)
    started = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - started
    return float(np.mean(abs(model.predict(X_test) - y_test))), seconds


def run_operon(table: str, seed: int) -> dict[str, float]:
    """Return Operon's MAE, seconds and nodes on one split, and its closest fit's MAE and nodes."""
    split = load_split(table, seed, ROWS)
    forest = RandomForestRegressor(50, oob_score=True, random_state=seed).fit(*split[:2])
    noise = float(np.std(forest.oob_prediction_ - split.y_train))
    model = operon(seed).set_params(objectives=["r2", "length"], uncertainty=[noise])
    mae, seconds = _error_and_time(model, split)
    closest = min(model.pareto_front_, key=lambda entry: entry["mean_squared_error"])["tree"]
    errors = model.evaluate_model(closest, np.asfortranarray(split.X_test)) - split.y_test
    size, closest_size = (
        nodes(sympy.sympify(model.get_model_string(tree, 8).replace("^", "**")))
        for tree in (model.model_, closest)
    )
    results = {"mae": mae, "seconds": seconds, "nodes": size}
    return results | {"closest_mae": float(np.mean(abs(errors))), "closest_nodes": closest_size}


def run_ours(table: str, seed: int, **params: int) -> dict[str, float]:
    """Return our MAE, seconds and nodes on one split."""
    split = load_split(table, seed, ROWS, standardize=False)
    CorrectedFormulaRegressor(generations=2).fit(*split[:2])  # loads the compiled code
    model = CorrectedFormulaRegressor(random_state=seed, **params)
    mae, seconds = _error_and_time(model, split)
    return {"our_mae": mae, "our_seconds": seconds, "our_nodes": nodes(export_sympy(model))}


def compare(table: str, seed: int, cache: str | None) -> dict[str, float | str]:
    """Fit both on one split, and ours again without the correction."""
    peer, ours = Memory(cache, verbose=0).cache(run_operon)(table, seed), run_ours(table, seed)
    plain = run_ours(table, seed, k_neighbors=0)
    return {"table": table, **peer, **ours, "plain_mae": plain["our_mae"]}


def main() -> None:
    """Print each table's means over the splits, and the geometric mean of each half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--cache", help="a folder in which to keep Operon's results")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    tables = [table for table in TABLES if table not in NEARLY_CONSTANT]
    cases = [(table, seed, options.cache) for table in tables for seed in range(options.splits)]
    results = pd.DataFrame(on_single_threads(compare, cases, options.jobs))
    means = results.groupby("table", sort=False).mean()
    for name, half in {"tuning": TUNING, "held out": HELD_OUT, "all": TABLES}.items():
        means.loc[f"**{name}**"] = gmean(means.loc[means.index.intersection(half)])
    columns = {
        "Operon MAE": means.mae,
        "Our MAE / Operon's": means.our_mae / means.mae,
        "The same at `k_neighbors=0`": means.plain_mae / means.mae,
        "Our MAE / its closest fit's": means.our_mae / means.closest_mae,
        "Operon, s": means.seconds,
        "Our time / Operon's": means.our_seconds / means.seconds,
        "Our nodes": means.our_nodes.round(),
        "Operon nodes": means.nodes.round(),
        "Its closest fit's": means.closest_nodes.round(),
    }
    print_table(["Table", *columns], pd.DataFrame(columns).itertuples())


if __name__ == "__main__":
    main()
