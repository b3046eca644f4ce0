"""What a decomposition returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

PARTS = ("error", "bias_squared", "variance", "noise")
BOUNDS = "noise: upper bound; bias_squared: lower bound"


@dataclass(frozen=True, eq=False)
class BiasVariance:
    """A model's expected squared error, as ``error = bias_squared + variance + noise``.

    All values are in the target's units, squared.

    Attributes
    ----------
    error : float
        The mean squared error on unseen rows.
    bias_squared : float
        What remains of the error if many such models are averaged, less the noise. It is not
        clipped, so a true value near 0 can come out a little below 0.
    variance : float
        How much a prediction varies with the training rows and the estimator's own randomness.
    noise : float
        The variance of the labels around the true function.
    error_se, bias_squared_se, variance_se, noise_se : float
        Their standard errors. A noise that was given has none.
    noise_caveat : str or None
        Wherever the noise is estimated: that it is an upper bound, and the squared bias a lower
        one. The standard errors leave out how far off the bounds are.
    n_train : int
        The rows that each model was trained on. The error and its parts hold for this size.
    row_error, row_bias_squared, row_variance, row_noise : ndarray of shape (n_test,)
        The values for each test row, whose means are the values above. A row's bias and noise
        rest on its one label, so average them over a region before you read them.
    test_index : ndarray of shape (n_test,)
        The positions of those rows in ``X_test``, or in ``X`` where there is no ``X_test``.
    """

    error: float
    bias_squared: float
    variance: float
    noise: float
    error_se: float
    bias_squared_se: float
    variance_se: float
    noise_se: float
    noise_caveat: str | None
    n_train: int
    row_error: np.ndarray = field(repr=False)
    row_bias_squared: np.ndarray = field(repr=False)
    row_variance: np.ndarray = field(repr=False)
    row_noise: np.ndarray = field(repr=False)
    test_index: np.ndarray = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the error and its three parts, with their standard errors."""
        rows = [(getattr(self, part), getattr(self, f"{part}_se")) for part in PARTS]
        table = pd.DataFrame(rows, index=list(PARTS), columns=["value", "standard_error"])
        return table.rename_axis(columns=BOUNDS if self.noise_caveat else None)


@dataclass(frozen=True, eq=False)
class SimulatedBiasVariance(BiasVariance):
    """A :class:`BiasVariance` from fresh samples of a known function.

    Attributes
    ----------
    predictions : ndarray of shape (n_rounds, n_test)
        Each round's predictions for the test rows.
    """

    predictions: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class BiasVarianceCurve:
    """One decomposition for each value of a parameter.

    Attributes
    ----------
    param_name : str
        The parameter.
    param_range : list
        Its values.
    decompositions : list of BiasVariance
        The decomposition at each value.
    noise_caveat : str or None
        As in :class:`BiasVariance`.
    """

    param_name: str
    param_range: list[Any]
    decompositions: list[BiasVariance] = field(repr=False)
    noise_caveat: str | None = None

    def _collect(self, name: str) -> np.ndarray:
        return np.array([getattr(result, name) for result in self.decompositions])

    @property
    def error(self) -> np.ndarray:
        """The expected squared error at each value."""
        return self._collect("error")

    @property
    def bias_squared(self) -> np.ndarray:
        """The squared bias at each value."""
        return self._collect("bias_squared")

    @property
    def variance(self) -> np.ndarray:
        """The variance at each value."""
        return self._collect("variance")

    @property
    def noise(self) -> np.ndarray:
        """The noise at each value."""
        return self._collect("noise")

    @property
    def best_value(self) -> Any:
        """The value with the lowest error."""
        return self.param_range[self.error.argmin()]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the parts and their standard errors, with a row for each value."""
        names = [*PARTS, *(f"{part}_se" for part in PARTS)]
        index = pd.Index(self.param_range, name=self.param_name, tupleize_cols=False)
        table = pd.DataFrame({name: self._collect(name) for name in names}, index=index)
        return table.rename_axis(columns=BOUNDS if self.noise_caveat else None)


def summarize(
    row_bias_squared: np.ndarray, row_variance: np.ndarray, row_noise: np.ndarray
) -> dict[str, Any]:
    """Return the fields of a `BiasVariance` that follow from the rows' three parts."""
    rows = (row_bias_squared + row_variance + row_noise, row_bias_squared, row_variance, row_noise)
    fields: dict[str, Any] = {}
    for part, values in zip(PARTS, rows, strict=True):
        # Centring keeps the mean of equal values, such as a given noise, exact.
        fields[part] = float(values[0] + (values - values[0]).mean())
        fields[f"row_{part}"] = values
    return fields


def variance_of_mean(values: np.ndarray, unit: np.ndarray | None = None) -> float:
    """Return the squared standard error of the mean, or 0 for one value.

    Values of different units are independent; by default each is its own.
    """
    sums = values - values.mean()
    if unit is not None:
        sums = np.bincount(pd.factorize(unit)[0], sums)
    n = len(sums)
    return float(sums @ sums / len(values) ** 2 * n / (n - 1)) if n > 1 else 0.0
