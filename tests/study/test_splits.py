import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline

from skgen.study import run_study, verdict

N = 120
RNG = np.random.default_rng(0)
DAYS = RNG.permutation(N) // 2
X = pd.DataFrame(
    {
        "row": np.arange(N),
        "patient": [f"p{i}" for i in RNG.integers(20, size=N)],
        "day": pd.Timestamp("2023-12-01") + pd.to_timedelta(DAYS, "D"),
    },
    index=RNG.permutation(N),
)
Y = RNG.normal(size=N)
SEEN = []


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y, groups=None):
        self.train_, self.groups_ = X, groups
        return self

    def predict(self, X):
        SEEN.append((self.train_, X, self.groups_))
        return np.zeros(len(X))


def splits(table=X, y=Y, **options):
    SEEN.clear()
    study = run_study({"t": (table, y)}, {"spy": Spy()}, {"a": {}}, **options)
    assert set(study.runs.error) == {""}
    return study, list(SEEN)


@pytest.fixture(autouse=True)
def no_encoding(monkeypatch):
    monkeypatch.setattr("skgen.make_standardized_pipeline", lambda model: make_pipeline(model))


@pytest.mark.parametrize("groups", ["Patient", X.patient, {"t": X.patient.tolist()}])
def test_a_group_stays_on_one_side(groups):
    study, seen = splits(groups=groups, seeds=3)
    assert len({tuple(test.row) for _, test, _ in seen}) == 3
    for train, test, given in seen:
        trained, tested = (X.patient.iloc[part.row] for part in (train, test))
        assert (trained.nunique(), tested.nunique(), len(train) + len(test)) == (14, 6, N)
        assert ("patient" in train) != isinstance(groups, str)
        assert pd.factorize(given)[0].tolist() == pd.factorize(trained)[0].tolist()
    assert "3 splits of 20 groups" in verdict(study)


@pytest.mark.parametrize(("protocol", "parted"), [("default", False), ("thesis", True)])
def test_copies_stay_on_one_side_but_for_the_thesis(protocol, parted):
    study, ((train, test, _),) = splits(pd.concat([X, X]), np.r_[Y, Y], seeds=1, protocol=protocol)
    assert (bool(set(train.row) & set(test.row)), len(test)) == (parted, 72)
    assert ("copies kept together" in verdict(study)) != parted


@pytest.mark.parametrize("time", ["day", DAYS, X.day.astype(str), X.day.dt.date])
def test_time_runs_forward(time):
    _, seen = splits(time=time, seeds=6)
    for start, (train, test, _) in zip(range(42, 60, 3), seen, strict=True):
        assert sorted(DAYS[train.row]) == sorted(DAYS[start > DAYS])
        assert sorted(DAYS[test.row] - start) == [0, 0, 1, 1, 2, 2]


def test_few_times_give_few_splits():
    study, seen = splits(time=2006 + DAYS // 10)
    assert [set(DAYS[test.row] // 10) for _, test, _ in seen] == [{3}, {4}, {5}]
    assert "3 later periods" in verdict(study)


def test_other_splits_never_reuse_runs(tmp_path):
    for options in {}, {"groups": X.patient}, {"time": DAYS}, {"time": DAYS, "seeds": 3}:
        _, seen = splits(**{"seeds": 2, **options}, out=tmp_path)
        assert len(seen) == options.get("seeds", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "site"}, "no column 'site'; the columns are 'row', 'patient'"),
        ({"groups": "patient", "time": "day"}, "not by both"),
        ({"groups": DAYS % 2}, "needs 3 groups, but it has 2"),
        ({"groups": DAYS[1:]}, "inconsistent numbers"),
        ({"groups": X.patient.mask(DAYS == 0)}, "groups is missing in 2 row"),
        ({"groups": {"other": "patient"}}, "'other', which is no table"),
        ({"time": X.day.mask(DAYS == 0)}, "time is missing in 2 row"),
        ({"time": "patient"}, r"'p\d+', which is neither a number nor a date"),
    ],
)
def test_bad_splits(options, message):
    with pytest.raises(ValueError, match=message):
        splits(**options)


def test_polars_needs_no_pyarrow():
    code = """
import sys
class NoArrow:
    def find_spec(self, name, *_):
        if name == "pyarrow":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, NoArrow())
import datetime, polars as pl
from sklearn.linear_model import Ridge
from skgen.study import run_study
days = [datetime.date(2024, 1, 1 + i) for i in range(30)]
X = pl.DataFrame({"x": [None, *range(29)], "kind": ["a", "b", None] * 10, "day": days})
y = pl.Series("y", range(30))
study = run_study({"t": (X, y)}, {"m": Ridge()}, {"a": {}}, seeds=2, time="day")
assert (study.runs.test_mae < 5).all(), study.runs.T
"""
    subprocess.run([sys.executable, "-c", code], check=True)
