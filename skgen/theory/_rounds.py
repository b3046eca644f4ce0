"""One round of a decomposition: a fresh, freshly seeded fit and its predictions."""

import warnings
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone, is_classifier
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import check_random_state
from sklearn.utils.parallel import Parallel, delayed

from .._core.threads import one_thread
from .._core.validation import Interval, check_target, integer

MAX_SEED = np.iinfo(np.int32).max
TREE_MODELS = (
    DecisionTreeRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    RandomForestRegressor,
)
MAX_THREADS = 4
NOISE = Interval(Real, 0, None, closed="left")
ROUNDS = {
    "n_rounds": [integer(2)],
    "n_jobs": [Integral, None],
    "random_state": ["random_state"],
    "verbose": ["verbose"],
}


def make_generator(random_state: Any) -> np.random.Generator:
    """Draw the one seed that everything else in a decomposition follows from."""
    return np.random.default_rng(check_random_state(random_state).randint(MAX_SEED))


def fit_and_predict(
    estimator: Any, X: Any, y: np.ndarray, X_test: Any, rng: np.random.Generator
) -> np.ndarray:
    """Fit a clone whose every ``random_state`` is new, so that no two fits share their luck."""
    if is_classifier(estimator):
        raise ValueError("estimator is a classifier, but squared error is split for regressors.")
    model = clone(estimator)
    names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    model.set_params(**{name: int(rng.integers(MAX_SEED)) for name in sorted(names)})
    model.fit(X, y)
    return check_target(model.predict(X_test), "the estimator's prediction")


def run_rounds(
    task: Callable[..., np.ndarray],
    calls: Iterable[tuple],
    estimator: Any,
    n_jobs: int | None,
    verbose: int,
) -> list[np.ndarray]:
    """Call `task`, which fits `estimator`, with each tuple of arguments, in parallel."""
    # Trees are built without the GIL, so a few threads spare the seconds that processes take to
    # start. Other models may hold the GIL, or share a random state between threads.
    threads = type(estimator) in TREE_MODELS and effective_n_jobs(n_jobs) <= MAX_THREADS
    parallel = Parallel(n_jobs, verbose=verbose, prefer="threads" if threads else None)
    # One outer limit spares each task in this process the setting and restoring.
    with one_thread(), warnings.catch_warnings():
        ignore_new_categories()
        return parallel(delayed(_on_one_thread)(task, call) for call in calls)


def ignore_new_categories() -> None:
    """Filter the warning of categories that training lacked: a split is expected to cause it."""
    warnings.filterwarnings("ignore", "Some categories were not seen at fit")


def _on_one_thread(task: Callable[..., np.ndarray], arguments: tuple) -> np.ndarray:
    with one_thread():
        return task(*arguments)
