"""A whole study: plan the runs, reuse those that are saved, and perform the rest."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import product
from numbers import Integral
from typing import Any

from sklearn.base import clone

import skgen

from ._designs import DEFAULT_ARMS, NEIGHBOR_ARMS, Arms, baseline_models, default_models
from ._extras import require
from ._fingerprint import fingerprint
from ._results import Study
from ._runs import Outcome, Run
from ._splits import plan_splits
from ._store import Store
from ._tables import Table, check_table
from ._workers import perform_all

PROTOCOLS = ("default", "thesis")
MAX_SEEDS = 1_000


def run_study(
    tables: Mapping[str, tuple[Any, Any]],
    models: Mapping[str, Any] | None = None,
    arms: Arms | None = None,
    *,
    seeds: int | Iterable[int] = 10,
    groups: Any = None,
    time: Any = None,
    noise: str = "clean",
    test_size: float = 0.3,
    protocol: str = "default",
    out: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Study:
    """Fit every arm of every model on every table, once for each seed, and compare them.

    An arm is a setting of a model's parameters. A seed fixes the split, the planted noise and each
    ``random_state``, so the runs of one seed are paired.

    Parameters
    ----------
    tables : mapping of str to (X, y)
        The tables by name. `X` may be a DataFrame with text, dates and missing values.
    models : mapping of str to estimator or (estimator, arms), default=None
        Any regressors by name; a pair gives a model its own arms. Each is put in
        `make_standardized_pipeline` unless it is a Pipeline. The default is `default_models`
        and `baseline_models`.
    arms : mapping of str to dict, default=None
        The parameters to set for each arm. The first arm is the control. The default is
        ``k_neighbors`` 0, 20 and 40, or 0 and 20 if `models` is not given either.
    seeds : int or iterable of int, default=10
        The number of seeds, up to 1,000, or the seeds themselves.
    groups : column name, array-like or mapping, default=None
        Rows with one value, such as a patient's, stay on one side of each split. A column that is
        named is then no feature. A mapping gives each table's column or values by its name.
    time : column name, array-like or mapping, default=None
        Numbers or dates. The last `test_size` of the distinct times is cut into a period for each
        seed, and a run trains on all rows before its period.
    noise : {"clean", "gauss", "swap", "gross"}, default="clean"
        Noise to plant in the training labels with `corrupt_labels`. Test labels stay as given.
    test_size : float, default=0.3
        The share of the rows, or of the groups or times, to test on.
    protocol : {"default", "thesis"}, default="default"
        By default, copies of a row stay on one side of a split, and verdicts allow for the overlap
        of the splits. ``"thesis"`` splits every row by itself, and gives Wilcoxon's verdicts,
        which hold for the table at hand and not for new data.
    out : path-like, default=None
        A folder where each run is saved as it ends. Saved runs with the same data and settings
        are reused; failed ones are tried again.
    n_jobs : int, default=None
        The number of processes; -1 takes all cores. Each run uses one thread.
    scheduler : str, default=None
        The address of a Dask scheduler, whose workers then do the runs.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Study
        The test errors, as tidy DataFrames, the models' ranking and the arms' comparisons.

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
    if protocol not in PROTOCOLS:
        raise ValueError(f"protocol must be one of {PROTOCOLS}, got {protocol!r}.")
    for by_table in groups, time:
        if isinstance(by_table, Mapping) and (unknown := set(by_table) - set(tables)):
            raise ValueError(f"groups or time is given for {unknown.pop()!r}, which is no table.")
    data = {
        str(name): check_table(name, table, groups, time, join_copies=protocol == "default")
        for name, table in tables.items()
    }
    if arms is None:
        arms = DEFAULT_ARMS if models is None else NEIGHBOR_ARMS
    if models is None:
        models = default_models() | baseline_models()
    estimators = _configure(models, arms)
    if not data or not estimators:
        raise ValueError("A study needs at least one table, one model and one arm.")
    plan = list(_plan(data, estimators, _check_seeds(seeds), noise, float(test_size)))
    manifest = {
        "skgen_version": skgen.__version__,
        "protocol": protocol,
        "noise": noise,
        "test_size": float(test_size),
        "tables": {name: table.describe() for name, table in data.items()},
        "estimators": {
            model: {arm: " ".join(repr(estimator).split()) for arm, estimator in its_arms.items()}
            for model, its_arms in estimators.items()
        },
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
    queue = sorted(pending.values(), key=lambda run: -len(run.table.y))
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
        raise FileNotFoundError(f"{folder} holds no study, or its list of runs is damaged.")
    return Study(manifest, _saved_runs(store, manifest))


def _saved_runs(store: Store, manifest: dict[str, Any]) -> dict[str, Outcome]:
    saved = {entry["key"]: store.load_run(entry["key"]) for entry in manifest["runs"]}
    return {key: outcome for key, outcome in saved.items() if outcome is not None}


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


def _configure(models: Mapping[str, Any], arms: Arms) -> dict[str, dict[str, Any]]:
    """Make an estimator for each model and arm, so that a wrong name fails before any run."""
    estimators: dict[str, dict[str, Any]] = {}
    for name, model in models.items():
        model, its_arms = model if isinstance(model, tuple) else (model, None)
        for arm, parameters in (arms if its_arms is None else its_arms).items():
            try:
                estimator = clone(clone(model).set_params(**parameters))
            except ValueError as error:
                raise ValueError(f"Arm {arm!r} does not fit model {name!r}: {error}") from None
            estimators.setdefault(str(name), {})[str(arm)] = estimator
    return estimators


def _plan(
    data: dict[str, Table],
    estimators: dict[str, dict[str, Any]],
    seeds: list[int],
    noise: str,
    test_size: float,
) -> Iterator[tuple[dict[str, Any], Run]]:
    """Yield each run with its entry in the manifest. Names are no part of a run's key."""
    arms = [
        (model, arm, estimator, fingerprint(estimator))
        for model, its_arms in estimators.items()
        for arm, estimator in its_arms.items()
    ]
    for name, table in data.items():
        rows = table.X, table.y, table.unit, table.split
        content = fingerprint(*rows, noise, test_size, skgen.__version__)
        splits = plan_splits(table.unit, test_size, seeds, forward=table.split == "time")
        for (model, arm, estimator, settings), split in product(arms, splits):
            key = fingerprint(content, settings, split.seed, split.period)
            entry = {"table": name, "model": model, "arm": arm, "seed": split.seed, "key": key}
            yield entry, Run(key, model, estimator, table, split, noise)


def _with_progress(
    finished: Iterator[tuple[str, Outcome]], pending: dict[str, Run], n_reused: int
) -> Iterator[tuple[str, Outcome]]:
    """Pass the runs on. The bar counts rows, which tell the time left better than runs do."""
    total, n_failed = len(pending) + n_reused, 0
    with require("tqdm", "study").tqdm(
        desc=f"{n_reused}/{total} runs",
        total=sum(len(run.table.y) for run in pending.values()),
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
            bar.update(len(pending[key].table.y))
