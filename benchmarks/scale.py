"""Time and memory on large tables of 20 features, each case in a new process.

``fits`` grows the rows tenfold to a million; ``neighbors`` times the search alone;
``search`` tests what its approximation costs; ``scorer`` scores 100,000 rows.
Memory is read on Linux's terms.
"""

import resource
import sys
import time
import tracemalloc
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors

import skgen
from skgen._neighbors import search as neighbor_search

from .tables import load_split, synthetic
from .timing import print_table, seconds

FEATURES = 20
CHECKED_ROWS = 2000
ESTIMATORS = {
    "CorrectedMLPRegressor": {"epochs": 10},
    "CorrectedEnsembleRegressor": {},
    "CorrectedSymbolicRegressor": {},
    "CorrectedFormulaRegressor": {},
}


def fit_once(name: str, n_rows: int) -> tuple[float, float, float, float]:
    """Return a fit's seconds, those in the neighbour search, the peak GB and the test MAE."""
    model = getattr(skgen, name)(random_state=0, **ESTIMATORS[name])
    X, y = synthetic(n_rows, FEATURES)
    search, searching = neighbor_search._search, []

    def timed_search(*arguments: Any) -> np.ndarray:
        start = time.perf_counter()
        found = search(*arguments)
        searching.append(time.perf_counter() - start)
        return found

    with patch.object(neighbor_search, "_search", timed_search):
        total = seconds(lambda: model.fit(X, y))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    X, y = synthetic(20_000, FEATURES, seed=1)
    return total, sum(searching), peak, np.mean(abs(model.predict(X) - y))


def fits(names: list[str]) -> Iterator[tuple[Any, ...]]:
    """Yield each estimator's figures at a million rows, and their growth from 100,000."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in names:
            small, large = (pool.submit(fit_once, name, n).result() for n in (100_000, 1_000_000))
            rest = (large[0] - large[1]) / (small[0] - small[1])
            yield name, *large, rest, large[1] / small[1], large[2] / small[2]


def standardized(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the points that the search sees."""
    points = np.column_stack([X, y])
    return (points - points.mean(axis=0)) / points.std(axis=0)


def recall(points: np.ndarray, found: np.ndarray) -> tuple[float, float]:
    """Return the recall on the first rows, and scikit-learn's seconds, scaled to all rows."""
    index, start = NearestNeighbors(n_neighbors=21).fit(points), time.perf_counter()
    reach = index.kneighbors(points[:CHECKED_ROWS])[0][:, -1:]
    taken = (time.perf_counter() - start) * len(points) / CHECKED_ROWS
    distance = np.linalg.norm(points[found[:CHECKED_ROWS]] - points[:CHECKED_ROWS, None], axis=2)
    return np.mean(distance <= reach + 1e-7), taken


def neighbors() -> Iterator[tuple[Any, ...]]:
    """Yield the search's seconds and recall at ``k=20``, beside scikit-learn's exact search."""
    neighbor_search.nearest_neighbors(standardized(*synthetic(60_000, 5)), 20)  # compiles
    for shape in (3000, FEATURES), (20_000, 1000), (1_000_000, FEATURES):
        points, results = standardized(*synthetic(*shape)), []
        taken = seconds(
            lambda p=points, r=results: r.append(neighbor_search.nearest_neighbors(p, 20)), 1
        )
        yield "{:,} x {:,}".format(*shape), taken, *recall(points, results[0])


def recalls() -> Iterator[tuple[Any, ...]]:
    """Yield the recall on rows that did not tune the index, and the test error with each search."""
    tables = {
        "Gaussian, 60,000 x 20": (*synthetic(60_000, FEATURES), *synthetic(20_000, FEATURES, 1)),
        "protein, 32,011 x 9": load_split("protein", 0),
    }
    for name, (X, y, X_test, y_test) in tables.items():
        points = standardized(X, y)
        errors = []
        for limit in np.inf, 10_000:
            with patch.object(neighbor_search, "MAX_EXACT_ROWS", limit):
                found = neighbor_search.nearest_neighbors(points, 20)
            # The seeds share one search, since it does not depend on them.
            with patch("skgen._neighbors.neighborhoods.nearest_neighbors", return_value=found):
                models = [skgen.CorrectedMLPRegressor(epochs=10, random_state=s) for s in range(32)]
                errors.append([np.mean(abs(m.fit(X, y).predict(X_test) - y_test)) for m in models])
        change = np.divide(errors[1], errors[0]) - 1
        spread = change.std(ddof=1) / np.sqrt(len(change))
        yield name, recall(points, found)[0], f"{change.mean():+.1%} ± {spread:.1%}"


def scorer() -> Iterator[tuple[float, float]]:
    """Yield the seconds and the peak MB that scoring 100,000 rows takes."""
    model = skgen.make_standardized_pipeline(Ridge()).fit(*synthetic(100_000, FEATURES))
    X, y = synthetic(100_000, FEATURES, seed=1)
    tracemalloc.start()
    taken = seconds(lambda: skgen.GeneralizationScorer("all")(model, X, y))
    yield taken, tracemalloc.get_traced_memory()[1] / 1e6


if __name__ == "__main__":
    mode, *chosen = sys.argv[1:]
    if mode == "fits":
        at_million = ["Fit, s", "Of which search", "Peak GB", "Test MAE"]
        growth = ["Growth: time without search", "Search", "Memory"]
        print_table(["Estimator", *at_million, *growth], fits(chosen or list(ESTIMATORS)))
    elif mode == "neighbors":
        print_table(["Table", "Seconds", "Recall", "NearestNeighbors, s"], neighbors())
    elif mode == "search":
        print_table(["Table", "Recall", "Change in the network's test MAE"], recalls())
    else:
        print_table(["Seconds", "Peak MB"], scorer())
