"""The pipeline that standardizes a table for any regressor."""

import warnings
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from ._estimator import CorrectedRegressor
from ._tables.numeric import MAX_CATEGORIES
from ._tables.standardizer import Standardizer


class StandardizedPipeline(Pipeline):
    """A Pipeline that hands ``fit``'s extra arguments to the steps that need them.

    skgen's estimators encode a table for themselves, so a :class:`Standardizer` just before one
    lets the table pass. Build the pipeline with :func:`make_standardized_pipeline`.
    """

    steps: list[tuple[str, Any]]

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit all steps; if that fails, they stay as they were.

        Parameters
        ----------
        X, y : array-like
            The table, as :class:`Standardizer` takes it, and its labels.
        **params : dict
            Go to the regressor, with or without the prefix ``regressor__``. ``sample_weight`` also
            goes to the standardizer, and ``X_val`` is first transformed like `X`.

        Returns
        -------
        self
            The fitted pipeline. The warm start of a corrected estimator keeps the first scaling.
        """
        name, regressor = self.steps[-1]
        params = self._addressed(params)
        head = Pipeline([*self.steps[:-1], (name, "passthrough")], memory=self.memory)
        fitted = hasattr(head, "n_features_in_")
        before = [*deepcopy(self.steps[:-1]), self.steps[-1]] if fitted else self.steps
        try:
            if fitted and isinstance(regressor, CorrectedRegressor) and regressor._can_continue():
                self._fit_last(head, head.transform(X), y, params)
            elif self._must_transform_val(params):
                table = head.fit_transform(X, y, **self._for_head(params))
                self._fit_last(head, table, y, params)
                self.steps = [*head.steps[:-1], self.steps[-1]]  # a memory fits clones
            else:
                super().fit(X, y, **self._for_head(params) | params)
        except BaseException:
            self.steps = before
            raise
        return self

    @available_if(lambda self: hasattr(self[-1], "predict_interval"))
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Transform `X`, and return the regressor's intervals for it."""
        return self[-1].predict_interval(self._transformed(X), coverage=coverage)

    @available_if(lambda self: hasattr(self[-1], "predict_quantiles"))
    def predict_quantiles(self, X: Any, quantiles: ArrayLike) -> np.ndarray:
        """Transform `X`, and return the regressor's quantiles for it."""
        return self[-1].predict_quantiles(self._transformed(X), quantiles)

    def _transformed(self, X: Any) -> Any:
        return self[:-1].transform(X) if len(self) > 1 else X

    def _key(self, step: str, parameter: str) -> str:
        return parameter if get_config()["enable_metadata_routing"] else f"{step}__{parameter}"

    def _addressed(self, params: dict[str, Any]) -> dict[str, Any]:
        """Spell the keys as a plain Pipeline does; a key without a step is the regressor's."""
        name, result = self.steps[-1][0], {}
        for key, value in params.items():
            if key.startswith(f"{name}__") or "__" not in key:
                key = self._key(name, key.removeprefix(f"{name}__"))
            if value is not None or key != self._key(name, "sample_weight"):
                result[key] = value
        return result

    def _for_head(self, params: dict[str, Any]) -> dict[str, Any]:
        """Return the arguments of the steps before the regressor."""
        name, result = self.steps[-1][0], {}
        weight = params.get(self._key(name, "sample_weight"))
        for step_name, step in self.steps[:-1]:
            if isinstance(step, Standardizer) and weight is not None:
                result[self._key(step_name, "sample_weight")] = weight
        if self._passes_table():
            result[self._key(self.steps[-2][0], "passthrough")] = True
            if self[-2].max_categories != MAX_CATEGORIES:
                message = "max_categories has no effect before a regressor that encodes for itself."
                warnings.warn(message, stacklevel=3)
        return result | {k: v for k, v in params.items() if "__" in k and not self._is_last(k)}

    def _is_last(self, key: str) -> bool:
        return "__" not in key or key.startswith(f"{self.steps[-1][0]}__")

    def _passes_table(self) -> bool:
        return len(self) > 1 and isinstance(self[-2], Standardizer) and _encodes(self[-1])

    def _must_transform_val(self, params: dict[str, Any]) -> bool:
        """Tell whether there is an ``X_val`` that scikit-learn would leave as it is, wrongly."""
        given = params.get(self._key(self.steps[-1][0], "X_val")) is not None
        changed = len(self) > 1 + self._passes_table()
        return given and changed and "X_val" not in (self.transform_input or ())

    def _fit_last(self, head: Pipeline, table: Any, y: Any, params: dict[str, Any]) -> None:
        params = {key: value for key, value in params.items() if self._is_last(key)}
        if params.get(key := self._key(self.steps[-1][0], "X_val")) is not None:
            params[key] = head.transform(params[key])
        Pipeline(self.steps[-1:]).fit(table, y, **params)


def _encodes(model: Any) -> bool:
    """Tell whether a regressor is one of skgen's, or hands its table on to one."""
    if isinstance(model, TransformedTargetRegressor):
        return _encodes(model.regressor)
    if isinstance(model, GridSearchCV | RandomizedSearchCV):
        return _encodes(model.estimator)
    return isinstance(model, CorrectedRegressor)


def make_standardized_pipeline(regressor: Any) -> StandardizedPipeline:
    """Put a :class:`Standardizer` in front of any regressor.

    Parameters
    ----------
    regressor : estimator
        Any scikit-learn regressor. Its target is left in the caller's units.

    Returns
    -------
    StandardizedPipeline
        A Pipeline with the steps ``"standardize"`` and ``"regressor"``. It takes missing values,
        text, categories and dates, and :class:`GeneralizationScorer` can score it.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> list(make_standardized_pipeline(Ridge()).named_steps)
    ['standardize', 'regressor']
    """
    return StandardizedPipeline([("standardize", Standardizer()), ("regressor", regressor)])
