"""The mixed tables, their splits, and the form in which the peers get them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from .tables import MAX_TEST_ROWS, table_path

MIXED_TUNING = ("ames", "diamonds", "hotel", "lecturers", "lego", "medical")
MIXED_HELD_OUT = ("computers", "deliveries", "doctor_visits", "fuel", "texas", "wage")
MIXED = MIXED_TUNING + MIXED_HELD_OUT
MIXED_HALVES = {"tuning": MIXED_TUNING, "held out": MIXED_HELD_OUT, "all": MIXED}
MIXED_SEEDS = (0, 1, 2)
TRAINING_ROWS = 3_000
DATE_COLUMNS = ("arrival_date", "release_date", "trip_date")


class MixedSplit(NamedTuple):
    """Training and test rows of one table, as ``pandas.read_csv`` gives them."""

    X_train: pd.DataFrame
    y_train: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    def for_peers(self) -> "MixedSplit":
        """Turn text into categories, and dates into a day count, weekday and day of the year."""
        table = pd.concat([self.X_train, self.X_test], ignore_index=True)
        for name in table.columns.intersection(DATE_COLUMNS):
            dates = pd.to_datetime(table[name])
            table[name] = (dates - pd.Timestamp(0)).dt.days
            table[f"{name}_weekday"] = dates.dt.weekday
            table[f"{name}_day_of_year"] = dates.dt.dayofyear
        for name in table.select_dtypes(exclude="number"):
            table[name] = table[name].fillna("missing").astype("category")
        n = len(self.X_train)
        return self._replace(X_train=table[:n], X_test=table[n:])


@cache
def read_table(name: str) -> pd.DataFrame:
    """Read a table, whose last column is the target."""
    return pd.read_csv(table_path(name))


def load_mixed(name: str, seed: int, max_rows: int | None = TRAINING_ROWS) -> MixedSplit:
    """Split a table 70/30 and cut both parts short, unless `max_rows` is None."""
    train, test = train_test_split(read_table(name), test_size=0.3, random_state=seed)
    if max_rows is not None:
        train, test = train[:max_rows], test[:MAX_TEST_ROWS]
    y_train, y_test = (part.iloc[:, -1].to_numpy(float, copy=True) for part in (train, test))
    return MixedSplit(train.iloc[:, :-1], y_train, test.iloc[:, :-1], y_test)


def make_trips(n_rows: int) -> MixedSplit:
    """Draw taxi fares, with dates as text, 3,000 drivers, 150 zones, gaps and a long tail."""
    rng, n = np.random.default_rng(0), n_rows + n_rows // 4
    day, driver, zone = rng.integers(0, 900, n), rng.integers(0, 3000, n), rng.zipf(1.3, n) % 150
    km, hour, rain = rng.lognormal(1, 0.9, n), rng.integers(0, 24, n), rng.exponential(size=n)
    table = pd.DataFrame(
        {
            "trip_date": (np.datetime64("2022-01-03") + day).astype(str),
            "hour": hour,
            "driver": np.char.add("D", driver.astype(str)),
            "zone": np.char.add("Z", zone.astype(str)),
            "payment": rng.choice(["card", "cash", "app", None], n),
            "km": km,
            "rain": np.where(rng.random(n) < 0.2, np.nan, rain),
            "passengers": rng.integers(1, 6, n),
        }
    )
    rate = 0.2 * (day % 7 > 4) + 0.15 * np.cos(hour / 4) + 0.05 * rain + rng.normal(0, 0.1, n)
    rate += rng.normal(0, 0.1, 3000)[driver] + rng.normal(0, 0.2, 150)[zone]
    fare = 3 + 1.5 * km * np.exp(rate)
    return MixedSplit(table[:n_rows], fare[:n_rows], table[n_rows:], fare[n_rows:])
