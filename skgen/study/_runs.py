"""One run: split a table, fit a model on one part, and measure its error on the other."""

import threading
import time
import warnings
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline

import skgen


class Run(NamedTuple):
    """All that a worker needs, so that it needs no shared disk.

    As a tuple it travels inside its task. joblib would scatter another large object to one Dask
    worker, and the run would be lost if that worker died.
    """

    key: str
    X: pd.DataFrame
    y: np.ndarray
    estimator: Any
    seed: int
    noise: str
    test_size: float


class Outcome(NamedTuple):
    """What a run gave. Errors are in the target's units."""

    test_mae: float = np.nan
    target_scale: float = np.nan  # the standard deviation of the clean training labels
    curve: np.ndarray = np.empty(0)  # the test MAE after each step of training
    seconds: float = np.nan
    error: str = ""
    warning: str = ""  # the distinct warnings, one a line

    def to_record(self) -> dict[str, Any]:
        """Return plain values for JSON."""
        return {**self._asdict(), "curve": self.curve.tolist()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Undo `to_record`."""
        return cls(**record)._replace(curve=np.array(record["curve"], dtype=np.float64))


def perform(run: Run) -> Outcome:
    """Do a run. A failure is an outcome too, so that it cannot end the study."""
    started = time.perf_counter()
    # Warnings are kept, to be shown once and not once a run. Only one thread may catch them.
    alone = threading.current_thread() is threading.main_thread()
    with warnings.catch_warnings(record=True) if alone else nullcontext() as caught:
        try:
            outcome = _measure(run)
        except Exception as error:
            outcome = Outcome(error=f"{type(error).__name__}: {error}")
    notes = dict.fromkeys(" ".join(str(note.message).split()) for note in caught or ())
    return outcome._replace(seconds=time.perf_counter() - started, warning="\n".join(notes))


def _measure(run: Run) -> Outcome:
    X, model = run.X, _seeded(run.estimator, run.seed)
    if not isinstance(model, Pipeline):
        model = skgen.make_standardized_pipeline(model)
        if all(dtype == np.float64 for dtype in X.dtypes):
            X = X.to_numpy()  # on wide tables, handling columns by name costs more than a fit
    X_train, X_test, y_train, y_test = train_test_split(
        X, run.y, test_size=run.test_size, random_state=run.seed
    )
    # A stream of its own: the noise must not follow an estimator's draws from the same seed.
    labels = skgen.corrupt_labels(y_train, run.noise, np.random.default_rng([run.seed, 1]))
    watched = {"X_val": X_test, "y_val": y_test} if _only_records_validation(model) else {}
    model.fit(X_train, labels, **watched)
    return Outcome(
        test_mae=mean_absolute_error(y_test, model.predict(X_test)),
        target_scale=float(y_train.std()) or 1.0,
        curve=np.asarray(model[-1].history_["val_mae"] if watched else [], dtype=np.float64),
    )


def _seeded(estimator: Any, seed: int) -> Any:
    names = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(names, seed))


def _only_records_validation(pipeline: Pipeline) -> bool:
    """Return whether test rows may go in as ``X_val`` without steering the fit.

    Only skgen's own estimators promise that, and a Keras callback could act on their error.
    """
    regressor = pipeline[-1]
    ours = type(regressor).__module__.startswith("skgen.")
    ours &= isinstance(pipeline, skgen.StandardizedPipeline)  # which scales X_val
    return ours and not any(getattr(regressor, x, None) for x in ("early_stopping", "callbacks"))
