"""Mixed tables under the models of release 0.1.0, which wrote ``format_1.pkl`` by `save`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose

import skgen

PATH = Path(__file__).with_name("format_1.pkl")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def table(start):
    i = np.arange(start, start + 90)
    frame = pd.DataFrame(
        {
            "kind": np.array(["01", "b", "missing", None, f"only {start}"])[i % 5],
            "count": np.where(i % 11 == 0, np.nan, i % 7),
            "day": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(9 * i, "D"),
            "text": (1.1 ** (i % 90)).astype(str),
            "wait": pd.to_timedelta(i % 13, "h"),
            "grade": pd.Categorical(i % 3),
            "flat": 2.0,
        }
    )
    return frame, (i % 7) ** 0.3 + (i % 5 == 0) + i / 90


def save():
    """Run with release 0.1.0 only."""
    regressors = [
        skgen.CorrectedFormulaRegressor(generations=6, random_state=0),
        skgen.CorrectedSymbolicRegressor(generations=5, warm_start=True, random_state=0),
    ]
    X, y = table(45)
    records = []
    for regressor in regressors:
        model = skgen.make_standardized_pipeline(regressor).fit(*table(0))
        record = {
            "model": pickle.dumps(model, protocol=4),
            "columns": model[0].transform(X),
            "names": model[0].get_feature_names_out().tolist(),
            "predicted": model.predict(X),
            "score": skgen.GeneralizationScorer()(model, X, y),
            "export": str(skgen.export_sympy(model)),
        }
        records.append(record | {"refitted": model.fit(*table(0)).predict(X)})
    PATH.write_bytes(pickle.dumps(records, protocol=4))


@pytest.fixture(params=[0, 1], ids=["formula", "genetic"])
def record(request):
    return pickle.loads(PATH.read_bytes())[request.param]


def test_pipeline_and_its_steps_give_the_same(record):
    X, y = table(45)
    model = pickle.loads(pickle.dumps(pickle.loads(record["model"])))
    assert_allclose(model[0].transform(X), record["columns"], rtol=1e-9, atol=1e-12)
    assert model[0].get_feature_names_out().tolist() == record["names"]
    assert_allclose(model.predict(X), record["predicted"], rtol=1e-9)
    assert_allclose(model[-1].predict(record["columns"]), record["predicted"], rtol=1e-9)
    assert skgen.GeneralizationScorer()(model, X, y) == pytest.approx(record["score"], rel=1e-9)
    assert sympy.sstr(skgen.export_sympy(model)) == record["export"]


@pytest.mark.parametrize("record", [1], indirect=True)
def test_warm_start_goes_on(record):
    model = pickle.loads(record["model"]).fit(*table(0))
    assert_allclose(model.predict(table(45)[0]), record["refitted"], rtol=1e-9)
