import numpy as np

from skgen import CorrectedEnsembleRegressor


def ensemble(**params):
    return CorrectedEnsembleRegressor(**{"random_state": 0} | params)


def claims(n=3000, seed=0):
    """Return features, claims that are mostly 0, and their expected values."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    chance = 1 / (1 + np.exp(2.5 - X[:, 0]))
    return X, (rng.uniform(size=n) < chance) * rng.gamma(2, 500, n), 1000 * chance


def coverage(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level).T
    return np.mean((low <= y) & (y <= high))
