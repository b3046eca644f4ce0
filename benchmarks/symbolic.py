"""CorrectedSymbolicRegressor beside gplearn, both at their defaults: ``time`` or ``behaviour``."""

import argparse

import numpy as np
import pandas as pd
from gplearn.genetic import SymbolicRegressor
from scipy.stats import gmean, ks_2samp

from skgen import CorrectedSymbolicRegressor

from .tables import TABLES, load_split
from .timing import on_single_threads, print_table, seconds

ROWS = 2000


def timed(table: str, seed: int) -> tuple[str, float, float, float]:
    """Time gplearn, ours on the same loss, and ours with the correction."""
    X, y, _, _ = load_split(table, seed, ROWS)
    CorrectedSymbolicRegressor(generations=2).fit(X, y)  # loads the compiled code
    models = [SymbolicRegressor(random_state=seed)]
    models += [CorrectedSymbolicRegressor(k_neighbors=k, random_state=seed) for k in (0, 20)]
    return table, *(seconds(lambda model=model: model.fit(X, y)) for model in models)


def final_losses(seed: int) -> tuple[float, float]:
    """Return the last generation's best loss on concrete, from gplearn and from ours."""
    X, y, _, _ = load_split("concrete", 0, ROWS)
    theirs = SymbolicRegressor(random_state=seed).fit(X, y).run_details_["best_fitness"]
    ours = CorrectedSymbolicRegressor(k_neighbors=0, random_state=seed).fit(X, y).history_["loss"]
    return theirs[-1], ours[-1]


def main() -> None:
    """Print one of the two comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["time", "behaviour"])
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if options.mode == "behaviour":
        seeds = [(seed,) for seed in range(30)]
        theirs, ours = np.transpose(on_single_threads(final_losses, seeds, options.jobs))
        same = int(np.isclose(theirs, ours, rtol=1e-9).sum())
        row = same, np.median(theirs), np.median(ours), ks_2samp(theirs, ours).pvalue
        print_table(["Equal to 1e-9, of 30", "gplearn's median", "Ours", "KS p-value"], [row])
        return
    cases = [(table, seed) for table in TABLES for seed in range(3)]
    times = pd.DataFrame(on_single_threads(timed, cases, options.jobs)).groupby(0).agg(gmean)
    times.loc["geometric mean"] = gmean(times)
    rows = ((name, gp, gp / plain, gp / k20) for name, gp, plain, k20 in times.itertuples())
    print_table(["Table", "gplearn, s", "Speed-up, `k_neighbors=0`", "Speed-up, 20"], rows)


if __name__ == "__main__":
    main()
