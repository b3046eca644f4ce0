"""The benchmark tables, their splits, and the half that defaults were tuned on."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

DATA = Path(os.environ.get("SKGEN_DATA", Path(__file__).parents[2] / "shared" / "data"))

# The two Parkinson tables share their features, so they stay on one side.
TUNING = (
    "airfoil", "bioavailability", "concrete", "istanbul", "park_motor", "park_total", "residential",
)  # fmt: skip
HELD_OUT = ("energy", "power_plant", "ppb", "protein", "toxicity", "yacht")
TABLES = TUNING + HELD_OUT
MAX_TEST_ROWS = 5_000


class Split(NamedTuple):
    """Training and test rows of one table."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def table_path(name: str) -> Path:
    """Find a table's CSV file under the data folder."""
    for path in DATA.rglob(f"{name}.csv"):
        return path
    raise FileNotFoundError(f"No {name}.csv under {DATA}; set SKGEN_DATA to the tables' folder.")


def load_split(
    name: str, seed: int, max_rows: int | None = None, *, standardize: bool = True
) -> Split:
    """Split a table 70/30, with the target in the training rows' standard deviations."""
    table = np.loadtxt(table_path(name), delimiter=",", skiprows=1)
    train, test = train_test_split(table, test_size=0.3, random_state=seed)
    train, test = train[:max_rows], test[:MAX_TEST_ROWS]
    scaler = StandardScaler().fit(train)
    scaled_train, scaled_test = scaler.transform(train), scaler.transform(test)
    if standardize:
        train, test = scaled_train, scaled_test
    return Split(train[:, :-1], scaled_train[:, -1], test[:, :-1], scaled_test[:, -1])


def synthetic(n_rows: int, n_features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Draw Gaussian columns, and a noisy nonlinear target of the first five."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    a, b, c, d, e = X[:, :5].T
    return X, a * b + np.sin(2 * c) + 0.5 * d * d - e + 0.3 * rng.normal(size=n_rows)
