"""Simple laws of one variable on 7 to 20 noisy rows.

The noise is 3% of the labels' standard deviation. A fit succeeds if it has at most 11 nodes, and
its root mean square distance from the true curve is within 1.5 times the noise.
"""

import argparse

import numpy as np
import pandas as pd
import sympy

from skgen import CorrectedFormulaRegressor

from .timing import on_single_threads, print_table

NOISE, MAX_NODES, MAX_DISTANCE = 0.03, 11, 1.5
ROWS = (7, 10, 14, 20)
# The law, and the range of x.
TUNING = {
    "2*x + 1": (0, 10),
    "4.9*x**2": (0.1, 2),
    "2.006*sqrt(x)": (0.1, 2),
    "240/x": (10, 60),
    "100*exp(-0.3*x)": (0, 10),
    "8*x/(2 + x)": (0.5, 20),
    "3 + 2*log(x)": (1, 50),
    "12*(1 - exp(-x/4))": (0.5, 15),
    "3*sin(x)": (0, 6),
    "20*x - 4.9*x**2": (0, 4),
}
HELD_OUT = {
    "331 + 0.6*x": (-20, 40),
    "0.37*x**1.5": (0.4, 30),
    "5.67e-8*x**4": (300, 1500),
    "80/x**2": (1, 5),
    "2*exp(0.5*x)": (0, 6),
    "20 + 70*exp(-x/12)": (0, 40),
    "70*x**0.75": (1, 500),
    "5*exp(-x**2/2)": (-3, 3),
    "1/(1 + x**2)": (0, 4),
    "6*x*exp(-x)": (0.1, 6),
}


def run(half: str, law: str, n_rows: int, seed: int, k: int) -> tuple[str, str, int, bool]:
    """Fit evenly spaced rows, and tell whether the formula is short and true."""
    (low, high), curve = (TUNING | HELD_OUT)[law], sympy.lambdify("x", law, "numpy")
    x, grid = np.linspace(low, high, n_rows), np.linspace(low, high, 200)
    noise = NOISE * curve(x).std()
    rng = np.random.default_rng([seed, n_rows, *law.encode()])
    model = CorrectedFormulaRegressor(k_neighbors=k, random_state=seed)
    model.fit(x[:, None], curve(x) + noise * rng.normal(size=n_rows))
    distance = np.sqrt(np.mean((model.predict(grid[:, None]) - curve(grid)) ** 2))
    return half, law, n_rows, model.size_ <= MAX_NODES and distance <= MAX_DISTANCE * noise


def main() -> None:
    """Print the successes by half and number of rows, and the failures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--k-neighbors", type=int, default=CorrectedFormulaRegressor().k_neighbors)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    cases = [
        (half, law, n_rows, options.seed, options.k_neighbors)
        for half, laws in {"tuning": TUNING, "held out": HELD_OUT}.items()
        for law in laws
        for n_rows in ROWS
    ]
    results = pd.DataFrame(
        on_single_threads(run, cases, options.jobs), columns=["half", "law", "rows", "found"]
    )
    counts = results.pivot_table("found", "half", "rows", "sum", sort=False)
    print_table(["Laws", *(f"{n} rows (of 10)" for n in counts)], counts.itertuples())
    print(results.query("not found").to_string(index=False))


if __name__ == "__main__":
    main()
