"""The one table of small, quick estimators that the common tests run over."""

import inspect

import numpy as np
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
