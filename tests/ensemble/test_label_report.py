import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge

from skgen import corrupt_labels, label_report, make_standardized_pipeline

from ..estimators import make_table
from .tables import ensemble

NUMBERS, _ = make_table(400)
CLEAN = NUMBERS[:, 0] + np.random.default_rng(1).normal(0, 0.1, 400)
TABLE = pd.DataFrame(NUMBERS, [f"row {i}" for i in range(400)], ["a", "b", "c"])
TABLE["shop"] = list("wxyz") * 100
LABELS = pd.Series(CLEAN + 50, TABLE.index)
LABELS["row 17"] *= 10


@pytest.fixture(scope="module")
def pipeline():
    return make_standardized_pipeline(ensemble()).fit(TABLE, LABELS)


def test_worst_row_comes_first(pipeline):
    report = label_report(pipeline, TABLE, LABELS)
    assert list(report) == ["label", "expected", "low", "high", "quality"]
    assert report["quality"].is_monotonic_increasing
    assert report.index[report["quality"] < 0.5].tolist() == ["row 17"]
    worst = report.iloc[0]
    assert worst["expected"] == pytest.approx(CLEAN[17] + 50, abs=0.5)
    in_order = report.loc[TABLE.index]
    assert_array_equal(in_order["label"], LABELS)
    assert_array_equal(in_order["expected"], pipeline[-1].oof_prediction_)
    inside = report["label"].between(report["low"], report["high"])
    assert inside.mean() == pytest.approx(0.9, abs=0.06)


def test_other_rows_are_refused(pipeline):
    with pytest.raises(ValueError, match="fitted on 400 rows"):
        label_report(pipeline, TABLE[:100], LABELS[:100])
    with pytest.raises(ValueError, match="another order"):
        label_report(pipeline, TABLE[::-1], LABELS[::-1])
    with pytest.raises(TypeError, match="label_quality_"):
        label_report(Ridge().fit(NUMBERS, CLEAN), NUMBERS, CLEAN)


def test_quality_is_a_calibrated_probability():
    X, y = make_table(3000, noise=0.3)
    noisy = corrupt_labels(y, "swap", 0)
    quality = ensemble(effort=0.5).fit(X, noisy).label_quality_
    for low, high in (0, 0.2), (0.2, 0.8), (0.8, 1):
        rows = (low <= quality) & (quality <= high)
        assert np.mean(noisy[rows] == y[rows]) == pytest.approx(quality[rows].mean(), abs=0.08)


def test_rows_that_a_gap_makes_hard_are_not_suspects():
    X, y = make_table(1500)
    X[:75, 0] = np.nan
    assert np.sum(ensemble(effort=0.5).fit(X, y).label_quality_ < 0.5) <= 3
