"""The steps before training that all estimators share."""

from abc import ABCMeta, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ._core.interrupts import interruptible
from ._core.loss import BASE_LOSSES
from ._core.progress import Progress
from ._core.reference import reference_sample
from ._core.saving import VersionedStateMixin
from ._core.scaling import Scaling, target_moments
from ._core.validation import LOSS, Rows, check_rows, integer, weighted_rows
from ._neighbors.neighborhoods import usable_neighbors
from ._tables.encoder import Encoder
from ._tables.numeric import View
from ._tables.reader import Cells, Reader, checked_table

UNSCALED_DISTANCE = 10  # in the median column


@dataclass(frozen=True)
class Problem:
    """What a trainer is given: Rows hold the encoded columns, and Cells the table as read."""

    train: Rows  # standardized, without held-out rows and rows of weight 0
    val: Rows | None  # standardized: X_val, or else the held-out rows
    given: Rows  # every row passed to fit, in the caller's units
    given_val: Rows | None  # X_val and y_val in the caller's units
    cells: Cells  # of the rows of `given`
    cells_val: Cells | None  # of the rows of `given_val`
    periods: np.ndarray  # of each column of `cells.numbers`; 0 unless it is a calendar part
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
    _view = View()

    @abstractmethod
    def _train(self, problem: Problem, **fit_params: Any) -> None:
        """Train, report each step to ``problem.progress``, and store the result."""

    @abstractmethod
    def _predict(self, cells: Cells) -> np.ndarray:
        """Predict rows in the target's units; `_encode` gives their matrix."""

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
            A table of numbers in any units, text, categories and dates, with or without gaps.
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
        return self._predict(self._read(X))

    def encoded_columns(self, X: ArrayLike) -> pd.DataFrame:
        """Return the numeric columns that `X` is encoded as, by name and in their own units.

        These are the columns that a formula refers to.
        """
        columns, index = (
            self._encode(self._read(X)),
            X.index if isinstance(X, pd.DataFrame) else None,
        )
        return pd.DataFrame(columns, index, self._column_names(), copy=True)

    @property
    def kinds_(self) -> list[str]:
        """How each column is read: "number", "date", "duration", "category" or "empty"."""
        return self._reader.kinds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaling_")

    @property
    def _scaling(self) -> Scaling:
        return Scaling(**self.scaling_)

    @property
    def _reader(self) -> Reader:
        return Reader(**self._reading)

    @property
    def _encoder(self) -> Encoder:
        return Encoder.load(self._encoding)

    def _read(self, X: Any) -> Cells:
        """Check new rows against the fitted model, and read them."""
        check_is_fitted(self)
        return self._reader.read(checked_table(self, X, reset=False))

    def _encode(self, cells: Cells) -> np.ndarray:
        """Return the matrix of new rows, in the caller's units, as `Problem.given_val` has it."""
        return self._encoder.transform(cells)

    def _input_names(self) -> list[str]:
        return [name if isinstance(name, str) else f"x{name}" for name in self._reader.names]

    def _column_names(self) -> list[str]:
        """Name the columns that `_encode` gives."""
        return self._encoder.names(self._reader, self._input_names())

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
        table = checked_table(self, X, reset=not warm)
        given = check_rows(table, y, sample_weight)
        if not warm:
            self._seed = _draw_seed(self.random_state)
            names = getattr(self, "feature_names_in_", None)
            self._reading = Reader.fit(table, names, given.weight)._asdict()
        cells = self._reader.read(table)
        index, held_out = self._split(given.weight, validated=X_val is not None)
        given = self._encode_training_rows(cells, given, held_out, warm=warm)
        cells_val, given_val = self._check_validation_rows(X_val, y_val)
        if cells_val is not None:
            _check_scaled_alike(cells.numbers, cells_val.numbers)
        scaling = self._scaling
        train = scaling.rows(given.weighted() if held_out is None else given.take(index))
        val_rows = given_val if held_out is None else given.take(held_out)
        val = val_rows and scaling.rows(val_rows)
        self.k_neighbors_ = k = usable_neighbors(self.k_neighbors, len(index))
        packed = given._replace(X=cells.packed()).weighted()
        self.reference_ = reference_sample(packed, self.reference_size)
        earlier = self.history_ if warm else {}
        data = {"X": X, "y": y, "sample_weight": sample_weight, "X_val": X_val, "y_val": y_val}
        progress = Progress(self, data, scaling.y_scale, self._loss_unit, earlier)
        rows = train, val, given, given_val, cells, cells_val, self._reader.periods, index
        self._train(Problem(*rows, scaling, k, self._seed, warm, progress), **fit_params)
        self.history_: dict[str, np.ndarray] = progress.finish()

    def _split(
        self, weight: np.ndarray, *, validated: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the positions of the rows to train on, and of any to hold out."""
        index = np.flatnonzero(weight)
        if validated or not self._held_out_fraction():
            return index, None
        kept, held_out = hold_out(len(index), self._held_out_fraction(), self._seed)
        return index[kept], index[held_out]

    def _encode_training_rows(
        self, cells: Cells, rows: Rows, held_out: np.ndarray | None, *, warm: bool
    ) -> Rows:
        """Learn the encoding and the scaling, unless a warm start keeps them."""
        arguments = cells, rows.y, rows.weight, held_out, self._view
        if warm:
            return rows._replace(X=self._encoder.continued(*arguments))
        encoder, matrix = Encoder.fit(self._reader, *arguments)
        used = weighted_rows(rows.weight)
        y_moments = target_moments(rows.y[used], rows.weight[used])
        self._encoding = encoder.save()
        x_moments = encoder.moments(cells, matrix, rows.weight, self._view)
        self.scaling_ = Scaling(*x_moments, *y_moments)._asdict()
        return rows._replace(X=matrix)

    def _check_validation_rows(self, X_val: Any, y_val: Any) -> tuple[Cells | None, Rows | None]:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is None:
            return None, None
        cells = self._read(X_val)
        return cells, check_rows(self._encode(cells), y_val, name="y_val")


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


def _check_scaled_alike(X: np.ndarray, X_val: np.ndarray) -> None:
    """Catch an ``X_val`` that went past the scaler of a plain Pipeline."""
    if not X.size or not np.median(np.median(abs(X_val), axis=0)) > UNSCALED_DISTANCE:
        return
    standardized = np.isclose(X.mean(axis=0), 0, atol=1e-6) & np.isclose(X.std(axis=0), 1)
    on_unit_range = np.isclose(X.min(axis=0), 0) & np.isclose(X.max(axis=0), 1)
    low, median, high = np.percentile(X, [25, 50, 75], axis=0)
    robustly_scaled = np.isclose(median, 0) & np.isclose(high - low, 1)
    if max(map(np.mean, (standardized, on_unit_range, robustly_scaled))) > 0.5:
        raise ValueError(
            f"X looks like a scaler's output, but most of X_val lies beyond {UNSCALED_DISTANCE}, "
            "so it seems unscaled. A plain Pipeline hands X_val to its last step untransformed: "
            "use make_standardized_pipeline, or enable metadata routing and pass "
            "transform_input=['X_val'] to the Pipeline."
        )
