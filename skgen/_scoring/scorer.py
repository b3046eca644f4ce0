"""The generalization scores as a scikit-learn scorer."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from .._core.validation import LOSS, StrOptions, check_rows, validate_params
from .keepers import find_keeper
from .report import compare

# Each metric's field of the report, and the sign that makes greater better.
METRICS = {
    "neg_weighted_error": ("weighted_error", -1),
    "generalization": ("generalization", 1),
    "probability": ("probability", 1),
    "neg_adjusted_error": ("adjusted_error", -1),
    "neg_gap": ("gap", -1),
}


class GeneralizationScorer:
    """Score a model on test rows, in the light of its errors on its training rows.

    Pass it as ``scoring=``. It needs the training rows, which skgen's estimators and
    :class:`Standardizer` keep; wrap any other regressor in :func:`make_standardized_pipeline`.

    Parameters
    ----------
    metric : str, default="neg_weighted_error"
        Greater is better for each; see :class:`GeneralizationReport` for their definitions.
        Choose models by the default. ``"generalization"`` (G), ``"probability"`` (P),
        ``"neg_adjusted_error"`` and ``"neg_gap"`` describe a model, and can favour a useless one.
        ``"all"`` gives a dict of the five from one pass.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import cross_val_score
    >>> from skgen import make_standardized_pipeline
    >>> X, y = load_diabetes(return_X_y=True)
    >>> pipeline = make_standardized_pipeline(Ridge())
    >>> round(cross_val_score(pipeline, X, y, scoring=GeneralizationScorer()).mean())
    -44
    """

    # Checked here because a search turns an error during scoring into NaN and carries on.
    @validate_params(
        {"metric": [StrOptions({*METRICS, "all"})], "loss": LOSS},
        prefer_skip_nested_validation=True,
    )
    def __init__(self, metric: str = "neg_weighted_error", loss: str = "absolute_error") -> None:
        self.metric = metric
        self.loss = loss
        self._weight_request: bool | str | None = None

    def __call__(
        self, estimator: Any, X: Any, y_true: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float | dict[str, float]:
        """Score a fitted estimator on test rows."""
        predicted = estimator.predict(X)
        keeper = find_keeper(estimator)
        if keeper is None or not keeper.has_rows:
            raise ValueError(
                f"This {type(estimator).__name__} keeps no training rows, which the scorer needs. "
                "Give the rows to generalization_report. A saved model keeps them only with "
                "save_reference=True, and another library's regressor only inside "
                "make_standardized_pipeline; reference_size must be above 0."
            )
        test = check_rows(keeper.embed(X), y_true, sample_weight)
        report = compare(*keeper.sample(), test, predicted, self.loss)
        scores = {name: sign * getattr(report, field) for name, (field, sign) in METRICS.items()}
        return scores if self.metric == "all" else scores[self.metric]

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing passes `sample_weight` to this scorer, or by what alias."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the request that scikit-learn's metadata routing reads."""
        request = MetadataRequest(owner=self)
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Tell a search without metadata routing to pass its weights."""
        return True

    def __repr__(self) -> str:
        return f"GeneralizationScorer(metric={self.metric!r}, loss={self.loss!r})"
