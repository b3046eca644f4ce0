"""The Feynman equations from 1,000 rows, with their units and without.

The test of recovery is that of ``benchmarks.feynman``.
"""

import argparse
import time

import numpy as np

from skgen import CorrectedFormulaRegressor

from .feynman import read_equations, recovered
from .timing import on_single_threads, print_table


def run(name: str, with_units: bool, noise: float, seed: int) -> tuple[bool, float]:
    """Fit one equation, and return whether it was recovered and the CPU seconds."""
    equation = read_equations()[name]
    X, y = equation.sample(noise, seed)
    units = {"X_units": equation.units, "y_units": equation.unit} if with_units else {}
    started = time.process_time()
    model = CorrectedFormulaRegressor(random_state=seed, **units).fit(X, y)
    seconds = time.process_time() - started
    return recovered(model.program_, equation), seconds


def main() -> None:
    """Print the counts, the times and the misses."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    options, names = parser.parse_args(), list(read_equations())
    cases = [(name, arm, options.noise, options.seed) for name in names for arm in (True, False)]
    results = on_single_threads(run, cases, options.jobs)

    def summary(title: str, arm: list[tuple[bool, float]]) -> tuple[str, int, float, float, str]:
        found, seconds = zip(*arm, strict=True)
        missed = ", ".join(name for name, hit in zip(names, found, strict=True) if not hit)
        return title, sum(found), float(np.mean(seconds)), float(np.median(seconds)), missed

    header = ["Units", f"Recovered, of {len(names)}", "Mean CPU s", "Median", "Missed"]
    print_table(header, [summary("With", results[::2]), summary("Without", results[1::2])])


if __name__ == "__main__":
    main()
