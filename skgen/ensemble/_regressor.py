"""Cross-fitted networks under the residual correction."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core.validation import Interval, validate_params
from .._estimator import CorrectedRegressor, Problem
from .._tables.reader import Cells
from ..neural._dense import in_blocks
from ._intervals import calibrate, half_widths
from ._packed import choose_budget, mean_prediction

BLOCK_ROWS = 2**13


class CorrectedEnsembleRegressor(CorrectedRegressor):
    """Networks that each leave out one fold, and use it to find and discount wrong labels.

    It needs no tuning: the out-of-fold error sets the regularization and picks the state to keep,
    and the number of rows sets the size. It predicts the members' mean, in NumPy.

    Parameters
    ----------
    k_neighbors : int, default=20
        A row's residual is judged against those of this many neighbours; 0 turns the correction
        off.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss. Where rare extreme labels are real and their mean matters, as with
        insurance claims, use "squared_error" with ``k_neighbors=0``.
    effort : float, default=1.0
        Multiplies the number of training steps.
    reference_size : int, default=10_000
        Training rows kept for :class:`GeneralizationScorer`; 0 keeps none.
    save_reference : bool, default=False
        Whether a pickle holds those rows, so that the scorer works on the loaded model.
    random_state : int, RandomState or None, default=None
        Seeds the folds, the first weights and the batches.
    verbose : int, default=0
        1 prints a line a second, and 2 a line a check.

    Attributes
    ----------
    oof_prediction_ : ndarray of shape (n_samples,)
        For each row given to ``fit``, the prediction of the member that left it out. A row of
        weight 0 gets the mean of all members.
    label_quality_ : ndarray of shape (n_samples,)
        The estimated probability that each row's label is right; low is suspect.
    wrong_label_share_ : float
        The estimated share of wrong labels. It is unreliable where the features explain little.
    history_ : dict of ndarray
        One value for each of 20 checks: ``"loss"``, ``"oof_mae"`` and, with ``X_val``,
        ``"val_mae"``.
    best_check_ : int
        The position in `history_` of the state that was kept.
    weights_ : dict of ndarray
        The networks; the first axis of each array is the member.
    k_neighbors_ : int
        The number of neighbours used.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` had any.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(-2, 2, size=(300, 2))
    >>> y = X[:, 0] * X[:, 1]
    >>> y[7] += 3
    >>> ensemble = CorrectedEnsembleRegressor(random_state=0).fit(X, y)
    >>> int(ensemble.label_quality_.argmin())
    7
    >>> ensemble.predict_interval(X[:5]).shape
    (5, 2)
    """

    _parameter_constraints = CorrectedRegressor._parameter_constraints | {
        "effort": [Interval(Real, 0, 100, closed="right")],
    }
    weights_: dict[str, np.ndarray]

    def __init__(
        self,
        *,
        k_neighbors: int = 20,
        loss: str = "absolute_error",
        effort: float = 1.0,
        reference_size: int = 10_000,
        save_reference: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.k_neighbors = k_neighbors
        self.loss = loss
        self.effort = effort
        self.reference_size = reference_size
        self.save_reference = save_reference
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric features, in any units.
        y : array-like of shape (n_samples,)
            Labels, in any units.
        sample_weight : array-like of shape (n_samples,), default=None
            Weighs the loss and the standardization. Rows of weight 0 are dropped.
        X_val, y_val : array-like, default=None
            Rows whose error goes to ``history_["val_mae"]``. They never steer the fit.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as one patient's, stay in one fold. The out-of-fold
            predictions and the intervals then speak for new groups.

        Returns
        -------
        self
            The fitted estimator. If the fit fails or is interrupted, the estimator is unchanged.
        """
        return self._fit(X, y, sample_weight, X_val, y_val, groups=groups)

    @validate_params(
        {"coverage": [Interval(Real, 0, 1, closed="neither")]}, prefer_skip_nested_validation=True
    )
    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> np.ndarray:
        """Predict a range that holds a new row's label with a probability of about `coverage`.

        It is calibrated on the out-of-fold residuals, so it is for labels as noisy as those given
        to ``fit``, and ``n`` rows cannot support a coverage above ``n / (n + 1)``. It is wider
        where the residuals of the neighbours, and of rows with like predictions, are larger.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The new rows.
        coverage : float, default=0.9
            The share of labels that should fall inside.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end, in the target's units.
        """
        checked, scaling = self._encode(self._read(X)), self._scaling
        features = scaling.features(checked)
        predicted = mean_prediction(self.weights_, features)
        reference = None
        if self.reference_:
            reference = scaling.features(self._encode(self._reader.unpack(self.reference_["X"])))
        half = half_widths(
            self._calibration, features, predicted, reference, self.k_neighbors_, coverage
        )
        return scaling.restore_target(np.column_stack([predicted - half, predicted + half]))

    def _train(self, problem: Problem, **fit_params: Any) -> None:
        groups = _group_numbers(fit_params["groups"], problem)
        from ._ensemble_training import train

        budget = choose_budget(len(problem.train.y))
        budget = budget._replace(n_steps=max(1, round(budget.n_steps * self.effort)))
        best, correction = train(problem, budget, self.loss, groups, _fitted_weights)
        self.__dict__ |= _fitted_weights(best.weights)
        self.best_check_ = best.number
        self.wrong_label_share_ = float(correction.wrong_shares.sum())
        self._calibration = calibrate(
            problem.train, best.predicted, best.weights, correction.neighbors, self.reference_size
        )
        X, y, weight = problem.given
        scaling, dropped = problem.scaling, weight == 0
        predicted, quality = np.empty(len(y)), np.empty(len(y))
        predicted[problem.train_index] = best.predicted
        quality[problem.train_index] = correction.trust
        if dropped.any():
            predicted[dropped] = mean_prediction(self.weights_, scaling.features(X[dropped]))
            labels = scaling.target(y[dropped])
            quality[dropped] = correction.trust_of_others(labels, predicted[dropped])
        self.oof_prediction_, self.label_quality_ = scaling.restore_target(predicted), quality

    def _predict(self, cells: Cells) -> np.ndarray:
        X, scaling = self._encode(cells), self._scaling

        def predict(rows: np.ndarray) -> np.ndarray:
            return mean_prediction(self.weights_, scaling.features(rows))

        return scaling.restore_target(in_blocks(predict, X, BLOCK_ROWS))


def _fitted_weights(weights: dict[str, np.ndarray]) -> dict[str, Any]:
    return {"weights_": {name: weight.astype(np.float64) for name, weight in weights.items()}}


def _group_numbers(groups: ArrayLike | None, problem: Problem) -> np.ndarray | None:
    """Return each training row's group as a number from 0."""
    if groups is None:
        return None
    names, expected = np.asarray(groups), problem.given.y.shape
    if names.shape != expected:
        raise ValueError(f"groups has shape {names.shape}, but {expected} is expected.")
    numbers = pd.factorize(names[problem.train_index])[0]
    if numbers.min() < 0:
        raise ValueError("groups has missing values; give each row a group.")
    return numbers
