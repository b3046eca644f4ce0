"""How often the study gives a verdict, on simulated tables where the truth is known.

python -m benchmarks.study_verdicts [--tables 300]

The target is ``x0 + b*x1 + noise``, and all three are standard normal. One arm sees only ``x0``
and the other only ``x1``, so they are equally good at ``b = 1``, and the first is better at
``b = 0``, by 29% in MAE.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
from scipy.signal import lfilter
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import Pipeline

from skgen.study import run_study

from .timing import print_table

N_ROWS = 300
N_GROUPS = 30
DRIFT = 0.9  # the correlation of a value with the one before


class OneColumn(RegressorMixin, BaseEstimator):
    """A line through one column or, as an unstable model, its nearest neighbour's label."""

    def __init__(self, column: int = 0, nearest: bool = False) -> None:
        self.column = column
        self.nearest = nearest

    def fit(self, X: Any, y: np.ndarray) -> Self:
        """Keep the column and the labels."""
        self.x_, self.y_ = X.to_numpy()[:, self.column], y
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict from the column."""
        x = X.to_numpy()[:, self.column]
        if self.nearest:
            return self.y_[abs(x[:, None] - self.x_).argmin(axis=1)]
        return np.polyval(np.polyfit(self.x_, self.y_, 1), x)


def independent(rng: np.random.Generator) -> np.ndarray:
    """Draw a column of independent values."""
    return rng.normal(size=N_ROWS)


def grouped(rng: np.random.Generator) -> np.ndarray:
    """Draw a column that has half of its variance between groups."""
    return (np.resize(rng.normal(size=N_GROUPS), N_ROWS) + independent(rng)) / np.sqrt(2)


def drifting(rng: np.random.Generator) -> np.ndarray:
    """Draw a column that changes slowly."""
    return lfilter([np.sqrt(1 - DRIFT**2)], [1, -DRIFT], rng.normal(size=2 * N_ROWS))[N_ROWS:]


def verdict_rates(
    draw: Callable[..., np.ndarray], b: float, n_tables: int, nearest: bool = False, **split: Any
) -> tuple[float, float]:
    """Return the share of tables with a verdict: by the default test, and by Wilcoxon's."""
    tables = {}
    for seed in range(n_tables):
        rng = np.random.default_rng(seed)
        X = np.column_stack([draw(rng), draw(rng)])
        tables[seed] = X, X @ [1, b] + draw(rng)
    model = Pipeline([("one", OneColumn(nearest=nearest))])
    arms = {f"x{column}": {"one__column": column} for column in (0, 1)}
    result = run_study(tables, {"model": model}, arms, **split).compare()
    found = result.verdict != "unclear" if b == 1 else result.verdict == "worse"
    return found.mean(), (result.wilcoxon_p < 0.05).mean()


def rows(n_tables: int) -> Iterator[list[str]]:
    """Yield the table's rows."""
    groups, time = np.arange(N_ROWS) % N_GROUPS, np.arange(N_ROWS)
    cases: dict[str, dict[str, Any]] = {
        "Independent rows": {"draw": independent},
        "The same, nearest neighbour": {"draw": independent, "nearest": True},
        f"{N_GROUPS} groups, split at random": {"draw": grouped},
        "The same, with `groups`": {"draw": grouped, "groups": groups},
        "Independent rows, with `time`": {"draw": independent, "time": time},
        "Slow drift, split at random": {"draw": drifting},
        "The same, with `time`": {"draw": drifting, "time": time},
    }
    for name, case in cases.items():
        false, wilcoxon = verdict_rates(b=1, n_tables=n_tables, **case)
        found, _ = verdict_rates(b=0, n_tables=n_tables, **case)
        yield [name, f"{false:.1%}", f"{found:.0%}", f"{wilcoxon:.0%}"]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=300)
    header = ["Tables", "False verdicts", "Real differences found", "False, by Wilcoxon's test"]
    print_table(header, rows(parser.parse_args().tables))


if __name__ == "__main__":
    main()
