"""The transformer that turns a mixed table into standardized numbers."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.reference import reference_sample
from .._core.saving import VersionedStateMixin
from .._core.scaling import standardize
from .._core.validation import Rows, check_target, check_weight, integer
from .columns import DATE, DURATION
from .encoder import Encoder
from .numeric import MAX_CATEGORIES, View
from .reader import Cells, Reader, checked_table

LEARNED = [
    "_reading",
    "_encoding",
    "mean_",
    "scale_",
    "kinds_",
    "numeric_columns_",
    "categories_",
    "reference_",
]


class Standardizer(VersionedStateMixin, TransformerMixin, BaseEstimator):
    """Encode, impute and standardize a table, so that distances between its rows are valid.

    Numbers keep a column each, dates get calendar parts, a gap gets a flag, and text becomes
    numbers or dates if it spells them, and else categories. Every output column has mean 0 and
    variance 1, or is always 0. :doc:`/tables` lists the columns and their names.

    With labels, a category of many values gets a column of their effects on the label. Use
    `fit_transform` for the training rows: it keeps each row's label out of that row's effects.

    Parameters
    ----------
    max_categories : int, default=64
        The most values of one column that get a 0/1 column each.
    reference_size : int, default=10_000
        Training rows kept for :class:`GeneralizationScorer`; 0 keeps none.
    save_reference : bool, default=False
        Whether a pickle holds those rows, so that the scorer works on the loaded model.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (n_features_out,)
        Output is ``(encoded - mean_) / scale_``; the scale of a constant column is infinite.
    kinds_ : list of str
        How each input column is read: "number", "date", "duration", "category" or "empty".
    numeric_columns_ : ndarray
        Positions of the input columns that are not categories.
    categories_ : dict
        The values that have a 0/1 column, as text, by the position of their input column.
    passthrough_ : bool
        Whether the table passes unchanged; if so, the other attributes here are not set.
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
    __metadata_request__fit = {"sample_weight": True, "passthrough": True}

    def __init__(
        self,
        *,
        max_categories: int = MAX_CATEGORIES,
        reference_size: int = 10_000,
        save_reference: bool = False,
    ) -> None:
        self.max_categories = max_categories
        self.reference_size = reference_size
        self.save_reference = save_reference

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        passthrough: bool = False,
    ) -> Self:
        """Learn the encoding and the scaling from the rows whose weight is above 0.

        With `passthrough`, learn only the columns' names, and let `transform` return the table as
        it is. The standardized pipeline asks for that before a regressor that encodes for itself.
        """
        self._fit(X, y, sample_weight, passthrough)
        return self

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        passthrough: bool = False,
    ) -> Any:
        """Fit to `X`, and return it standardized, with no row's label in its own columns."""
        return self._fit(X, y, sample_weight, passthrough)

    def transform(self, X: Any) -> Any:
        """Return the standardized float64 columns of `X`."""
        check_is_fitted(self)
        if self.passthrough_:
            return self._unchanged(X, reset=False)
        cells = Reader(**self._reading).read(checked_table(self, X, reset=False))
        return self._standardized(Encoder.load(self._encoding).transform(cells), cells)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the output columns; those derived from a column are named ``column_something``."""
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if self.passthrough_:
            return names
        return np.array(Encoder.load(self._encoding).names(Reader(**self._reading), names), object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None, passthrough: bool) -> Any:
        self._validate_params()
        self.passthrough_ = bool(passthrough)
        if passthrough:
            for name in LEARNED:
                self.__dict__.pop(name, None)
            return self._unchanged(X, reset=True)
        table = checked_table(self, X, reset=True)
        check_consistent_length(table, y)
        weight, labels = check_weight(sample_weight, len(table)), _one_target(y)
        reader = Reader.fit(table, getattr(self, "feature_names_in_", None), weight, weeks=True)
        cells = reader.read(table)
        view = View(scale_flags=True, max_categories=self.max_categories)
        encoder, matrix = Encoder.fit(reader, cells, labels, weight, None, view)
        self._reading, self._encoding = reader._asdict(), encoder.save()
        self.mean_, self.scale_ = encoder.moments(cells, matrix, weight, view)
        self.kinds_, self.numeric_columns_ = reader.kinds, np.array(reader.numeric_columns, np.intp)
        self.categories_ = {
            j: np.array(names, dtype=object)[codes]
            for j, names, codes in zip(
                reader.coded_columns, reader.levels, encoder.indicated, strict=True
            )
            if len(codes) and reader.kinds[j] not in (DATE, DURATION)
        }
        self.reference_ = None
        if labels is not None:
            rows = Rows(np.arange(len(labels)), labels, weight).weighted()
            self.reference_ = reference_sample(rows, self.reference_size)
        if self.reference_ is not None:  # as `transform` gives these rows, not cross-fitted
            sample = cells.take(self.reference_["X"])
            self.reference_["X"] = self._standardized(encoder.transform(sample), sample)
        return self._standardized(matrix, cells)

    def _standardized(self, matrix: np.ndarray, cells: Cells) -> np.ndarray:
        out = None if matrix is cells.numbers else matrix  # which may be the caller's array
        return standardize(matrix, self.mean_, self.scale_, out)

    def _unchanged(self, X: Any, *, reset: bool) -> Any:
        validate_data(self, X, reset=reset, skip_check_array=True)
        return X.copy(deep=False) if isinstance(X, pd.DataFrame) else X  # set_output renames


def _one_target(y: Any) -> np.ndarray | None:
    """Return `y` if it is one numeric column; the regressor reports any other `y`."""
    try:
        return check_target(y)
    except (TypeError, ValueError):
        return None
