"""The pipeline that standardizes a table for any regressor."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from ._estimator import CorrectedRegressor
from ._tables.standardizer import Standardizer
from .symbolic._base import ProgramRegressor


class StandardizedPipeline(Pipeline):
    """A Pipeline that hands ``fit``'s extra arguments to the steps that need them.

    Build one with :func:`make_standardized_pipeline`.
    """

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
        params = {key.removeprefix(f"{name}__"): value for key, value in params.items()}
        head = Pipeline(self.steps[:-1])
        before = [(step, dict(_state(step))) for _, step in head.steps if _state(step)]
        continues = isinstance(regressor, CorrectedRegressor) and regressor._can_continue()
        if isinstance(regressor, ProgramRegressor) and len(head) == 1 and self.memory is None:
            regressor._upstream = head[0] if isinstance(head[0], Standardizer) else None
        try:
            if continues and hasattr(head, "n_features_in_"):
                regressor.fit(head.transform(X), y, **self._with_scaled_val(head, params))
            else:
                self._fit_all(X, y, params)
        except BaseException:
            for step, state in before:
                step.__dict__ = state
            raise
        finally:
            _state(regressor).pop("_upstream", None)
        self._keep_one_reference()
        return self

    @available_if(lambda self: hasattr(self[-1], "predict_interval"))
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Transform `X`, and return the regressor's intervals for it."""
        return self[-1].predict_interval(self[:-1].transform(X), coverage=coverage)

    def _fit_all(self, X: Any, y: Any, params: dict[str, Any]) -> None:
        routing = get_config()["enable_metadata_routing"]
        head_params = {key: params.pop(key) for key in list(params) if "__" in key}
        if params.get("sample_weight") is None:
            params.pop("sample_weight", None)
        else:
            for name, step in self.steps[:-1]:
                if isinstance(step, Standardizer):
                    key = "sample_weight" if routing else f"{name}__sample_weight"
                    head_params.setdefault(key, params["sample_weight"])
        if params.get("X_val") is not None and "X_val" not in (self.transform_input or ()):
            head = clone(Pipeline(self.steps[:-1])).fit(X, y, **head_params)
            params = self._with_scaled_val(head, params)
        if not routing:
            params = {f"{self.steps[-1][0]}__{key}": value for key, value in params.items()}
        super().fit(X, y, **(head_params | params))

    @staticmethod
    def _with_scaled_val(head: Pipeline, params: dict[str, Any]) -> dict[str, Any]:
        X_val = params.get("X_val")
        return params if X_val is None else params | {"X_val": head.transform(X_val)}

    def _keep_one_reference(self) -> None:
        """Keep the smallest sample, so that ``reference_size=0`` on either step keeps no rows."""
        keepers = [step for _, step in reversed(self.steps) if "reference_" in _state(step)]
        for step in sorted(keepers, key=lambda step: step.reference_size)[1:]:
            step.reference_ = None


def _state(step: Any) -> dict[str, Any]:
    # Not getattr: a FrozenEstimator forwards attributes of a model that must stay as it is.
    return getattr(step, "__dict__", {})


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
