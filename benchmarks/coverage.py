"""How often a template's 95% intervals hold its constants, and its 90% intervals new labels."""

import argparse
from collections.abc import Callable
from itertools import product

import numpy as np

from skgen import CorrectedFormulaRegressor

from .timing import on_single_threads, print_table

LAWS: dict[str, tuple[Callable[..., np.ndarray], list[float]]] = {
    "a*x0 + b": (lambda x, z, a, b: a * x + b, [2, 1]),
    "a*exp(-b*x0)": (lambda x, z, a, b: a * np.exp(-b * x), [10, 0.5]),
    "a*x0/(b + x0) + c*x1": (lambda x, z, a, b, c: a * x / (b + x) + c * z, [10, 2, 1]),
}
NOISES: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "Normal": lambda rng, y: rng.normal(0, 0.3, len(y)),
    "Long tails": lambda rng, y: 0.3 * rng.standard_t(3, len(y)),
    "5% of the label": lambda rng, y: rng.normal(0, 0.05 * y),
}
SETTINGS = {"Defaults": {}, "Least squares": {"loss": "squared_error", "k_neighbors": 0}}
ROWS = (10, 30, 100, 1000)
NEW_ROWS = 200


def run(setting: str, noise: str, n_rows: int, seed: int) -> tuple[float, float]:
    """Fit one table, and return the shares of the constants and of new labels that are covered."""
    template = list(LAWS)[seed % len(LAWS)]
    law, truth = LAWS[template]
    rng = np.random.default_rng([seed, n_rows, 1])
    X = rng.uniform(0.2, 5, (n_rows + NEW_ROWS, 2))
    y = law(*X.T, *truth)
    y += NOISES[noise](rng, y)
    X = X[:, : 1 + ("x1" in template)]
    model = CorrectedFormulaRegressor(template=template, random_state=seed, **SETTINGS[setting])
    model.fit(X[:n_rows], y[:n_rows])
    low, high = model.predict_interval(X[n_rows:]).T
    held = [c["low"] <= true <= c["high"] for c, true in zip(model.constants_, truth, strict=True)]
    return float(np.mean(held)), float(np.mean((low <= y[n_rows:]) & (y[n_rows:] <= high)))


def main() -> None:
    """Print both coverages, in percent, for each number of rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=150)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()

    def cell(setting: str, noise: str, n_rows: int) -> str:
        cases = [(setting, noise, n_rows, seed) for seed in range(options.tables)]
        constants, labels = 100 * np.mean(on_single_threads(run, cases, options.jobs), axis=0)
        return f"{constants:.0f}; {labels:.0f}"

    rows = ([*case, *(cell(*case, n) for n in ROWS)] for case in product(SETTINGS, NOISES))
    print_table(["Fit", "Noise", *(f"{n:,} rows" for n in ROWS)], rows)


if __name__ == "__main__":
    main()
