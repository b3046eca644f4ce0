"""The transformer that turns a mixed table into standardized numbers."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.saving import VersionedStateMixin
from .._core.scaling import column_moments, standardize
from .._core.validation import Rows, check_shape, check_size, check_weight, integer
from .._scoring.reference import reference_sample
from .columns import (
    CATEGORY,
    MISSING,
    MOSTLY,
    NUMBER,
    as_labels,
    as_numbers,
    as_table,
    kind_of,
    kind_of_text,
)


class Standardizer(VersionedStateMixin, TransformerMixin, BaseEstimator):
    """Encode, impute and standardize a table, so that distances between its rows are valid.

    Numbers, booleans, dates (as days since 1970) and durations (as days) keep one column each,
    and a missing value becomes the column's mean. Text and category columns follow them, with one
    0/1 column for each frequent value; a missing value is a category, and a rare or new one is 0
    in all of them. Text with too many values for that is read as numbers or ISO dates if it spells
    them. Every column then gets mean 0 and variance 1. A constant column is always 0.

    Parameters
    ----------
    max_categories : int, default=64
        The most values to encode in one column. A value needs two rows or more, so a column of
        identifiers adds nothing.
    reference_size : int, default=10_000
        Training rows kept for :class:`GeneralizationScorer`; 0 keeps none.
    save_reference : bool, default=False
        Whether a pickle holds those rows, so that the scorer works on the loaded model.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features_out,)
        Output is ``(encoded - mean_) / scale_``; the scale of a constant column is infinite.
    kinds_ : list of str
        How each input column is read: "number", "date", "duration" or "category".
    numeric_columns_ : ndarray
        Positions of the input columns that are not categories.
    categories_ : dict
        The encoded values, as text, for the position of each other input column that has any.
    reference_ : dict or None
        The kept rows, standardized; None without one numeric target.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [20, None, 40, 30], "city": ["a", "b", "a", "b"]})
    >>> Standardizer().set_output(transform="pandas").fit_transform(table).round(2)
        age  city_a  city_b
    0 -1.41     1.0    -1.0
    1  0.00    -1.0     1.0
    2  1.41     1.0    -1.0
    3  0.00    -1.0     1.0
    """

    _parameter_constraints = {
        "max_categories": [integer(1)],
        "reference_size": [integer(0)],
        "save_reference": ["boolean"],
    }
    __metadata_request__fit = {"sample_weight": True}

    def __init__(
        self,
        *,
        max_categories: int = 64,
        reference_size: int = 10_000,
        save_reference: bool = False,
    ) -> None:
        self.max_categories = max_categories
        self.reference_size = reference_size
        self.save_reference = save_reference

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the encoding and the scaling from the rows whose weight is above 0."""
        self._fit(X, y, sample_weight)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit to `X`, and return it standardized."""
        return self._fit(X, y, sample_weight)

    def transform(self, X: Any) -> np.ndarray:
        """Return the standardized float64 columns of `X`."""
        check_is_fitted(self)
        table = as_table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        encoded = self._encode(table)
        result = standardize(encoded, self.mean_, self.scale_)
        np.copyto(result, 0.0, where=np.isnan(encoded))  # the mean, as at fit
        return result

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the output columns; an encoded value is named ``column_value``."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        encoded = [f"{names[j]}_{v}" for j, values in self.categories_.items() for v in values]
        result = dict.fromkeys(names[self.numeric_columns_])
        for name in encoded:
            while name in result:
                name += "_"
            result[name] = None
        return np.array(list(result), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> np.ndarray:
        self._validate_params()
        check_size(X)
        table = as_table(X)
        validate_data(self, X, skip_check_array=True)
        check_consistent_length(table, y)
        weight = check_weight(sample_weight, len(table))
        used: Any = slice(None) if weight.all() else np.flatnonzero(weight)
        self._choose_columns(table, used)
        encoded = self._encode(table)
        gaps = np.isnan(encoded)
        if gaps.any():
            # Unlike SimpleImputer, StandardScaler takes weights for the mean of a column's values.
            with np.errstate(divide="ignore", invalid="ignore"):
                mean = StandardScaler(with_std=False).fit(encoded, sample_weight=weight).mean_
            encoded = np.where(gaps, np.nan_to_num(mean), encoded)
        self.mean_, self.scale_ = column_moments(encoded[used], weight[used])
        result = standardize(encoded, self.mean_, self.scale_)
        target = _one_target(y)
        self.reference_ = None
        if target is not None:
            rows = Rows(result, target, weight).weighted()
            self.reference_ = reference_sample(rows, self.reference_size)
        return result

    def _choose_columns(self, table: np.ndarray | pd.DataFrame, used: Any) -> None:
        self.categories_: dict[int, np.ndarray] = {}
        self.kinds_ = [NUMBER] * table.shape[1]
        if isinstance(table, pd.DataFrame):
            self.kinds_ = [kind_of(column) for _, column in table.items()]
            for j in range(table.shape[1]):
                if self.kinds_[j] == CATEGORY:
                    self._choose_categories(j, table.iloc[used, j])
        self.numeric_columns_ = np.flatnonzero([kind != CATEGORY for kind in self.kinds_])
        width = len(self.numeric_columns_) + sum(map(len, self.categories_.values()))
        if width == 0:
            raise ValueError("X has no usable column: all are text in which no value repeats.")
        check_shape(len(table), width, "X, once encoded,")

    def _choose_categories(self, j: int, column: pd.Series) -> None:
        counts = pd.Series(as_labels(column)).value_counts().sort_index()
        frequent = counts[counts > 1].nlargest(self.max_categories)
        covered = frequent.drop(MISSING, errors="ignore").sum() / max(1, column.count())
        if covered < MOSTLY and not isinstance(column.dtype, pd.CategoricalDtype):
            self.kinds_[j] = kind_of_text(column)
        if self.kinds_[j] != CATEGORY:
            return
        if len(frequent):
            self.categories_[j] = frequent.index.sort_values().to_numpy(dtype=object)
        else:
            message = f"Column {column.name!r} is left out: it is text in which no value repeats."
            warnings.warn(message, stacklevel=2)

    def _encode(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        names = getattr(self, "feature_names_in_", range(table.shape[1]))
        if isinstance(table, pd.DataFrame) or set(self.kinds_) != {NUMBER}:
            frame = pd.DataFrame(table)
            parts = [
                as_numbers(frame.iloc[:, j], self.kinds_[j], names[j])
                for j in self.numeric_columns_
            ]
            if self.categories_:
                labels = np.column_stack([as_labels(frame.iloc[:, j]) for j in self.categories_])
                encoder = OneHotEncoder(
                    categories=list(self.categories_.values()),
                    handle_unknown="ignore",
                    sparse_output=False,
                )
                parts.append(np.asarray(encoder.fit(labels[:1]).transform(labels)))
            table = np.ascontiguousarray(np.column_stack(parts))
        infinite = np.isinf(table)
        if infinite.any():
            column = self.numeric_columns_[infinite.any(axis=0).argmax()]
            raise ValueError(f"Column {names[column]!r} of X contains infinity.")
        return table


def _one_target(y: Any) -> np.ndarray | None:
    """Return `y` as floats if it is one numeric column; the regressor reports any other `y`."""
    try:
        return None if y is None else np.asarray(y, dtype=np.float64).reshape(len(y))
    except (TypeError, ValueError):
        return None
