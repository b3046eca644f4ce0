"""One run: fit a model on one part of a table, and measure its error on the other."""

import threading
import time
import warnings
from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

import skgen

from ..theory._rounds import ignore_new_categories
from ._splits import Split
from ._tables import Table


class Run(NamedTuple):
    """All that a worker needs, so that it needs no shared disk."""

    key: str
    model: str
    estimator: Any
    table: Table
    split: Split
    noise: str


class Outcome(NamedTuple):
    """What a run gave. Errors are in the target's units."""

    test_mae: float = np.nan
    target_scale: float = np.nan  # the standard deviation of the clean training labels
    curve: np.ndarray = np.empty(0)  # the test MAE after each step of training
    seconds: float = np.nan
    error: str = ""
    warning: str = ""  # the distinct warnings, one a line
    formula: str = ""

    def to_record(self) -> dict[str, Any]:
        """Return plain values for JSON."""
        return {**self._asdict(), "curve": self.curve.tolist()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Undo `to_record`."""
        values = {name: record[name] for name in cls._fields}
        return cls(**values)._replace(curve=np.array(record["curve"], dtype=np.float64))


def perform(run: Run) -> Outcome:
    """Do a run. A failure is an outcome too, so that it cannot end the study."""
    started = time.perf_counter()
    # Warnings are kept, to be shown once and not once a run. Only one thread may catch them.
    alone = threading.current_thread() is threading.main_thread()
    with warnings.catch_warnings(record=True) if alone else nullcontext() as caught:
        ignore_new_categories()
        try:
            outcome = _measure(run)
        except Exception as error:
            outcome = Outcome(error=f"{type(error).__name__}: {error}")
    notes = dict.fromkeys(" ".join(str(note.message).split()) for note in caught or ())
    return outcome._replace(seconds=time.perf_counter() - started, warning="\n".join(notes))


def _measure(run: Run) -> Outcome:
    table, seed = run.table, run.split.seed
    model = _seeded(run.estimator, seed)
    if not isinstance(model, Pipeline):
        model = skgen.make_standardized_pipeline(model)
    train, test = run.split.rows()
    X_test, y_test = table.X.iloc[test], table.y[test]
    # A stream of its own: the noise must not follow an estimator's draws from the same seed.
    labels = skgen.corrupt_labels(table.y[train], run.noise, np.random.default_rng([seed, 1]))
    extras = {"X_val": X_test, "y_val": y_test} if _only_records_validation(model) else {}
    if table.split == "groups" and has_fit_parameter(model[-1], "groups"):
        extras[f"{model.steps[-1][0]}__groups"] = table.unit[train]
    model.fit(table.X.iloc[train], labels, **extras)
    return Outcome(
        test_mae=mean_absolute_error(y_test, model.predict(X_test)),
        target_scale=float(table.y[train].std()) or 1.0,
        curve=np.asarray(model[-1].history_["val_mae"] if "X_val" in extras else [], np.float64),
        formula=str(getattr(model[-1], "formula_", "")),
    )


def _seeded(estimator: Any, seed: int) -> Any:
    names = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
    return clone(estimator).set_params(**dict.fromkeys(names, seed))


def _only_records_validation(pipeline: Pipeline) -> bool:
    """Return whether test rows may go in as ``X_val`` without steering the fit.

    Only skgen's own estimators promise that, and a Keras callback could act on their error.
    """
    regressor = pipeline[-1]
    ours = type(regressor).__module__.partition(".")[0] == "skgen"
    ours &= isinstance(pipeline, skgen.StandardizedPipeline)  # which scales X_val
    return ours and not any(getattr(regressor, x, None) for x in ("early_stopping", "callbacks"))
