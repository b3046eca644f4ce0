"""The estimators on tables as people have them."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.inspection import partial_dependence, permutation_importance

from skgen import GeneralizationScorer, export_sympy, generalization_report

from ..estimators import NAMES, mixed_table, quick
from . import cases
from .cases import CASES, split

SYMBOLIC, FORMULA = "CorrectedSymbolicRegressor", "CorrectedFormulaRegressor"
ENOUGH = {SYMBOLIC: {"population_size": 2000, "generations": 30}, FORMULA: {"generations": 10}}


def hard_table(rng, n):
    """Every hard kind of column, each with about a fifth of the labels' variance."""
    (days, by_day), (kinds, by_kind) = cases.weekdays(rng, n), cases.postcodes(rng, n)
    z, missing = rng.normal(size=(3, n)), rng.random(n) < 0.3
    X = days.join(kinds).assign(
        gappy=np.where(missing, np.nan, z[0]), wild=z[1], wide=np.exp(3 * z[2])
    )
    return X, by_day / 32 + by_kind - 2 * kinds["x"] + 2.2 * missing + z[1] + z[2]


@pytest.mark.parametrize("name", [name for name in NAMES if name not in ENOUGH])
def test_networks_keep_every_signal(name):
    (X, y), test = split(hard_table, 3000)
    X.loc[7, "wild"] = -9999
    assert quick(name).fit(X, y).score(*test) > 0.95


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", ENOUGH)
def test_formulas_keep_the_signal_and_equal_their_export(name, case):
    train, (X, y) = split(*CASES[case])
    model = quick(name, **ENOUGH[name]).fit(*train)
    assert model.score(X, y) > 0.95
    columns = model.encoded_columns(X)
    columns = columns.loc[:, ~columns.columns.str.endswith("_log")]  # these are written out
    function = sympy.lambdify(list(map(sympy.Symbol, columns)), export_sympy(model))
    assert_allclose(function(*columns.to_numpy().T), model.predict(X), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", ENOUGH)
@pytest.mark.parametrize("n_levels", [20, 60])
def test_formulas_take_a_few_dozen_categories(name, n_levels):
    train, test = split(partial(cases.categories, n_levels=n_levels), 15 * n_levels)
    assert quick(name, **ENOUGH[name]).fit(*train).score(*test) > 0.95


def test_a_formula_sees_raw_numbers():
    frame, y = mixed_table()
    model = quick(SYMBOLIC).fit(frame, y)
    columns = model.encoded_columns(frame[10:20])
    assert model.kinds_ == ["number", "category", "category", "number", "date", "number", "empty"]
    assert columns.index.equals(frame.index[10:20])
    assert_allclose(columns["size"], frame["size"].fillna(frame["size"].mean())[10:20])
    assert_array_equal(columns["day"], 18262 + np.arange(10, 20))
    assert_array_equal(columns["day_weekday"], frame["day"].dt.day_of_week[10:20])
    assert_array_equal(columns["city_Porto"], frame["city"][10:20] == "Porto")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("n", [10, 120])
def test_one_row_gets_one_prediction(name, n):
    frame, y = mixed_table(n)
    model = quick(name).fit(frame, y)
    alone = [model.predict(frame[row : row + 1])[0] for row in range(10)]
    assert_allclose(alone, model.predict(frame)[:10], rtol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_a_table_of_categories_alone(name):
    X = pd.DataFrame({"kind": ["a", "b", "c"] * 40})
    y = np.tile([1.0, 5.0, 1.0], 40)
    assert quick(name).fit(X, y).score(X, y) > 0.95


def test_held_out_labels_do_not_enter_the_encoding():
    (X, y), _ = split(cases.categories, 600)
    model = quick("CorrectedMLPRegressor", early_stopping=True, epochs=1)
    held_out = model.fit(X, y)._split(np.ones(600), validated=False)[1]
    expected = model.encoded_columns(X)
    y = y.copy()
    y[held_out] += 5
    assert_array_equal(model.fit(X, y).encoded_columns(X), expected)


def test_warm_start_on_the_same_rows_is_one_longer_fit():
    (X, y), _ = split(cases.categories, 600)
    twice = quick(SYMBOLIC, warm_start=True, generations=3).fit(X, y).fit(X, y)
    once = quick(SYMBOLIC, generations=6).fit(X, y)
    assert_allclose(twice.history_["loss"], once.history_["loss"])


def test_scorer_and_inspection_work_on_the_users_columns():
    (X, y), (X_new, y_new) = split(cases.categories, 600)
    model = quick(FORMULA).fit(X, y)
    report = generalization_report(model, X, y, X_new, y_new)
    assert GeneralizationScorer()(model, X_new, y_new) == pytest.approx(-report.weighted_error)
    importances = permutation_importance(model, X_new, y_new, n_repeats=1, random_state=0)
    assert_allclose(importances.importances_mean, [8 / 5, 2 / 5], rtol=0.25)
    curve = partial_dependence(model, X_new, ["x"], grid_resolution=2)
    assert np.ptp(curve["average"]) / np.ptp(curve["grid_values"]) == pytest.approx(2, rel=0.05)
