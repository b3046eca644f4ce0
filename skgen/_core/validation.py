"""Checks of parameters and data, and the record that checked data travels in."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_consistent_length, column_or_1d

# scikit-learn has no public name for these; the rest of the package imports them from here.
from sklearn.utils._param_validation import Interval, StrOptions, validate_params

from .loss import BASE_LOSSES

__all__ = ["Interval", "StrOptions", "validate_params"]

MAX_ROWS = 10_000_000
MAX_FEATURES = 20_000
MAX_CELLS = 1_000_000_000


def integer(low: int) -> Interval:
    """Constrain a parameter to the integers from `low` on."""
    return Interval(Integral, low, None, closed="left")


LOSS = [StrOptions(set(BASE_LOSSES))]
MAX_RATIO = [Interval(Real, 1, np.inf, closed="both")]
N_JOBS = [integer(1), Interval(Integral, None, -1, closed="right"), None]


class Rows(NamedTuple):
    """Features ``(n, d)``, labels ``(n,)`` and weights ``(n,)``, all float64."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    def take(self, index: np.ndarray) -> "Rows":
        """Select rows by position, and scale their weights to a mean of 1."""
        weight = self.weight[index]
        return Rows(self.X[index], self.y[index], weight / weight.mean())

    def weighted(self) -> "Rows":
        """Drop the rows of weight 0."""
        return self if self.weight.all() else self.take(np.flatnonzero(self.weight))


def check_size(X: Any) -> None:
    """Refuse a table past the stated limits, before any copy of it is made."""
    shape = getattr(X, "shape", ())
    if len(shape) == 2:
        check_shape(*shape)


def check_shape(n_rows: int, n_features: int, subject: str = "X") -> None:
    """Refuse a table's shape if it is past the stated limits."""
    sizes = {
        "rows": (n_rows, MAX_ROWS),
        "features": (n_features, MAX_FEATURES),
        "cells": (n_rows * n_features, MAX_CELLS),
    }
    for name, (size, limit) in sizes.items():
        if size > limit:
            raise ValueError(f"{subject} has {size:,} {name}, past the limit of {limit:,} {name}.")


def check_target(y: ArrayLike | None, name: str = "y", *, warn: bool = False) -> np.ndarray:
    """Return one finite float64 value a row; `warn` about a column vector, as estimators must."""
    if y is None:
        raise ValueError(f"This requires {name} to be passed, but the target {name} is None.")
    values = check_array(y, ensure_2d=False, dtype=np.float64, input_name=name)
    if values.ndim == 2 and values.shape[1] > 1:
        raise ValueError(
            f"{name} has {values.shape[1]} columns, but one target is supported. "
            "Take one at a time, as sklearn.multioutput.MultiOutputRegressor does."
        )
    return column_or_1d(values, warn=warn)


def check_weight(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Return one weight a row, scaled to a mean of 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but ({n_rows},) is expected.")
    if not weight.any():
        raise ValueError("Every sample_weight is zero; at least one row needs a weight.")
    return weight / weight.mean()


def weighted_rows(weight: np.ndarray) -> Any:
    """Return an index of the rows whose weight is above 0, which copies nothing if all are."""
    return slice(None) if weight.all() else np.flatnonzero(weight)


def check_rows(
    X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None = None, name: str = "y"
) -> Rows:
    """Join checked features with their labels and weights."""
    labels = check_target(y, name, warn=True)
    check_consistent_length(X, labels)
    return Rows(X, labels, check_weight(sample_weight, len(labels)))
