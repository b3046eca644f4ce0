"""Which rows a run trains on and is tested on."""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

MIN_UNITS = 3


class Split(NamedTuple):
    """One split of a table. A unit is a set of rows that stay together."""

    unit: np.ndarray  # each row's, from 0; in the order of time, if that is what they share
    test_size: float
    seed: int
    period: tuple[int, int] | None  # the range of units to test on, if not a random share

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the training rows and of the test rows."""
        n_units = self.unit.max() + 1
        if self.period:
            train, test = np.arange(self.period[0]), np.arange(*self.period)
        else:
            n_test = count_test_units(n_units, self.test_size)
            units = np.arange(n_units)
            train, test = train_test_split(units, test_size=n_test, random_state=self.seed)
        rank = np.full(n_units, n_units)
        rank[np.r_[train, test]] = np.arange(len(train) + len(test))
        order = np.argsort(rank[self.unit], kind="stable")
        ends = np.searchsorted(rank[self.unit[order]], [len(train), len(train) + len(test)])
        return order[: ends[0]], order[ends[0] : ends[1]]


def plan_splits(unit: np.ndarray, test_size: float, seeds: list[int], forward: bool) -> list[Split]:
    """Make a split for each seed. Forward in time, each tests on the next period, while any is."""
    if not forward:
        return [Split(unit, test_size, seed, None) for seed in seeds]
    n_times = int(unit.max()) + 1
    # Where the test share has fewer times than there are seeds, it grows to a half.
    n_tested = max(count_test_units(n_times, test_size), min(len(seeds), n_times // 2))
    periods = np.array_split(np.arange(n_times - n_tested, n_times), min(len(seeds), n_tested))
    return [
        Split(unit, test_size, seed, (int(times[0]), int(times[-1]) + 1))
        for seed, times in zip(seeds, periods, strict=False)
    ]


def count_test_units(n_units: int, test_size: float) -> int:
    """Round the test share up, as scikit-learn does, but leave a unit to train on."""
    return min(ceil(test_size * n_units), int(n_units) - 1)


def number_times(values: Any) -> np.ndarray:
    """Return each time's rank among the distinct ones; text must be ISO dates."""
    times = pd.Series(values)
    if times.isna().any():
        raise ValueError(f"time is missing in {times.isna().sum()} row(s).")
    if isinstance(times.dtype, pd.CategoricalDtype) and not times.dtype.ordered:
        times = pd.Series(times.to_numpy())
    if pd.api.types.infer_dtype(times) in ("string", "mixed", "mixed-integer"):
        dates = pd.to_datetime(times.astype(str), format="ISO8601", errors="coerce", utc=True)
        if dates.hasnans:
            raise ValueError(
                f"time holds {times[dates.isna()].iloc[0]!r}, which is neither a number nor a "
                "date such as 2024-01-31."
            )
        times = dates
    return pd.factorize(times, sort=True)[0]
