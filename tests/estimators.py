"""The one table of small, quick estimators that the common tests run over."""

import inspect

import numpy as np
import pandas as pd
from sklearn.callback import ScoringMonitor

import skgen

QUICK = {
    "CorrectedMLPRegressor": {"hidden_layer_sizes": (16,), "epochs": 60, "learning_rate": 0.01},
    "CorrectedEnsembleRegressor": {},
    "CorrectedSymbolicRegressor": {"population_size": 300, "generations": 8},
    "CorrectedFormulaRegressor": {"generations": 4},
}
NAMES = list(QUICK)


def quick(name, **params):
    return getattr(skgen, name)(**{"random_state": 0, **QUICK[name], **params})


def make_table(n=120, d=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X[:, 0] + 0.5 * X[:, 1] * X[:, -1] + noise * rng.normal(size=n)


def monitor(scoring):
    argument = next(iter(inspect.signature(ScoringMonitor).parameters))  # renamed in 1.10
    return ScoringMonitor(**{argument: scoring})


def mixed_table(n=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "city": rng.choice(np.array(["Faro", "Porto", None]), n),
            "grade": pd.Categorical(rng.integers(1, 4, n)),
            "sold": rng.random(n) < 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(n), unit="D"),
            "rooms": pd.array(rng.choice(np.array([1, 2, None]), n), dtype="Int64"),
            "empty": np.nan,
        }
    )
    frame.loc[3, "day"] = pd.NaT
    return frame, 3.0 * (frame["city"] == "Porto").to_numpy() + np.arange(n) / n
