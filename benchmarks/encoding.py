"""Standardizer beside skrub: ``python -m benchmarks.encoding accuracy|speed|memory``."""

import sys
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from skrub import TableVectorizer, tabular_pipeline

from skgen import Standardizer, make_standardized_pipeline

from .mixed_tables import MIXED, MIXED_HALVES, MIXED_SEEDS, MixedSplit, load_mixed
from .timing import print_table, seconds

ROWS = 1_000_000
MEMORY_ROWS = 200_000


def make_orders(n_rows: int, n_customers: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Draw six numbers, two with gaps, three short categories, a time and any customers."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("x")
    y = table["x0"].to_numpy() + rng.normal(size=n_rows)
    for name in "x4", "x5":
        table[name] = table[name].mask(rng.random(n_rows) < 0.1)
    sizes = {"channel": 3, "region": 10, "product": 30, "customer": n_customers}
    for name, size in sizes.items():
        if size:
            codes = rng.integers(0, size, n_rows)
            table[name] = pd.Series([f"{name} {i}" for i in range(size)]).array.take(codes)
            y += rng.normal(size=size)[codes]
    offsets = pd.to_timedelta(rng.integers(0, 1000 * 86_400, n_rows), "s")
    return table.assign(time=pd.Timestamp("2020-01-01") + offsets), y


def _error(model: Any, split: MixedSplit) -> float:
    model.fit(split.X_train, split.y_train)
    return root_mean_squared_error(split.y_test, model.predict(split.X_test))


def _error_ratio(name: str) -> float:
    splits = [load_mixed(name, seed) for seed in MIXED_SEEDS]
    ours, theirs = make_standardized_pipeline(Ridge()), tabular_pipeline(Ridge())
    theirs.set_params(tablevectorizer__high_cardinality__random_state=0)
    return float(gmean([_error(ours, split) / _error(theirs, split) for split in splits]))


def accuracy() -> None:
    """Print Ridge's RMSE in the standardized pipeline, over that in skrub's."""
    ratios = {name: _error_ratio(name) for name in MIXED}
    means = {half: float(gmean([ratios[n] for n in names])) for half, names in MIXED_HALVES.items()}
    print_table(["Table", "RMSE over skrub's"], (ratios | means).items())


def _timings() -> Iterator[list[Any]]:
    for n_customers in 0, 20_000:
        table, y = make_orders(ROWS, n_customers)
        encoders = Standardizer(), TableVectorizer()
        for task, unit, budget, calls in [
            ("Fit and encode, s", 1, 12, [partial(e.fit_transform, table, y) for e in encoders]),
            ("One row, ms", 1000, 0.5, [partial(e.transform, table[:1]) for e in encoders]),
        ]:
            ours, theirs = (unit * seconds(call, budget) for call in calls)
            yield [f"{n_customers:,}", task, ours, theirs, ours / theirs]
        print(*(len(encoder.get_feature_names_out()) for encoder in encoders), "columns")


def speed() -> None:
    """Print the time for a large table and for one row."""
    print_table(["Customers", "Task", "Ours", "TableVectorizer", "Ratio"], _timings())


def _peak(n_customers: int) -> list[Any]:
    table, y = make_orders(MEMORY_ROWS, n_customers)
    tracemalloc.start()
    result = Standardizer().fit_transform(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{n_customers:,}", result.nbytes / 1e6, peak / 1e6]


def memory() -> None:
    """Print the peak of the memory that a fit allocates, as the categories grow."""
    print_table(["Customers", "Output, MB", "Peak, MB"], map(_peak, (100, 2_000, 50_000)))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Some categories were not seen")
    {"accuracy": accuracy, "speed": speed, "memory": memory}[sys.argv[1]]()
