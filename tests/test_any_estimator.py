"""Inputs that every estimator must handle."""

import _thread
import gc
import inspect
import pickle
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.callback import FitCallback, ScoringMonitor
from sklearn.ensemble import BaggingRegressor, StackingRegressor, VotingRegressor
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.multioutput import MultiOutputRegressor

import skgen

from .estimators import NAMES, make_table, monitor, quick

pytestmark = pytest.mark.filterwarnings("ignore:k_neighbors=")
X, y = make_table()


@pytest.fixture(params=NAMES)
def model(request):
    return quick(request.param)


def predictions(model, X=X, y=y, **fit_params):
    return clone(model).fit(X, y, **fit_params).predict(X)


def relative_error(predicted, truth):
    return np.mean(abs(predicted - truth)) / np.std(truth)


@pytest.mark.parametrize(
    ("x_unit", "y_unit", "y_offset"), [(1, 1, 1e9), (1e-8, 1e8, 0), (1e8, 1e-8, 0)]
)
def test_units_do_not_matter(model, x_unit, y_unit, y_offset):
    x = np.random.default_rng(0).uniform(size=(200, 1))
    target = y_offset + y_unit * x[:, 0]
    assert relative_error(predictions(model, x * x_unit, target), target) < 0.05


@pytest.mark.parametrize("case", ["repeated", "grid", "constant column"])
def test_degenerate_neighbourhoods(model, case):
    x = np.linspace(0, 1, 210)[:, None]
    if case == "repeated":
        x = np.repeat(x[::21], 30, axis=0)
    elif case == "constant column":
        x = np.column_stack([x, np.full(len(x), 0.1)])
    model.fit(x, 2 * x[:, 0])
    assert np.isfinite(model.history_["loss"]).all()
    assert relative_error(model.predict(x), 2 * x[:, 0]) < 0.05


def test_constant_column_is_ignored_later(model):
    model.fit(np.column_stack([X, np.full(len(X), 3.0)]), y)
    first, later = (model.predict(np.column_stack([X, np.full(len(X), v)])) for v in (3.0, 1e6))
    assert_array_equal(first, later)


def test_constant_target(model):
    assert_allclose(predictions(model, y=np.full(len(X), 7.5)), 7.5, atol=0.05)


def test_one_wild_label(model):
    x = np.random.default_rng(0).normal(size=(200, 2))
    truth = 1 + 0.1 * x[:, 0]
    labels = np.concatenate([[1e6], truth[1:]])
    assert relative_error(predictions(model, x, labels)[1:], truth[1:]) < 0.1


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("CorrectedMLPRegressor", {"epochs": 200}),
        ("CorrectedEnsembleRegressor", {}),
        (
            "CorrectedSymbolicRegressor",
            {
                "function_set": ("add", "sub", "mul", "max"),
                "population_size": 2000,
                "generations": 40,
            },
        ),
        ("CorrectedFormulaRegressor", {"generations": 20}),
    ],
)
def test_mostly_zero_target(name, params):
    x = np.random.default_rng(0).uniform(size=(600, 1))
    target = 10 * np.maximum(x[:, 0] - 0.9, 0)
    error = abs(predictions(quick(name, **params), x, target) - target)
    assert error[target > 0].mean() < 0.25 * target[target > 0].mean()


@pytest.mark.parametrize(("n", "d"), [(5, 2), (131, 625)])
def test_tiny_and_wide_tables(model, n, d):
    assert np.isfinite(predictions(model, *make_table(n, d))).all()


def test_too_many_neighbours_warn_once(model):
    with pytest.warns(UserWarning, match="k_neighbors=7") as caught:
        model.set_params(k_neighbors=7).fit(X[:5], y[:5])
    assert len(caught) == 1
    assert model.k_neighbors_ == 4


@pytest.mark.filterwarnings("error:k_neighbors")
def test_the_default_neighbours_shrink_in_silence(model):
    assert model.fit(X[:5], y[:5]).k_neighbors_ == 4


@pytest.mark.parametrize(
    ("params", "data", "cause"),
    [
        ({}, {"y": np.r_[np.nan, y[1:]]}, "y contains NaN"),
        ({}, {"y": np.r_[np.inf, y[1:]]}, "y contains infinity"),
        ({}, {"X": X[:0], "y": y[:0]}, "0 sample"),
        ({}, {"y": np.c_[y, y]}, "MultiOutputRegressor"),
        ({}, {"sample_weight": -np.ones(len(y))}, "sample_weight"),
        ({}, {"X_val": X}, "y_val"),
        ({}, {"X": np.broadcast_to(0.0, (20_000_000, 3))}, "limit of 10,000,000 rows"),
        ({}, {"X": np.broadcast_to(0.0, (120, 30_000))}, "limit of 20,000 features"),
        ({"k_neighbors": -1}, {}, "k_neighbors"),
        ({"k_neighbors": 2.5}, {}, "k_neighbors"),
        ({"loss": "mae"}, {}, "loss"),
    ],
)
def test_bad_input_is_named(model, params, data, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        model.set_params(**params).fit(**{"X": X, "y": y, **data})


def test_failed_fit_keeps_the_model(model):
    before = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2], np.full(len(y), np.nan))
    assert_array_equal(model.predict(X), before)


def test_containers_give_the_same_fit(model):
    table, labels = np.rint(10 * X), np.rint(10 * y)
    expected = predictions(model, table, labels)
    assert expected.shape == labels.shape
    index = np.random.default_rng(0).permutation(len(labels))
    frozen = table.copy(), labels.copy()
    for array in frozen:
        array.flags.writeable = False
    for features, target in [
        (table.tolist(), labels.tolist()),
        (np.asfortranarray(table.astype(int)), labels.astype(int)),
        frozen,
        (pd.DataFrame(table, index=index), pd.Series(labels, index=index[::-1])),
        (pl.DataFrame(table), pl.Series(labels)),
    ]:
        assert_array_equal(predictions(model, features, target), expected)
    assert_array_equal(model.fit(table.astype(np.float32), labels).predict(table), expected)
    with pytest.warns(DataConversionWarning):
        assert_array_equal(predictions(model, table, labels[:, None]), expected)
    assert_array_equal(table, frozen[0])
    assert not np.shares_memory(model.predict(table), table)


def test_reordered_columns_are_refused(model):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="same order"):
        model.fit(frame, y).predict(frame[["c", "b", "a"]])


def test_numpy_parameters_and_lists(model):
    convert = {int: np.int64, float: np.float64, tuple: list}
    params = {
        name: convert.get(type(value), lambda value: value)(value)
        for name, value in model.get_params().items()
    }
    other = clone(model).set_params(**params).fit(X, y)
    assert all(other.get_params()[name] is value for name, value in params.items())
    assert_array_equal(other.predict(X), predictions(model))


def test_random_state_objects_differ(model):
    first, second = (
        clone(model).set_params(random_state=np.random.RandomState(seed)).fit(X, y)
        for seed in (1, 2)
    )
    assert not np.array_equal(first.history_["loss"], second.history_["loss"])


def test_one_seed_gives_one_fit(model):
    states = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    expected = predictions(model)
    predictions(clone(model).set_params(random_state=5), *make_table(seed=1))
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(predictions, [model] * 4):
            assert_array_equal(result, expected)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == states  # noqa: NPY002


def test_worker_processes_give_the_same_fit(model):
    serial, parallel = (cross_val_predict(model, X, y, cv=2, n_jobs=n) for n in (1, 2))
    assert_array_equal(serial, parallel)


def test_row_of_weight_zero_is_dropped(model):
    weight = np.r_[0, np.ones(len(y) - 1)]
    weighted = predictions(model, y=np.r_[1e9, y[1:]], sample_weight=weight)
    assert_allclose(weighted[1:], predictions(model, X[1:], y[1:]), rtol=1e-9)


def test_weights_decide_between_conflicting_labels(model):
    weight = np.repeat([1, 0.02], len(X))
    model.fit(np.r_[X, X], np.r_[X[:, 0], -X[:, 0]], sample_weight=weight)
    assert relative_error(model.predict(X), X[:, 0]) < 0.3


def test_validation_rows_are_only_recorded(model):
    X_val, y_val = make_table(40, seed=1)
    errors, expected = [], predictions(model, y=100 * y)

    def record(estimator, X, y):
        errors.append(np.mean(abs(estimator.predict(X_val) - 100 * y_val)))
        return {"error": errors[-1]}

    model.set_callbacks(monitor(record)).fit(X, 100 * y, X_val=X_val, y_val=100 * y_val)
    assert_array_equal(model.predict(X), expected)
    loss, recorded = model.history_["loss"], model.history_["val_mae"]
    improved = loss == np.minimum.accumulate(loss)  # at other steps, an earlier state may predict
    assert_allclose(recorded[improved], np.array(errors[:-1])[improved], rtol=1e-4)


def test_meta_estimators(model):
    members = [("ours", model), ("ridge", Ridge())]
    for meta in VotingRegressor(members), StackingRegressor(members, cv=2):
        assert meta.fit(X, y).score(X, y) > 0.6
    assert MultiOutputRegressor(model).fit(X, np.c_[y, -y]).score(X, np.c_[y, -y]) > 0.6
    bagging = BaggingRegressor(model, n_estimators=2, random_state=0).fit(X[:20], y[:20])
    assert np.isfinite(bagging.predict(X)).all()


def test_saved_models_serve_where_no_engine_is_installed(tmp_path):
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=list("uvw") * 40)
    models = [quick(name).fit(table, y) for name in NAMES]
    methods = [
        getattr(model, method)
        for model in models
        for method in ("predict", "predict_interval")
        if hasattr(model, method)
    ]
    path = tmp_path / "models.pkl"
    path.write_bytes(pickle.dumps((methods, table, [method(table) for method in methods])))
    script = (
        "import pickle, sys\n"
        "sys.modules.update(dict.fromkeys(sys.argv[2:]))  # now importing them fails\n"
        "methods, table, expected = pickle.load(open(sys.argv[1], 'rb'))\n"
        "assert all((method(table) == e).all() for method, e in zip(methods, expected))"
    )
    absent = "tensorflow", "keras", "scikeras", "numba", "llvmlite", "gplearn", "sympy", "pint"
    subprocess.run([sys.executable, "-c", script, path, *absent], check=True)


def test_first_fits_print_nothing():
    script = "from tests.estimators import *\nfor name in NAMES: quick(name).fit(*make_table())\n"
    root = __file__.rsplit("tests", 1)[0]
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=root)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_repeated_fits_keep_no_memory(model, request):
    many_calls = skgen.CorrectedEnsembleRegressor, skgen.CorrectedFormulaRegressor
    leaky = version("numba").startswith("0.60.") and isinstance(model, many_calls)
    request.applymarker(pytest.mark.xfail(leaky, reason="numba 0.60 keeps a little of each call"))

    def fit_some(seeds):
        for seed in seeds:
            clone(model).set_params(random_state=seed).fit(X[: 100 + seed], y[: 100 + seed])
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    model.fit(X, y)
    tracemalloc.start()
    try:
        first, second = fit_some(range(3)), fit_some(range(3, 13))
    finally:
        tracemalloc.stop()
    assert second - first < 200_000


def test_verbose_prints_progress(model, capsys):
    model.set_params(verbose=1).fit(X, y)
    lines = capsys.readouterr().out.splitlines()
    assert lines
    assert all(type(model).__name__ in line and "loss" in line for line in lines)


class AfterSteps(FitCallback):
    """A scikit-learn callback that acts once some steps are done."""

    def __init__(self, n_steps, action):
        self.left, self.action = n_steps, action

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        self.left -= 1
        return self.left == 0 and self.action()


def test_callback_stops_the_fit(model):
    model.set_callbacks(AfterSteps(2, lambda: True)).fit(X, y)
    assert len(model.history_["loss"]) == 2
    assert np.isfinite(model.predict(X)).all()


def test_scoring_monitor_sees_each_step(model):
    scores = []

    def score(estimator, X, y, sample_weight=None):
        scores.append(estimator.score(X, y))
        return {"r2": scores[-1]}

    # The formula search solves the plain table in its first step, which leaves nothing to gain.
    labels = y + hasattr(model, "select") * (X[:, 0] * np.sin(2 * X[:, 1]) + X[:, 2] ** 2)
    model.set_callbacks(monitor(score)).fit(X, labels)
    assert len(scores) == len(model.history_["loss"]) + 1
    assert scores[0] <= scores[-1] == model.score(X, labels)


@pytest.mark.skipif(
    "scoring_val" not in inspect.signature(ScoringMonitor).parameters,
    reason="Validation scores are new in scikit-learn 1.10.",
)
def test_scoring_monitor_sees_the_validation_rows(model):
    X_val, y_val = make_table(40, seed=1)
    with config_context(enable_metadata_routing=True):
        callback = ScoringMonitor(scoring_val="r2")
        model.set_callbacks(callback).fit(X, y, np.ones(len(y)), X_val=X_val, y_val=y_val)
    scores = [row["r2"] for row in callback.get_logs().val_scores]
    assert len(scores) == len(model.history_["loss"]) + 1
    assert model.score(X_val, y_val) in scores


def test_interrupt_stops_the_fit_and_keeps_the_model(model):
    before = model.fit(X, y).predict(X)
    callback = AfterSteps(1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        model.set_callbacks(callback).fit(X, -y)
    assert callback.left == 0
    assert_array_equal(model.predict(X), before)
    assert_array_equal(model.set_callbacks().fit(X, y).predict(X), before)
