"""The steps before training that all estimators share."""

from abc import ABCMeta, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ._core.interrupts import interruptible
from ._core.loss import BASE_LOSSES
from ._core.progress import Progress
from ._core.saving import VersionedStateMixin
from ._core.scaling import Scaling
from ._core.validation import LOSS, Rows, check_rows, check_size, integer
from ._neighbors.neighborhoods import usable_neighbors
from ._scoring.reference import reference_sample

UNSCALED_DISTANCE = 10  # standard deviations, in the median column


@dataclass(frozen=True)
class Problem:
    """What a trainer is given."""

    train: Rows  # standardized, without held-out rows and rows of weight 0
    val: Rows | None  # standardized: X_val, or else the held-out rows
    given: Rows  # every row passed to fit, in the caller's units
    given_val: Rows | None  # X_val and y_val in the caller's units
    train_index: np.ndarray  # the positions in `given` of the rows of `train`
    scaling: Scaling
    k_neighbors: int  # below the number of rows in `train`
    seed: int  # a warm start gets the seed of the fit that it continues
    warm: bool
    progress: Progress


class CorrectedRegressor(
    VersionedStateMixin, CallbackSupportMixin, RegressorMixin, BaseEstimator, metaclass=ABCMeta
):
    """Owns ``fit`` and ``predict``; a subclass supplies `_train` and `_predict`.

    What `_train` stores must be plain arrays, numbers and names, in lists and dicts, so that saved
    models outlive changes to the code. It must replace attributes and not change them in place,
    so that a failed fit leaves the earlier model whole.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        "k_neighbors": [integer(0)],
        "loss": LOSS,
        "reference_size": [integer(0)],
        "save_reference": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }
    k_neighbors: int
    loss: str
    reference_size: int
    random_state: int | np.random.RandomState | None
    verbose: int

    @abstractmethod
    def _train(self, problem: Problem, **fit_params: Any) -> None:
        """Train, report each step to ``problem.progress``, and store the result."""

    @abstractmethod
    def _predict(self, X: np.ndarray) -> np.ndarray:
        """Predict checked rows; both they and the result are in the caller's units."""

    def _held_out_fraction(self) -> float:
        """Return the share of the rows to validate on when there is no ``X_val``."""
        return 0.0

    def _can_continue(self) -> bool:
        """Return whether this fit is a warm start from the last one."""
        return False

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric features, in any units.
        y : array-like of shape (n_samples,)
            Labels, in any units.
        sample_weight : array-like of shape (n_samples,), default=None
            Weighs the loss, the standardization and the centroids. Rows of weight 0 are dropped.
        X_val, y_val : array-like, default=None
            Rows whose error goes to ``history_["val_mae"]``. They steer the fit only where
            ``early_stopping`` is set.

        Returns
        -------
        self
            The fitted estimator. If the fit fails or is interrupted, the estimator is unchanged.
        """
        return self._fit(X, y, sample_weight, X_val, y_val)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict one value for each row of `X`, in the target's units."""
        return self._predict(self._check_fitted_features(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaling_")

    @property
    def _scaling(self) -> Scaling:
        return Scaling(**self.scaling_)

    @property
    def _loss_unit(self) -> float:
        """The factor that brings the standardized loss to the target's units."""
        return BASE_LOSSES[self.loss].unit(self._scaling.y_scale)

    def _fit(self, *data: Any, **fit_params: Any) -> Self:
        before = dict(vars(self))
        try:
            self._run_steps(*data, **fit_params)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    @interruptible
    @with_callbacks
    def _run_steps(
        self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any, **fit_params: Any
    ) -> None:
        self._validate_params()
        warm = self._can_continue()
        check_size(X)
        given = check_rows(self._check_features(X, reset=not warm), y, sample_weight)
        given_val = self._check_validation_rows(X_val, y_val)
        rows = given.weighted()
        if not warm:
            self._seed = _draw_seed(self.random_state)
            self.scaling_ = Scaling.of(rows)._asdict()
        scaling = self._scaling
        train, index = scaling.rows(rows), np.flatnonzero(given.weight)
        val = None
        if given_val is not None:
            val = scaling.rows(given_val)
            _check_scaled_alike(scaling, val)
        elif self._held_out_fraction():
            kept, held_out = hold_out(len(index), self._held_out_fraction(), self._seed)
            train, val, index = train.take(kept), train.take(held_out), index[kept]
        self.k_neighbors_ = k = usable_neighbors(self.k_neighbors, len(index))
        self.reference_ = reference_sample(rows, self.reference_size)
        earlier = self.history_ if warm else {}
        data = {"X": X, "y": y, "sample_weight": sample_weight, "X_val": X_val, "y_val": y_val}
        progress = Progress(self, data, scaling.y_scale, self._loss_unit, earlier)
        self._train(
            Problem(train, val, given, given_val, index, scaling, k, self._seed, warm, progress),
            **fit_params,
        )
        self.history_: dict[str, np.ndarray] = progress.finish()

    def _check_features(self, X: Any, *, reset: bool) -> np.ndarray:
        return validate_data(self, X, reset=reset, dtype=np.float64, order="C")

    def _check_fitted_features(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._check_features(X, reset=False)

    def _check_validation_rows(self, X_val: Any, y_val: Any) -> Rows | None:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is None:
            return None
        return check_rows(self._check_features(X_val, reset=False), y_val, name="y_val")


def hold_out(n_rows: int, fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Split row positions at random into those to train on and those to validate on."""
    if n_rows < 2:
        raise ValueError("Cannot hold out validation rows from 1 sample.")
    order = np.random.default_rng(seed).permutation(n_rows)
    n_held_out = min(max(1, round(fraction * n_rows)), n_rows - 1)
    return np.sort(order[n_held_out:]), np.sort(order[:n_held_out])


def _draw_seed(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def _check_scaled_alike(scaling: Scaling, val: Rows) -> None:
    """Catch an ``X_val`` that went past the scaler of a plain Pipeline."""
    was_scaled = np.median(abs(scaling.x_mean)) <= 1 and scaling.x_scale.min() < 2
    if was_scaled and np.median(np.median(abs(val.X), axis=0)) > UNSCALED_DISTANCE:
        raise ValueError(
            f"Most of X_val lies over {UNSCALED_DISTANCE} standard deviations from X, so it seems "
            "to be on another scale. A plain Pipeline hands X_val to its last step untransformed: "
            "use make_standardized_pipeline, or enable metadata routing and pass "
            "transform_input=['X_val'] to the Pipeline."
        )
