"""CorrectedFormulaRegressor at its defaults beside Operon: test MAE, time and nodes.

Operon gets standardized columns, which it needs, and its nodes do not count that scaling. Ours gets
the raw columns.
"""

import argparse

import numpy as np
import pandas as pd
import sympy
from scipy.stats import gmean

from skgen import CorrectedFormulaRegressor, export_sympy

from .feynman import nodes
from .peers import operon
from .tables import HELD_OUT, TABLES, TUNING, load_split
from .timing import on_single_threads, print_table, seconds

ROWS = 2000


def compare(table: str, seed: int) -> list[float | str]:
    """Fit both on one split, and return Operon's MAE, seconds and nodes, and then ours."""
    scaled, raw = (load_split(table, seed, ROWS, standardize=flag) for flag in (True, False))
    CorrectedFormulaRegressor(generations=2).fit(*raw[:2])  # loads the compiled code
    peer, ours = operon(seed), CorrectedFormulaRegressor(random_state=seed)
    row: list[float | str] = [table]
    for model, split in (peer, scaled), (ours, raw):
        X, y, X_test, y_test = map(np.asfortranarray, split)
        time = seconds(lambda model=model, X=X, y=y: model.fit(X, y))
        text = None if model is ours else peer.get_model_string(peer.model_, 8).replace("^", "**")
        expression = sympy.sympify(text) if text else export_sympy(ours)
        row += [np.mean(abs(model.predict(X_test) - y_test)), time, nodes(expression)]
    return row


def main() -> None:
    """Print each table's means over three splits, and the geometric mean of each half."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    cases = [(table, seed) for table in TABLES for seed in range(3)]
    results = pd.DataFrame(on_single_threads(compare, cases, parser.parse_args().jobs))
    means = results.groupby(0, sort=False).mean()
    for name, tables in {"tuning": TUNING, "held out": HELD_OUT, "all": TABLES}.items():
        means.loc[f"**{name}**"] = gmean(means.loc[list(tables)])
    header = ["Table", "Operon MAE", "Our MAE / Operon's", "Operon, s", "Our time / Operon's"]
    print_table(
        [*header, "Operon nodes", "Our nodes"],
        (
            (name, mae, our_mae / mae, time, our_time / time, round(size), round(our_size))
            for name, mae, time, size, our_mae, our_time, our_size in means.itertuples()
        ),
    )


if __name__ == "__main__":
    main()
