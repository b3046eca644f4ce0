"""The pipeline that standardizes a table for any regressor."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if

from ._standardizer import Standardizer


class StandardizedPipeline(Pipeline):
    """A Pipeline that hands ``fit``'s extra arguments to the steps that need them.

    Build one with :func:`make_standardized_pipeline`.
    """

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Fit all steps.

        Parameters
        ----------
        X, y : array-like
            The table, as :class:`Standardizer` takes it, and its labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Goes to both the standardizer and the regressor.
        **params : dict
            Go to the regressor, with or without the prefix ``regressor__``: ``groups``, ``X_val``,
            ``y_val`` and so on. ``X_val`` is first transformed like `X`.

        Returns
        -------
        self
            The fitted pipeline.
        """
        last = f"{self.steps[-1][0]}__"
        params = {name.removeprefix(last): value for name, value in params.items()}
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        routing = get_config()["enable_metadata_routing"]
        head_params = {name: params.pop(name) for name in list(params) if "__" in name}
        if params.get("sample_weight") is not None:
            for name, step in self.steps[:-1]:
                if isinstance(step, Standardizer):
                    key = "sample_weight" if routing else f"{name}__sample_weight"
                    head_params.setdefault(key, params["sample_weight"])
        if params.get("X_val") is not None and "X_val" not in (self.transform_input or ()):
            head = clone(Pipeline(self.steps[:-1])).fit(X, y, **head_params)
            params["X_val"] = head.transform(params["X_val"])
        if not routing:
            params = {last + name: value for name, value in params.items()}
        super().fit(X, y, **(head_params | params))
        self._keep_one_reference()
        return self

    @available_if(lambda self: hasattr(self[-1], "predict_interval"))
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Transform `X`, and return the regressor's intervals for it."""
        return self[-1].predict_interval(self[:-1].transform(X), coverage=coverage)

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
