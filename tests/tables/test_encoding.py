"""The dense matrix: the signal that it keeps, and the labels that it must not."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from skgen import Standardizer, make_standardized_pipeline

from ..estimators import mixed_table
from . import cases
from .cases import CASES, split

pytestmark = pytest.mark.filterwarnings("error")


def ridge():
    return make_standardized_pipeline(Ridge())


def names(X, y=None):
    return Standardizer().fit(X, y).get_feature_names_out().tolist()


def test_columns_are_named_and_standardized():
    frame, y = mixed_table()
    step = Standardizer().set_output(transform="pandas")
    result = step.fit_transform(frame)
    weekdays = sorted(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
    assert list(result) == [
        *["size", "sold", "day", "rooms", "empty", "size_missing", "rooms_missing"],
        *["day_weekday_sin1", "day_day_of_month_sin1", "day_weekday_cos1", "day_day_of_month_cos1"],
        *["city_Faro", "city_Porto", "city_missing", "grade_1", "grade_2", "grade_3"],
        *(f"day_weekday_{day}" for day in weekdays),
    ]
    assert_allclose(result.mean(), 0, atol=1e-12)
    assert_allclose(result.std(ddof=0), result.columns != "empty")
    assert_allclose(step.transform(frame), result, atol=1e-12)
    assert step.mean_[2] == pytest.approx(18262 + np.delete(np.arange(120), 3).mean())
    assert step.categories_[1].tolist() == ["Faro", "Porto", "missing"]
    assert names(frame, y) == [*result, "day_week_effect"]


@pytest.mark.parametrize("case", CASES)
def test_ridge_finds_the_signal(case):
    train, test = split(*CASES[case])
    assert ridge().fit(*train).score(*test) > 0.98


def test_a_gap_carries_signal():
    train, (X, y) = split(cases.gaps, 1000)
    assert root_mean_squared_error(y, ridge().fit(*train).predict(X)) < 0.11


@pytest.mark.parametrize("n_levels", [20, 2000, 20_000])
def test_any_number_of_categories(n_levels):
    train, test = split(partial(cases.categories, n_levels=n_levels), 15 * n_levels)
    model = ridge().fit(*train)
    assert model.score(*test) > 0.99
    assert len(model[0].mean_) == (21 if n_levels == 20 else 2)


@pytest.mark.parametrize(("periods", "freq", "n_train"), [(60, "MS", 1000), (400, "D", 7300)])
def test_trend_in_text_dates_goes_on(periods, freq, n_train):
    days = pd.Series(pd.date_range("2018-01-01", periods=periods, freq=freq).repeat(20))
    y = np.arange(len(days)) // 20 + 0.3 * np.random.default_rng(0).normal(size=len(days))
    predicted = [
        ridge().fit(X[:n_train], y[:n_train]).predict(X[n_train:])
        for X in (days.to_frame("day"), days.dt.strftime("%Y-%m-%d").to_frame("day"))
    ]
    assert_array_equal(*predicted)
    assert abs(predicted[0] - y[n_train:]).mean() < 0.3


def test_a_linear_model_follows_the_seasons_of_a_single_year():
    days = np.random.default_rng(0).integers(0, 365, 2000)
    X = pd.DataFrame({"day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")})
    y = np.cos(2 * np.pi * days / 365)
    assert ridge().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.98


def test_no_row_sees_its_own_label():
    (X, y), _ = split(cases.categories, 600)

    def effects(labels):
        step = Standardizer()
        return step.fit_transform(X, labels)[:, -1] * step.scale_[-1] + step.mean_[-1]

    change = effects(y + 3 * (np.arange(600) == 6)) - effects(y)
    fellows = (X["kind"] == X["kind"][6]) & (X.index != 6)
    assert change[fellows].max() > 1
    assert abs(change[6]) < 0.05  # the shrinkage is estimated from all rows


@pytest.mark.parametrize("copies", [1, 2])
def test_identifiers_give_no_effect(copies):
    (X, y), _ = split(cases.linear, 2000)
    frame = pd.DataFrame({"x": X[:, 1], "id": [f"row {i % (1000 * copies)}" for i in range(2000)]})
    rows = np.repeat(np.arange(2000), copies)
    assert not Standardizer().fit_transform(frame.iloc[rows], y[rows])[:, -1].any()


def test_pickle_holds_no_value_or_label_of_a_single_row():
    (X, y), _ = split(cases.categories, 3000)
    X.loc[0, "kind"], X["id"] = "only once", [f"row {i}" for i in range(3000)]
    with pytest.warns(UserWarning, match="'id' is left out"):
        step = Standardizer().fit(X, y)
    saved = pickle.dumps(step)
    assert b"only once" not in saved
    assert b"row 1" not in saved
    assert step.transform(X[:1])[0, -1] * step.scale_[-1] + step.mean_[-1] == pytest.approx(0)


def test_rows_of_weight_zero_teach_nothing():
    (X, y), _ = split(cases.categories, 900)
    weight = np.arange(900) < 600
    X.loc[~weight, "x"] = -9999
    result = Standardizer().fit_transform(X, np.where(weight, y, 1e9), sample_weight=weight)
    assert_allclose(result[:600], Standardizer().fit_transform(X[:600], y[:600]), atol=1e-9)


def test_without_labels_the_commonest_values_get_columns():
    (X, _), _ = split(cases.categories, 3000)
    assert len(names(X)) == 1 + 64


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: rng.exponential(size=shape),
        lambda rng, shape: rng.poisson(0.2, shape),
        lambda rng, shape: rng.choice([-5, -2.4, -2.3, -2.2, 0], shape),
        lambda rng, shape: rng.lognormal(0, 0.8, shape) * (rng.random(shape) < 0.5),
    ],
)
@pytest.mark.parametrize("n", [100, 3000])
def test_ordinary_columns_are_only_standardized(draw, n):
    X = draw(np.random.default_rng(0), (n, 30))
    assert_allclose(Standardizer().fit_transform(X), StandardScaler().fit_transform(X), atol=1e-9)


@pytest.mark.parametrize(
    ("n", "codes"), [(10, [-9999]), (50_000, [999999]), (500, [-9999, 9999, 1e300])]
)
def test_wild_cells_are_gaps(n, codes):
    (X, y), _ = split(cases.linear, n)
    wild, gappy = X.copy(), X.copy()
    wild[1 : 1 + len(codes), 0], gappy[1 : 1 + len(codes), 0] = codes, np.nan
    assert_array_equal(*(Standardizer().fit_transform(table, y) for table in (wild, gappy)))


def test_a_frequent_code_keeps_its_signal():
    (X, y), (X_new, y_new) = split(cases.gaps, 1000)
    model = ridge().fit(np.nan_to_num(X, nan=-9999), y + 20 * np.isnan(X[:, 1]))
    assert model.score(np.nan_to_num(X_new, nan=-9999), y_new + 20 * np.isnan(X_new[:, 1])) > 0.999
    assert "x1_missing" in model[0].get_feature_names_out()


@pytest.mark.parametrize("case", ["low cell", "decades"])
def test_neighbours_stay_meaningful(case):
    train, test = split(*CASES[case])
    assert make_standardized_pipeline(KNeighborsRegressor()).fit(*train).score(*test) > 0.94


def test_a_tail_that_is_the_signal_stays():
    (X, _), (X_new, _) = split(cases.decades, 1000)
    assert names(X) == ["x0_log", "x1_log", "x2_log"]
    assert ridge().fit(X, X[:, 0]).score(X_new, X_new[:, 0]) > 0.999
    far = np.r_[np.linspace(1, 2, 50), 1000][:, None]
    assert ridge().fit(far, 2 * far[:, 0]).predict([[500]]) == pytest.approx(1000, rel=0.03)
