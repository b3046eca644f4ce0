"""The regressor inside a pipeline or a search."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted


def unwrap(estimator: Any, attribute: str, X: Any = None) -> tuple[Any, Any]:
    """Return the fitted regressor that has `attribute`, and `X` as that regressor gets it."""
    check_is_fitted(estimator)
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator, attribute, X)
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_, attribute, X)
    if isinstance(estimator, Pipeline):
        if X is not None and len(estimator) > 1:
            X = estimator[:-1].transform(X)
        return unwrap(estimator[-1], attribute, X)
    if not hasattr(estimator, attribute):
        raise TypeError(
            f"This display needs a regressor with {attribute}, which "
            f"{type(estimator).__name__} does not have."
        )
    return estimator, X
