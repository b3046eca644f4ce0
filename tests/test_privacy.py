"""A saved model holds no training rows, yet every fitted one can be scored."""

import copy
import io
import pickle
import pickletools
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed.protocol import deserialize, serialize
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

from skgen import (
    GeneralizationScorer,
    Standardizer,
    generalization_report,
    make_standardized_pipeline,
)

from .estimators import NAMES, make_table, monitor, quick

X, y = make_table(200)
X, y = 50 + 7 * X, 90 + 3 * y
TABLE = pd.DataFrame(X, columns=list("abc")).assign(kind=list("uvwx") * 50)
HALVES = [(np.arange(100), np.arange(100, 200))]
scorer = GeneralizationScorer()
WRAPPERS = {
    "alone": lambda model: model,
    "pipeline": make_standardized_pipeline,
    "plain pipeline": lambda model: make_pipeline(Standardizer(), model),
    "search": lambda model: GridSearchCV(model, {}, scoring=scorer, cv=HALVES),
    "target": lambda model: TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp),
    "voting": lambda model: VotingRegressor([("only", model)]),
}


def saved_numbers(model):
    """Return the size of every float in a model's pickle, whether in an array or on its own."""

    class Collector(pickle.Pickler):
        def reducer_override(self, value):
            if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f":
                found.append(np.ravel(value))
            return NotImplemented

    found, file = [], io.BytesIO()
    Collector(file).dump(model)
    found.append([arg for _, arg, _ in pickletools.genops(file.getvalue()) if type(arg) is float])
    return np.sort(np.abs(np.concatenate(found), dtype=np.float64))


def leaks(model):
    """Name the columns of which a pickle holds many values, as they are or standardized."""
    columns = {"y": y, "log y": np.log(y), **{name: TABLE[name].to_numpy() for name in "abc"}}
    secrets = columns | {f"scaled {name}": (v - v.mean()) / v.std() for name, v in columns.items()}
    for predicted in model.predict(TABLE), getattr(model, "oof_prediction_", 0):
        for scale in 1, y.std():
            secrets[f"residual {len(secrets)}"] = (y - predicted) / scale
    saved = saved_numbers(model)

    def share_saved(values):
        low, high = saved.searchsorted(np.outer([1 - 1e-7, 1 + 1e-7], abs(values)))
        return np.mean(high > low)

    return [name for name, values in secrets.items() if share_saved(values) > 0.1]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("name", NAMES)
def test_pickle_holds_no_rows(name, wrapper):
    model = WRAPPERS[wrapper](quick(name)).fit(TABLE, y)
    assert leaks(model) == []


@pytest.mark.parametrize("name", NAMES)
def test_callbacks_and_warm_starts_hold_no_rows(name):
    model = quick(name).set_callbacks(monitor("r2"))
    wanted = {"warm_start": True, "engine": "gplearn", "generations": 2, "epochs": 2}
    model.set_params(**{key: wanted[key] for key in model.get_params() if key in wanted})
    assert leaks(model.fit(TABLE, y, X_val=TABLE, y_val=y)) == []


@pytest.mark.parametrize("name", [*NAMES, "Standardizer"])
def test_rows_are_saved_on_request(name):
    if name == "Standardizer":
        model = make_pipeline(Standardizer(save_reference=True), Ridge()).fit(TABLE, y)
    else:
        model = quick(name, save_reference=True).fit(TABLE, y)
    assert "y" in leaks(model)
    assert scorer(pickle.loads(pickle.dumps(model)), TABLE, y + 1) == scorer(model, TABLE, y + 1)


@pytest.fixture(params=["Ridge", "CorrectedSymbolicRegressor"])
def fitted(request):
    regressor = Ridge() if request.param == "Ridge" else quick(request.param, generations=2)
    return make_standardized_pipeline(regressor).fit(TABLE, y)


@pytest.mark.parametrize("library", [pickle, cloudpickle, joblib])
def test_loaded_model_says_how_to_score_it(fitted, library):
    expected, file = scorer(fitted, TABLE, y + 1), io.BytesIO()
    library.dump(fitted, file)
    loaded = joblib.load(io.BytesIO(file.getvalue()))
    with pytest.raises(ValueError, match=r"generalization_report.*save_reference=True"):
        scorer(loaded, TABLE, y + 1)
    report = generalization_report(loaded, TABLE, y, TABLE, y + 1)
    assert scorer(fitted, TABLE, y + 1) == expected == pytest.approx(-report.weighted_error)


def test_copies_keep_the_rows_and_save_none(fitted):
    for twin in copy.deepcopy(fitted), deserialize(*serialize(fitted)):
        assert scorer(twin, TABLE, y + 1) == scorer(fitted, TABLE, y + 1)
        assert leaks(twin) == []


def test_rows_travel_to_and_from_workers(fitted):
    options = {"scoring": scorer, "cv": 2, "return_estimator": True}
    serial, parallel = (cross_validate(fitted, TABLE, y, n_jobs=n, **options) for n in (1, 2))
    assert list(parallel["test_score"]) == pytest.approx(serial["test_score"])
    back = parallel["estimator"][0]
    assert scorer(back, TABLE[:100], y[:100]) == pytest.approx(serial["test_score"][0])
    assert leaks(back) == []
    here, there = (
        permutation_importance(fitted, TABLE, y, scoring=scorer, n_jobs=n, random_state=0)
        for n in (1, 2)
    )
    assert there.importances == pytest.approx(here.importances)


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "futures"])
def test_worker_scores_a_model_but_saves_no_rows(backend):
    model = make_standardized_pipeline(Ridge()).fit(TABLE, y)
    calls = [(scorer, model, TABLE, y + 1), (pickle.dumps, model)]
    if backend == "futures":
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            score, saved = (pool.submit(*call).result() for call in calls)
    else:
        tasks = (joblib.delayed(call[0])(*call[1:]) for call in calls)
        score, saved = joblib.Parallel(2, backend=backend)(tasks)
    assert score == pytest.approx(scorer(model, TABLE, y + 1))
    assert y.tobytes() not in saved


@pytest.mark.parametrize("make", [make_standardized_pipeline, WRAPPERS["plain pipeline"]])
def test_step_from_a_pipelines_memory_has_its_rows(make, tmp_path):
    expected = scorer(make(Ridge()).fit(TABLE, y), TABLE, y + 1)
    cached = make(Ridge()).set_params(memory=str(tmp_path))
    for _ in range(2):
        model = clone(cached).fit(TABLE, y)
        assert scorer(model, TABLE, y + 1) == expected
        assert leaks(model) == []
    assert len(list(tmp_path.rglob("output.pkl"))) == 1
