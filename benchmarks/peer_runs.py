"""The predictions of the ensemble's peers, which are costly and kept in ``.cache/``."""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import loguniform
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import KFold, ParameterSampler, cross_val_predict, train_test_split

from skgen import corrupt_labels

from .mixed_tables import MIXED, MixedSplit, load_mixed
from .peers import catboost, realmlp
from .tables import load_split

CACHE = Path(__file__).parents[1] / ".cache" / "peer_runs"
NUMERIC_ROWS = 5_000
SQUARED = "squared"  # clean labels and squared error; all other settings are on absolute error
TENFOLD = "tenfold"  # 1% of the labels are multiplied by 10
DECILES = np.arange(1, 10) / 10
TUNING_TRIALS = 30


@cache
def clean_split(table: str, seed: int) -> MixedSplit:
    """Return a split of a mixed or a numeric table."""
    if table in MIXED:
        return load_mixed(table, seed)
    X, y, X_test, y_test = load_split(table, seed, NUMERIC_ROWS)
    return MixedSplit(pd.DataFrame(X), y, pd.DataFrame(X_test), y_test)


def noisy_split(table: str, seed: int, setting: str) -> MixedSplit:
    """Return a split with the setting's noise in its training labels."""
    split = clean_split(table, seed)
    if setting != TENFOLD:
        noise = "clean" if setting == SQUARED else setting
        return split._replace(y_train=corrupt_labels(split.y_train, noise, seed))
    n = len(split.y_train)
    factor = np.ones(n)
    factor[np.random.default_rng(seed).choice(n, round(0.01 * n), replace=False)] = 10
    return split._replace(y_train=true_labels(table, seed, setting) * factor)


def true_labels(table: str, seed: int, setting: str) -> np.ndarray:
    """Return the training labels before the noise; only in their own units can they be scaled."""
    if setting == TENFOLD and table not in MIXED:
        return load_mixed(table, seed, NUMERIC_ROWS).y_train
    return clean_split(table, seed).y_train


def _catboost(split: MixedSplit, seed: int, squared: bool) -> np.ndarray:
    model = catboost(seed, split.X_train, "RMSE" if squared else "MAE")
    return model.fit(split.X_train, split.y_train).predict(split.X_test)


def _tuned_catboost(split: MixedSplit, seed: int, squared: bool) -> np.ndarray:
    """Search at random on a fifth of the rows, each trial stopped early, then refit the best."""
    X, X_held, y, y_held = train_test_split(*split[:2], test_size=0.2, random_state=seed)
    space = {
        "learning_rate": loguniform(0.03, 0.25),
        "depth": range(3, 9),
        "l2_leaf_reg": loguniform(1, 20),
        "random_strength": loguniform(0.3, 10),
        "one_hot_max_size": [2, 10, 64],
        "max_ctr_complexity": [1, 2, 4],
    }
    trials = []
    for params in ParameterSampler(space, TUNING_TRIALS, random_state=seed):
        model = catboost(seed, X, **params)
        model.fit(X, y, eval_set=(X_held, y_held), early_stopping_rounds=50)
        params["iterations"] = round(1.1 * model.tree_count_)
        trials.append((model.best_score_["validation"]["RMSE"], params))
    best = min(trials, key=lambda trial: trial[0])[1]
    return catboost(seed, X, **best).fit(*split[:2]).predict(split.X_test)


def _lightgbm(split: MixedSplit, seed: int, squared: bool) -> np.ndarray:
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(
        objective="l2" if squared else "l1", n_jobs=1, random_state=seed, verbose=-1
    )
    return model.fit(*split[:2]).predict(split.X_test)


def _network(make: Callable[..., Any], split: MixedSplit, seed: int, squared: bool) -> np.ndarray:
    """Fill the gaps with medians and flag them, as pytabkit's networks take none."""
    medians = split.X_train.select_dtypes("number").median()
    X, X_test = (
        table.fillna(medians)
        .assign(
            **{f"{c}_gap": table[c].isna() * 1.0 for c in medians.index if split.X_train[c].hasnans}
        )
        .rename(columns=str)
        for table in (split.X_train, split.X_test)
    )
    return np.ravel(make(seed, squared=squared).fit(X, split.y_train).predict(X_test))


def _bagged_realmlp(seed: int, squared: bool) -> Any:
    return realmlp(seed, squared=squared).set_params(n_cv=5)


def _tabm(seed: int, squared: bool) -> Any:
    from pytabkit import TabM_D_Regressor

    return TabM_D_Regressor(device="cpu", n_threads=1, random_state=seed, verbosity=0)


def _catboost_quantiles(X: pd.DataFrame, y: np.ndarray, seed: int, quantiles: Any) -> Any:
    return catboost(seed, X, "MultiQuantile:alpha=" + ",".join(map(str, quantiles))).fit(X, y)


def _conformal_interval(split: MixedSplit, seed: int, squared: bool) -> np.ndarray:
    """Move CatBoost's 5% and 95% quantiles apart until they cover 90% of a quarter of the rows."""
    X, X_held, y, y_held = train_test_split(*split[:2], test_size=0.25, random_state=seed)
    model = _catboost_quantiles(X, y, seed, (0.05, 0.95))
    low, high = model.predict(X_held).T
    misses = np.sort(np.maximum(low - y_held, y_held - high))
    margin = misses[int(np.ceil(0.9 * (len(misses) + 1))) - 1]
    return np.sort(model.predict(split.X_test) + np.array([-margin, margin]))


def _deciles(split: MixedSplit, seed: int, squared: bool) -> np.ndarray:
    return np.sort(_catboost_quantiles(*split[:2], seed, DECILES).predict(split.X_test))


def _boosting_out_of_fold(split: MixedSplit, seed: int, squared: bool) -> np.ndarray:
    """Predict the training rows, for cleanlab. A category of over 255 values counts as a number."""
    X = split.X_train.apply(
        lambda c: c.cat.codes if c.dtype == "category" and c.nunique() > 255 else c
    )
    model = HistGradientBoostingRegressor("absolute_error", random_state=seed)
    return cross_val_predict(model, X, split.y_train, cv=KFold(5, shuffle=True, random_state=seed))


PEERS = {
    "CatBoost": _catboost,
    "LightGBM": _lightgbm,
    "RealMLP": partial(_network, realmlp),
    "RealMLP, bagged": partial(_network, _bagged_realmlp),
    "TabM": partial(_network, _tabm),
    "CatBoost, tuned": _tuned_catboost,
    "interval": _conformal_interval,
    "deciles": _deciles,
    "out of fold": _boosting_out_of_fold,
}


def peer_run(name: str, table: str, seed: int, setting: str) -> tuple[np.ndarray, float]:
    """Return a peer's predictions, and the seconds of CPU time that it took on one thread."""
    path = CACHE / f"{name}-{table}-{seed}-{setting}.npz"
    if not path.exists():
        split, start = noisy_split(table, seed, setting).for_peers(), time.process_time()
        predicted = PEERS[name](split, seed, setting == SQUARED)
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(path, predicted=predicted, seconds=time.process_time() - start)
    with np.load(path) as saved:
        return saved["predicted"], float(saved["seconds"])
