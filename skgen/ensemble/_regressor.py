"""The ensemble's estimator."""

from numbers import Real
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core.threads import thread_map
from .._core.validation import N_JOBS, Interval, StrOptions, validate_params
from .._estimator import CorrectedRegressor, Problem
from .._tables.numeric import NumberEncoder
from .._tables.reader import Cells
from ._loss import LOSSES, Loss
from ._model import Model
from ._settings import choose_settings


class CorrectedEnsembleRegressor(CorrectedRegressor):
    """Networks, boosted trees and linear models that check each other's labels, fold by fold.

    Each member leaves out one fold of the rows. Its predictions for that fold set the blend, end
    the training, find wrong labels and calibrate the quantiles, so it needs no tuning.

    Parameters
    ----------
    k_neighbors : int, default=20
        A row's residual is judged beside those of this many neighbours, and a label that is
        probably wrong loses its weight. 0 turns that correction off.
    loss : str, default="squared_error"
        ``"squared_error"`` predicts the mean, ``"absolute_error"`` the median, and ``"huber"``
        a value between them. ``"poisson"``, ``"gamma"`` and ``"tweedie"`` predict a positive mean
        of counts, of positive amounts, and of amounts that may be 0.
    power : float, default=1.5
        The power of the ``"tweedie"`` loss, from 1 (Poisson) to 2 (gamma).
    effort : float, default=1.0
        Multiplies the most training steps and trees.
    n_jobs : int or None, default=1
        Threads that train the members; -1 takes all cores. The result does not depend on it.
    reference_size : int, default=10_000
        Training rows kept for :class:`GeneralizationScorer`.
    save_reference : bool, default=False
        Whether a pickle holds those rows.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the members.
    verbose : int, default=0
        1 prints a line a second, and 2 a line a check.

    Attributes
    ----------
    oof_prediction_ : ndarray of shape (n_samples,)
        For each row given to ``fit``, the prediction of the member that left it out. A row of
        weight 0 gets the mean of all members.
    label_quality_ : ndarray of shape (n_samples,)
        The probability that each row's label is right; see :func:`label_report`.
    wrong_label_share_ : float
        The expected share of wrong labels, which is 1 less the mean of `label_quality_`.
    blend_ : dict
        The shares of ``"linear"``, ``"trees"`` and ``"networks"`` in the prediction.
    history_ : dict of ndarray
        For each check, the best ensemble so far: its out-of-fold ``"loss"`` on the trusted labels,
        its ``"oof_mae"`` and, with ``X_val``, its ``"val_mae"``.
    best_check_ : int
        The position in `history_` at which the kept state was reached.
    weights_ : dict
        The fitted model, as plain arrays.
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
    >>> ensemble.predict_quantiles(X[:5], [0.1, 0.5, 0.9]).shape
    (5, 3)
    """

    _parameter_constraints = CorrectedRegressor._parameter_constraints | {
        "loss": [StrOptions(set(LOSSES))],
        "power": [Interval(Real, 1, 2, closed="both")],
        "effort": [Interval(Real, 0, 100, closed="right")],
        "n_jobs": N_JOBS,
    }
    weights_: dict[str, Any]

    def __init__(
        self,
        *,
        k_neighbors: int = 20,
        loss: str = "squared_error",
        power: float = 1.5,
        effort: float = 1.0,
        n_jobs: int | None = 1,
        reference_size: int = 10_000,
        save_reference: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.k_neighbors = k_neighbors
        self.loss = loss
        self.power = power
        self.effort = effort
        self.n_jobs = n_jobs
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

    def predict_quantiles(self, X: ArrayLike, quantiles: ArrayLike) -> np.ndarray:
        """Predict the values below which a new row's label falls with the given probabilities.

        They are calibrated on the out-of-fold residuals, so they are for labels as noisy as those
        given to ``fit``. They move apart for a row with gaps or categories that the training rows
        lacked, and with its distance from their range.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The new rows.
        quantiles : array-like of shape (n_quantiles,)
            Probabilities, in any order. ``n`` training rows support those from ``0.5 / (n + 1)``
            to 1 less that.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            In the target's units. They never cross.
        """
        cells, wanted = self._read(X), np.array(quantiles, dtype=np.float64, ndmin=1)
        if wanted.ndim != 1 or not len(wanted) or not np.all((wanted > 0) & (wanted < 1)):
            raise ValueError(f"quantiles must list numbers between 0 and 1, got {quantiles!r}.")
        return self._model.quantiles(self._numbers, cells, wanted)

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> np.ndarray:
        """Predict a range that holds a new row's label with a probability of about `coverage`.

        Its ends are two of `predict_quantiles`, with equal chances of a label below and above.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The new rows.
        coverage : float, default=0.9
            The share of labels that should fall inside; at most ``n / (n + 1)`` after ``n`` rows.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end, in the target's units.
        """
        return self.predict_quantiles(X, interval_ends(coverage))

    @property
    def blend_(self) -> dict[str, float]:
        """The share of each kind of member in the prediction."""
        return dict(self.weights_["blend"]["shares"])

    @property
    def _model(self) -> Model:
        return Model.load(self.weights_)

    @property
    def _numbers(self) -> NumberEncoder:
        return self._encoder.numbers

    @property
    def _loss_unit(self) -> float:
        return Loss.named(self.loss, self.power).unit(self._scaling.y_scale)

    def _train(self, problem: Problem, **fit_params: Any) -> None:
        groups = _group_numbers(fit_params["groups"], problem)
        loss = Loss.named(self.loss, self.power)
        loss.check(problem.given.y[problem.train_index])
        from ._fitting import fit_ensemble

        settings = choose_settings(len(problem.train_index), self.effort)
        with thread_map(self.n_jobs) as (map_threads, _):
            fit = fit_ensemble(
                problem, self._numbers, loss, groups, settings, map_threads, _fitted_model
            )
        self.__dict__ |= _fitted_model(fit.model)
        self.best_check_ = fit.best_check
        self.oof_prediction_, self.label_quality_ = fit.oof_prediction, fit.label_quality
        self.wrong_label_share_ = float(1 - fit.label_quality[problem.train_index].mean())
        self._labels_digest: str | None = labels_digest(problem.given.y)

    def _predict(self, cells: Cells) -> np.ndarray:
        return self._model.predict(self._numbers, cells)


@validate_params(
    {"coverage": [Interval(Real, 0, 1, closed="neither")]}, prefer_skip_nested_validation=True
)
def interval_ends(coverage: float) -> np.ndarray:
    """Return the two quantiles that make an interval."""
    return np.array([1 - coverage, 1 + coverage]) / 2


def labels_digest(y: np.ndarray) -> str:
    """Hash the labels, to recognize them later without keeping them."""
    return joblib.hash(np.array(y) + 0.0)


def _fitted_model(model: Model) -> dict[str, Any]:
    return {"weights_": model.save()}


def _group_numbers(groups: ArrayLike | None, problem: Problem) -> np.ndarray | None:
    """Return each training row's group as a number from 0."""
    if len(problem.train_index) < 2:
        raise ValueError("Cannot leave out a fold of 1 sample; at least 2 are needed.")
    if groups is None:
        return None
    names, expected = np.asarray(groups), problem.given.y.shape
    if names.shape != expected:
        raise ValueError(f"groups has shape {names.shape}, but {expected} is expected.")
    numbers = pd.factorize(names[problem.train_index])[0]
    if numbers.min() < 0:
        raise ValueError("groups has missing values; give each row a group.")
    if not numbers.any():
        raise ValueError("Cannot leave out a fold of 1 group of rows; at least 2 are needed.")
    return numbers
