"""Models saved by each release must open in all later ones."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skgen
from skgen._core.saving import FORMAT_VERSION

from .estimators import NAMES, make_table, quick

SAVED = Path(__file__).parent / "saved"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def table(x=None):
    x = np.linspace(0.5, 3, 60) if x is None else x
    frame = pd.DataFrame({"x": x, "z": np.cos(7 * x), "kind": ["a", "b", "c"] * (len(x) // 3)})
    return frame, x**2 + frame["z"].to_numpy() + (frame["kind"] == "a").to_numpy()


def outputs(pipeline, like=None):
    frame, y = table()
    results = [pipeline.predict(frame), [skgen.GeneralizationScorer()(pipeline, frame, y + 1)]]
    had_intervals = like is None or len(like) > len(y) + 1  # a formula of format 1 had none
    if hasattr(pipeline, "predict_interval") and had_intervals:
        results.append(pipeline.predict_interval(frame).ravel())
    return np.concatenate(results)


def save_current_format():
    """Write the file for a new format version; never run it again for a released one."""
    regressors = [quick(name, save_reference=True) for name in NAMES]
    models = [skgen.make_standardized_pipeline(model).fit(*table()) for model in regressors]
    content = pickle.dumps([(model, outputs(model)) for model in models], protocol=4)
    (SAVED / f"format_{FORMAT_VERSION}.pkl").write_bytes(content)


@pytest.fixture(params=sorted(SAVED.glob("*.pkl")), ids=lambda path: path.stem)
def saved(request, name):
    model, expected = pickle.loads(request.param.read_bytes())[NAMES.index(name)]
    assert type(model[-1]).__name__ == name
    return model, expected


@pytest.mark.parametrize("name", NAMES)
def test_saved_models_open_and_predict(saved):
    model, expected = saved
    found = outputs(model, expected)
    assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), expected), found)
    if getattr(model[-1], "_labels_digest", "") is None:
        # An ensemble of format 1 has lost the neighbours' residuals, which shaped its intervals.
        found, expected = found[:61], expected[:61]
        frame, y = table(np.random.default_rng(0).uniform(0.5, 3, 3000))
        for coverage, in_format_1 in (0.5, 0.954), (0.9, 0.999):  # the labels have no noise
            low, high = model.predict_interval(frame, coverage).T
            assert np.mean((low <= y) & (y <= high)) == pytest.approx(in_format_1, abs=0.01)
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_saved_models_print_clone_and_fit_again(saved, name):
    model, _ = saved
    assert name in repr(model)
    frame, y = table()
    expected = clone(model).fit(frame, -y).predict(frame)
    assert_array_equal(model.fit(frame, -y).predict(frame), expected)
    assert model.score(frame, -y) > 0.5


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("_neighborhoods", "Neighborhood"),
        ("_pipeline", "StandardizedPipeline"),
        ("_report", "GeneralizationReport"),
        ("_scorer", "GeneralizationScorer"),
        ("_standardizer", "Standardizer"),
        ("neural._ensemble", "CorrectedEnsembleRegressor"),
        ("neural._mlp", "CorrectedMLPRegressor"),
        ("symbolic.formula._regressor", "CorrectedFormulaRegressor"),
        ("symbolic.genetic._regressor", "CorrectedSymbolicRegressor"),
    ],
)
def test_names_in_format_1_resolve(module, name):
    assert pickle.loads(f"cskgen.{module}\n{name}\n.".encode()) is getattr(skgen, name)


@pytest.mark.parametrize("name", NAMES)
def test_state_is_arrays_and_names(name):
    class Listing(pickle.Unpickler):
        def find_class(self, module, class_name):
            if not module.startswith("numpy"):
                found.add(f"{module}.{class_name}")
            return super().find_class(module, class_name)

    found, model = set(), quick(name)
    if "warm_start" in model.get_params():
        model.set_params(warm_start=True)
    Listing(io.BytesIO(pickle.dumps(skgen.make_standardized_pipeline(model).fit(*table())))).load()
    assert found == {f"skgen.{name}", "skgen.Standardizer", "skgen.StandardizedPipeline"}


def test_later_format_is_refused():
    state = skgen.Standardizer().__getstate__() | {"_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="Upgrade skgen"):
        skgen.Standardizer().__setstate__(state)


@settings(max_examples=10)
@given(st.sampled_from(NAMES), st.integers(0, 2**16), st.integers(25, 60), st.integers(2, 5))
def test_pickle_predicts_the_same(name, seed, n_rows, protocol):
    model = quick(name, random_state=seed).fit(*make_table(n_rows, seed=seed))
    rows, _ = make_table(seed=seed + 1)
    assert_array_equal(
        pickle.loads(pickle.dumps(model, protocol)).predict(rows), model.predict(rows)
    )
