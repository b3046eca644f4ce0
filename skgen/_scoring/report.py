"""The thesis' generalization scores of a fitted model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.loss import BASE_LOSSES
from .._core.scaling import Scaling
from .._core.validation import LOSS, Rows, check_rows, check_target, validate_params
from .._tables.standardizer import Standardizer
from .keepers import find_keeper
from .probability import row_probabilities


@dataclass(frozen=True, eq=False)
class GeneralizationReport:
    """The scores of one model; errors are in the target's units, squared unless absolute.

    Attributes
    ----------
    train_error, test_error : float
        The mean base loss of the training rows and of the test rows.
    gap : float
        ``test_error - train_error``.
    adjusted_error : float
        ``L*``, the mean over the test rows of the loss times ``p*``.
    weighted_error : float
        The test error with each row weighted by ``(1 + p*) / 2``.
    probability : float
        ``P``, the mean of ``p*``.
    generalization : float
        ``G = train_error - adjusted_error``. It describes a model, and must not choose one.
    row_probabilities : ndarray of shape (n_test,)
        Each test row's ``p*``, in (0, 1]: how usual its loss is among the training rows' losses.
    row_errors : ndarray of shape (n_test,)
        Each test row's base loss.
    """

    train_error: float
    test_error: float
    gap: float
    adjusted_error: float
    weighted_error: float
    probability: float
    generalization: float
    row_probabilities: np.ndarray = field(repr=False)
    row_errors: np.ndarray = field(repr=False)


def compare(
    train: Rows, train_pred: ArrayLike, test: Rows, test_pred: ArrayLike, loss: str
) -> GeneralizationReport:
    """Score the test rows against the training rows; the latter all have a weight above 0."""
    scaling = Scaling.of(train)
    base = BASE_LOSSES[loss]
    unit = base.unit(scaling.y_scale)

    def points_and_losses(rows: Rows, y_pred: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        residual = rows.y - check_target(np.ravel(y_pred), "y_pred")
        points = np.column_stack([scaling.features(rows.X), scaling.target(rows.y)])
        return points, base(residual / scaling.y_scale)

    train_points, train_loss = points_and_losses(train, train_pred)
    test_points, test_loss = points_and_losses(test, test_pred)
    p_star = row_probabilities(train_points, train_loss, train.weight, test_points, test_loss)
    row_errors = test_loss * unit
    train_error = float(np.average(train_loss, weights=train.weight)) * unit
    test_error = float(np.average(row_errors, weights=test.weight))
    probability = float(np.average(p_star, weights=test.weight))  # [4.2]
    adjusted_error = float(np.average(row_errors * p_star, weights=test.weight))  # [4.3]
    return GeneralizationReport(
        train_error=train_error,
        test_error=test_error,
        gap=test_error - train_error,  # [2.25]
        adjusted_error=adjusted_error,
        weighted_error=(test_error + adjusted_error) / (1 + probability),
        probability=probability,
        generalization=train_error - adjusted_error,  # [4.5]
        row_probabilities=p_star,
        row_errors=row_errors,
    )


@validate_params({"loss": LOSS}, prefer_skip_nested_validation=True)
def generalization_report(
    model: Any,
    X_train: Any,
    y_train: ArrayLike,
    X_test: Any,
    y_test: ArrayLike,
    loss: str = "absolute_error",
    *,
    train_weight: ArrayLike | None = None,
    test_weight: ArrayLike | None = None,
) -> GeneralizationReport:
    """Compute all generalization scores of any fitted regressor.

    Distances are taken where :class:`GeneralizationScorer` would take them or, for a model
    without a step of skgen's, between rows that a :class:`Standardizer` has prepared. The time
    grows with the product of the training and test rows, and the memory with their sum.

    Parameters
    ----------
    model : estimator
        A fitted regressor or pipeline.
    X_train, y_train : array-like
        The rows that it was fitted on.
    X_test, y_test : array-like
        Rows that it has not seen.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss.
    train_weight, test_weight : array-like, default=None
        One weight for each training row, and for each test row.

    Returns
    -------
    GeneralizationReport
        The errors and scores.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> tree = DecisionTreeRegressor(random_state=0).fit(X[:300], y[:300])
    >>> report = generalization_report(tree, X[:300], y[:300], X[300:], y[300:])
    >>> report.train_error, report.gap == report.test_error
    (0.0, True)
    """
    if keeper := find_keeper(model):
        embed = keeper.embed
    else:
        embed = Standardizer().fit(X_train, sample_weight=train_weight).transform
    train = check_rows(np.asarray(embed(X_train)), y_train, train_weight, name="y_train")
    test = check_rows(np.asarray(embed(X_test)), y_test, test_weight, name="y_test")
    train_pred = np.asarray(model.predict(X_train))[train.weight > 0]
    return compare(train.weighted(), train_pred, test, model.predict(X_test), loss)
