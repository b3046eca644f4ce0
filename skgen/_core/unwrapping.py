"""The fitted steps inside pipelines, searches and frozen estimators."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def steps_of(model: Any) -> list[Any]:
    """List the steps that a row passes through, with all wrappers removed; a plain model is one."""
    if isinstance(model, FrozenEstimator):
        return steps_of(model.estimator)
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    if isinstance(model, Pipeline):
        active = [step for _, step in model.steps if step is not None and step != "passthrough"]
        return [inner for step in active for inner in steps_of(step)]
    return [model]


def transform_through(steps: list[Any], X: Any) -> Any:
    """Apply fitted transformers in turn."""
    for step in steps:
        X = step.transform(X)
    return X


def final_step(model: Any, attribute: str, X: Any = None) -> tuple[Any, Any]:
    """Return the fitted regressor, which must have `attribute`, and `X` as that step gets it."""
    check_is_fitted(model)
    *before, last = steps_of(model)
    if not hasattr(last, attribute):
        raise TypeError(
            f"This needs a regressor with {attribute}, which {type(last).__name__} does not have."
        )
    return last, None if X is None else transform_through(before, X)
