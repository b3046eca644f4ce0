"""A whole study: plan the runs, reuse those that are saved, and perform the rest."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import check_array, check_consistent_length, column_or_1d

import skgen

from ._designs import NEIGHBOR_ARMS, Arms, default_models
from ._extras import require
from ._fingerprint import fingerprint
from ._results import Study
from ._runs import Outcome, Run
from ._store import Store
from ._workers import perform_all

MIN_ROWS = 5
MAX_SEEDS = 1_000


def run_study(
    tables: Mapping[str, tuple[Any, Any]],
    models: Mapping[str, Any] | None = None,
    arms: Arms | None = None,
    *,
    seeds: int | Iterable[int] = 10,
    noise: str = "clean",
    test_size: float = 0.3,
    out: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Study:
    """Fit every arm of every model on every table, once for each seed, and compare the arms.

    A seed fixes the split, the planted noise and each ``random_state``, so its arms are paired.

    Parameters
    ----------
    tables : mapping of str to (X, y)
        The tables by name. `X` may be a DataFrame with text, dates and missing values.
    models : mapping of str to estimator or (estimator, arms), default=None
        Any regressors by name; a pair gives a model its own arms. Each is put in
        `make_standardized_pipeline` unless it is a Pipeline. The default is `default_models`.
    arms : mapping of str to dict, default=None
        The parameters to set for each arm. The first arm is the control. The default is
        ``k_neighbors`` 0, 20 and 40.
    seeds : int or iterable of int, default=10
        The number of seeds, up to 1,000, or the seeds themselves.
    noise : {"clean", "gauss", "swap", "gross"}, default="clean"
        Noise to plant in the training labels with `corrupt_labels`. Test labels stay as given.
    test_size : float, default=0.3
        The share of the rows to test on.
    out : path-like, default=None
        A folder where each run is saved as it ends. Saved runs with the same data and settings
        are reused; failed ones are tried again.
    n_jobs : int, default=None
        The number of processes, as in joblib. Each run uses one thread.
    scheduler : str, default=None
        The address of a Dask scheduler, whose workers then do the runs.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Study
        The test errors, as tidy DataFrames, and their comparisons.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> study = run_study(
    ...     {"diabetes": load_diabetes(return_X_y=True)},
    ...     {"ridge": Ridge()},
    ...     {"light": {"alpha": 1}, "heavy": {"alpha": 10_000}},
    ... )
    >>> study.compare()[["arm", "pairs", "verdict"]]
         arm  pairs verdict
    0  heavy     10   worse
    """
    if noise not in skgen.NOISE_KINDS:
        raise ValueError(f"noise must be one of {skgen.NOISE_KINDS}, got {noise!r}.")
    if not 0 < test_size < 1:
        raise ValueError(f"test_size must lie between 0 and 1, got {test_size!r}.")
    data = {str(name): _check_table(name, table) for name, table in tables.items()}
    estimators = _configure(default_models() if models is None else models, arms)
    if not data or not estimators:
        raise ValueError("A study needs at least one table, one model and one arm.")
    plan = list(_plan(data, estimators, _check_seeds(seeds), noise, float(test_size)))
    manifest = {
        "skgen_version": skgen.__version__,
        "noise": noise,
        "test_size": float(test_size),
        "tables": {name: {"rows": len(X), "features": X.shape[1]} for name, (X, _) in data.items()},
        "runs": [entry for entry, _ in plan],
    }
    store, outcomes = None, {}
    if out is not None:
        store = Store(out)
        store.save_manifest(manifest)
        outcomes = {key: o for key, o in _saved_runs(store, manifest).items() if not o.error}
    # A stable sort: the runs of a table and a model stay together and share their compiled code,
    # and the small tables come last, so that no worker ends long after the others.
    pending = {run.key: run for _, run in plan if run.key not in outcomes}
    queue = sorted(pending.values(), key=lambda run: -len(run.y))
    with closing(perform_all(queue, n_jobs, scheduler)) as finished:
        shown = _with_progress(finished, pending, len(outcomes)) if progress else finished
        for key, outcome in shown:
            if store:
                store.save_run(key, outcome)
            outcomes[key] = outcome
    return Study(manifest, outcomes)


def load_study(folder: str | os.PathLike[str]) -> Study:
    """Open the latest study in a folder, finished or not. It needs neither tables nor models."""
    store = Store(folder)
    manifest = store.load_manifest()
    if manifest is None:
        raise FileNotFoundError(f"{folder} holds no study.")
    return Study(manifest, _saved_runs(store, manifest))


def _saved_runs(store: Store, manifest: dict[str, Any]) -> dict[str, Outcome]:
    saved = {entry["key"]: store.load_run(entry["key"]) for entry in manifest["runs"]}
    return {key: outcome for key, outcome in saved.items() if outcome is not None}


def _check_table(name: str, table: Any) -> tuple[pd.DataFrame, np.ndarray]:
    if not isinstance(table, tuple | list) or len(table) != 2:
        raise TypeError(f"Table {name!r} must be a pair (X, y), got {type(table).__name__}.")
    X, y = table
    X = X.to_pandas() if hasattr(X, "to_pandas") else pd.DataFrame(X)
    try:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"))
        check_consistent_length(X, y)
    except ValueError as error:
        raise ValueError(f"Table {name!r}: {error}") from None
    if len(X) < MIN_ROWS or X.empty:
        raise ValueError(
            f"Table {name!r} has {len(X)} row(s) and {X.shape[1]} feature(s); a study needs "
            f"{MIN_ROWS} rows and 1 feature."
        )
    return X, y


def _check_seeds(seeds: Any) -> list[int]:
    chosen = range(min(int(seeds), MAX_SEEDS + 1)) if isinstance(seeds, Integral) else seeds
    chosen = list(chosen) if isinstance(chosen, Iterable) else []
    valid = all(isinstance(seed, Integral) and 0 <= int(seed) < 2**32 for seed in chosen)
    if not (valid and 0 < len(chosen) == len(set(chosen)) <= MAX_SEEDS):
        raise ValueError(
            f"seeds must be a count from 1 to {MAX_SEEDS:,}, or as many distinct integers "
            f"from 0 on, got {seeds!r}."
        )
    return [int(seed) for seed in chosen]


def _configure(models: Mapping[str, Any], arms: Arms | None) -> dict[tuple[str, str], Any]:
    """Make an estimator for each model and arm, so that a wrong name fails before any run."""
    estimators = {}
    for name, model in models.items():
        model, its_arms = model if isinstance(model, tuple) else (model, arms)
        for arm, parameters in (NEIGHBOR_ARMS if its_arms is None else its_arms).items():
            try:
                estimators[str(name), str(arm)] = clone(clone(model).set_params(**parameters))
            except ValueError as error:
                raise ValueError(f"Arm {arm!r} does not fit model {name!r}: {error}") from None
    return estimators


def _plan(
    data: dict[str, tuple[pd.DataFrame, np.ndarray]],
    estimators: dict[tuple[str, str], Any],
    seeds: list[int],
    noise: str,
    test_size: float,
) -> Iterator[tuple[dict[str, Any], Run]]:
    """Yield each run with its entry in the manifest. Names are no part of a run's key."""
    settings = {labels: fingerprint(estimator) for labels, estimator in estimators.items()}
    for table, (X, y) in data.items():
        content = fingerprint(X, y, noise, test_size, skgen.__version__)
        for (model, arm), estimator in estimators.items():
            for seed in seeds:
                key = fingerprint(content, settings[model, arm], seed)
                entry = {"table": table, "model": model, "arm": arm, "seed": seed, "key": key}
                yield entry, Run(key, X, y, estimator, seed, noise, test_size)


def _with_progress(
    finished: Iterator[tuple[str, Outcome]], pending: dict[str, Run], n_reused: int
) -> Iterator[tuple[str, Outcome]]:
    """Pass the runs on. The bar counts rows, which tell the time left better than runs do."""
    total, n_failed = len(pending) + n_reused, 0
    with require("tqdm", "study").tqdm(
        desc=f"{n_reused}/{total} runs",
        total=sum(len(run.y) for run in pending.values()),
        bar_format="{desc} |{bar}| {elapsed} gone, {remaining} left",
        smoothing=0,
        mininterval=1,
        disable=not pending,
    ) as bar:
        for done, (key, outcome) in enumerate(finished, n_reused + 1):
            yield key, outcome
            n_failed += bool(outcome.error)
            failed = f", {n_failed} failed" if n_failed else ""
            bar.set_description_str(f"{done}/{total} runs{failed}", refresh=False)
            bar.update(len(pending[key].y))
