"""Tables whose signal a plain encoding loses. Each function draws `n` rows and their labels."""

import numpy as np
import pandas as pd


def _times(rng, n, span, unit):
    return pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, span, n), unit))


def _step(rng, times, high):
    return pd.DataFrame({"when": times}), np.where(high, 100, 30) + 3 * rng.normal(size=len(high))


def weekdays(rng, n):
    times = _times(rng, n, 1000, "D")
    return _step(rng, times, times.dt.day_of_week < 5)


def hours(rng, n):
    times = _times(rng, n, 2000, "h")
    return _step(rng, times, times.dt.hour.between(9, 17))


def seasons(rng, n):
    times = _times(rng, n, 1500, "D")
    return _step(rng, times, times.dt.month.between(6, 8))


def categories(rng, n, n_levels=200, spell="c{}".format):
    """The levels have 15 rows each in 3,000, and a number adds more variance than they do."""
    codes, x = rng.permutation(n) % n_levels, rng.normal(size=n)
    effects = np.random.default_rng(1).normal(size=n_levels)
    names = np.array([spell(code) for code in range(n_levels)])
    return pd.DataFrame({"x": x, "kind": names[codes]}), 2 * x + effects[codes] + 0.1 * rng.normal(
        size=n
    )


def postcodes(rng, n):
    return categories(rng, n, spell=lambda code: f"{2139 + 431 * code:05}")


def gaps(rng, n):
    X, missing = rng.normal(size=(n, 2)), rng.random(n) < 0.3
    X[missing, 1] = np.nan
    return X, X[:, 0] + 5 * missing + 0.1 * rng.normal(size=n)


def linear(rng, n):
    X = rng.normal(size=(n, 3))
    return X, X @ [2, 1, -0.5] + 0.1 * rng.normal(size=n)


def decades(rng, n):
    X, y = linear(rng, n)
    return np.exp(3 * X), y


def split(case, n, wild=None):
    """Return `n` training rows, with one cell set to `wild`, and as many new ones."""
    rng = np.random.default_rng(0)
    train, test = case(rng, n), case(rng, n)
    if wild is not None:
        train[0][7, 0] = wild
    return train, test


CASES = {
    **{case.__name__: (case, 1000) for case in (weekdays, hours, seasons, gaps, decades)},
    "categories": (categories, 3000),
    "postcodes": (postcodes, 3000),
    "low cell": (linear, 500, -9999),
    "high cell": (linear, 500, 999999),
}
