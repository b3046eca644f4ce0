"""The free search on NIST's certified nonlinear regressions, without being told the model.

A fit succeeds if it has at most one constant more than the certified model, and at most three
times its residual sum of squares.
"""

import argparse
from pathlib import Path

import numpy as np

from skgen import CorrectedFormulaRegressor

from .feynman import constant_positions
from .tables import DATA
from .templates import read_certified
from .timing import on_single_threads, print_table


def run(path: Path, seed: int, k: int) -> tuple[str, int, int, int, float, bool]:
    """Fit one set, and compare the formula with the certified model."""
    problem = read_certified(path)
    model = CorrectedFormulaRegressor(k_neighbors=k, random_state=seed).fit(problem.X, problem.y)
    ratio = float(np.sum((model.predict(problem.X) - problem.y) ** 2) / problem.residual_sum)
    ours = sum(abs(model.program_[at]) != 1 for at in constant_positions(model.program_))
    certified = len(problem.errors)
    return (
        problem.name,
        len(problem.y),
        certified,
        ours,
        ratio,
        ours <= certified + 1 and ratio <= 3,
    )


def main() -> None:
    """Print each set's result."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--k-neighbors", type=int, default=CorrectedFormulaRegressor().k_neighbors)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    paths = sorted(DATA.rglob("nist/*.dat"))
    cases = [(path, options.seed, options.k_neighbors) for path in paths]
    header = ["Set", "Rows", "Certified constants", "Ours", "Our residual sum / theirs", "Success"]
    print_table(header, on_single_threads(run, cases, options.jobs))


if __name__ == "__main__":
    main()
