"""The bias-variance decomposition: its time beside mlxtend's, and its noise estimate.

Run ``python -m benchmarks.decomposition`` on two free cores. ``noise`` as an argument prints only
the second table, which is not a timing.
"""

import argparse
from functools import partial

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.datasets import make_friedman1, make_friedman2, make_friedman3
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.svm import SVR

from skgen import CorrectedEnsembleRegressor
from skgen.theory import bias_variance_decomposition

from .timing import print_table, seconds

N_ROWS = 2000


def print_times(n_rounds: int) -> None:
    """Time both libraries on one table.

    mlxtend fits on bootstrap samples as large as its table, and we on halves. So it runs on the
    whole table, as a user would call it, and on half of it, for equal rows in each fit. It has no
    jobs of its own, so a model that can use both cores gets them there. Our times include the
    noise estimate, which mlxtend does not make.
    """
    from mlxtend.evaluate import bias_variance_decomp

    X, y = make_friedman1(N_ROWS + 500, n_features=5, noise=1.0, random_state=0)
    X, y, X_test, y_test = X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:]
    half = N_ROWS // 2
    models = {
        "Boosting, 30 trees": lambda jobs: GradientBoostingRegressor(n_estimators=30),
        "Boosting, 100 trees": lambda jobs: GradientBoostingRegressor(n_estimators=100),
        "Forest, 30 trees": lambda jobs: RandomForestRegressor(30, n_jobs=jobs),
        "SVR, in processes": lambda jobs: SVR(),
    }
    print(f"{n_rounds} rounds, {N_ROWS:,} x 5; ratios are mlxtend's time over ours (cold / warm)\n")
    print(
        "| Model | One fit on the table | Ours, cold | Ours, again "
        "| mlxtend, same table | Ratio | mlxtend, same rows a fit | Ratio |"
    )
    print("|---" * 8 + "|")
    for name, make in models.items():
        one_fit = min(seconds(partial(make(1).fit, X, y)) for _ in range(3))
        get_reusable_executor().shutdown()
        options = {"X_test": X_test, "y_test": y_test, "n_rounds": n_rounds, "n_jobs": 2}
        cold, warm = (
            seconds(partial(bias_variance_decomposition, make(1), X, y, random_state=0, **options))
            for _ in range(2)
        )
        cells = [name, f"{one_fit * 1000:.0f} ms", f"{cold:.1f} s", f"{warm:.1f} s"]
        for rows in (N_ROWS, half):
            data = X[:rows], y[:rows], X_test, y_test
            peer = seconds(
                partial(bias_variance_decomp, make(2), *data, "mse", n_rounds, random_seed=0)
            )
            cells += [f"{peer:.1f} s", f"{peer / cold:.2f} / {peer / warm:.2f}"]
        print("| " + " | ".join(cells) + " |", flush=True)


def noise_problems(seed: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return features and true values. The estimator was tuned on all but the last five."""
    rng = np.random.default_rng(seed)
    U, G = rng.uniform(size=(N_ROWS, 5)), rng.normal(size=(N_ROWS, 20))
    W = np.pi * (2 * U[:, :3] - 1)
    (a, b, c, d, e), (u, v, w) = U.T, W.T
    return {
        "Friedman 1": make_friedman1(N_ROWS, n_features=5, random_state=seed),
        "Friedman 2": make_friedman2(N_ROWS, random_state=seed),
        "Friedman 3": make_friedman3(N_ROWS, random_state=seed),
        "Sine of the sum of 5 Gaussians": (G[:, :5], np.sin(G[:, :5].sum(axis=1))),
        "Friedman 1 among 100 features": make_friedman1(N_ROWS, 100, random_state=seed),
        "Ratio, 5 features": (U, (a * b + c) / (0.3 + d * e)),
        "Radial wave, 3 features": (U[:, :3], np.cos(12 * np.linalg.norm(U[:, :3] - 0.5, axis=1))),
        "Tanh network, 5 features": (G[:, :5], np.tanh(G[:, :5] @ rng.normal(size=(5, 8))).sum(1)),
        "Damped wave, 2 features": (U[:, :2], np.exp(-2 * a) * np.sin(15 * a * b)),
        "Fast wave, 5 features": (U, np.sin(2 * np.pi * U.sum(axis=1))),
        "Jump along a diagonal, 5 features": (U, np.sign(U.sum(axis=1) - 2.5)),
        "Tanh network, 20 features": (G, np.tanh(G @ rng.normal(size=(20, 8)) / 2).sum(axis=1)),
        "Cycle of 24 in 8,760, 5 features": (U, a + np.sin(2 * np.pi * 365 * b)),
        "Held out: peak, 5 features": (U, 1 / (0.1 + ((U - 0.4) ** 2).sum(axis=1))),
        "Held out: impedance, 4 features": (U[:, :4], np.hypot(a + 0.2, 4 * b * c - 1 / (d + 0.3))),
        "Held out: Ishigami, 3 features": (W, np.sin(u) * (1 + w**4 / 10) + 7 * np.sin(v) ** 2),
        "Held out: product of 5 sines": (U, np.sin(np.pi * U).prod(axis=1)),
        "Held out: product of 5 full sine waves": (U, np.sin(2 * np.pi * U).prod(axis=1)),
    }


def print_noise(n_seeds: int) -> None:
    """Compare the estimated noise with the truth, at 0.2 of the signal's standard deviation."""
    ratios: dict[str, list[float]] = {}
    by_ensemble = {}
    for seed in range(1, n_seeds + 1):
        rng = np.random.default_rng([seed, 1])
        for name, (X, signal) in noise_problems(seed).items():
            deviation = 0.2 * signal.std()
            y = signal + rng.normal(scale=deviation, size=N_ROWS)
            result = bias_variance_decomposition(DummyRegressor(), X, y, n_rounds=4, random_state=0)
            ratios.setdefault(name, []).append(result.noise / deviation**2)
            if seed == 1:
                ensemble = CorrectedEnsembleRegressor(k_neighbors=0, random_state=0).fit(X, y)
                by_ensemble[name] = np.mean((y - ensemble.oof_prediction_) ** 2) / deviation**2
    print_table(
        [
            "Signal",
            f"Estimate over truth: mean of {n_seeds} tables",
            "Range",
            "The ensemble's error",
        ],
        (
            [name, f"{np.mean(x):.2f}", f"{min(x):.2f} to {max(x):.2f}", f"{by_ensemble[name]:.2f}"]
            for name, x in ratios.items()
        ),
    )


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["time", "noise"])
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if args.only != "noise":
        print_times(args.rounds)
    if args.only != "time":
        print_noise(args.seeds)


if __name__ == "__main__":
    main()
