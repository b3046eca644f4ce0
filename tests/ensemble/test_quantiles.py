import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skgen import make_standardized_pipeline
from skgen._neighbors.copies import number_copies
from skgen.ensemble._quantiles import Calibration

from ..estimators import make_table
from .tables import claims, coverage, ensemble


def uneven_noise(n, seed):
    rows, labels = make_table(n, 4, noise=0, seed=seed)
    noise = np.where(rows[:, 2] > 0, 0.6, 0.1) * np.random.default_rng(seed + 9).normal(size=n)
    return rows, 100 + 10 * (labels + noise)


@pytest.fixture(scope="module")
def model():
    return ensemble().fit(*uneven_noise(2000, 0))


NEW = uneven_noise(5000, 1)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_cover(model, level):
    slack = 3 * np.sqrt(level * (1 - level) * (1 / 2000 + 1 / 5000))  # standard errors
    assert coverage(model, *NEW, level) == pytest.approx(level, abs=slack)


def test_width_follows_the_noise(model):
    width = np.ptp(model.predict_interval(NEW[0]), axis=1)
    assert width[NEW[0][:, 2] > 0.5].mean() > 3 * width[NEW[0][:, 2] < -0.5].mean()


def test_quantiles_never_cross_and_give_the_interval(model):
    rows = np.r_[NEW[0][:200], 5 * NEW[0][:200]]
    rows[::7, 0] = np.nan
    quantiles = model.predict_quantiles(rows, np.linspace(0.01, 0.99, 99))
    assert (np.diff(quantiles, axis=1) >= 0).all()
    assert_allclose(model.predict_interval(rows, 0.9), quantiles[:, [4, 94]])
    assert_allclose(model.predict_quantiles(rows, [0.9, 0.2]), quantiles[:, [89, 19]])


def test_saved_model_gives_the_same_intervals(model):
    loaded = pickle.loads(pickle.dumps(model))
    assert loaded.reference_ is None
    assert_array_equal(loaded.predict_interval(NEW[0]), model.predict_interval(NEW[0]))


def test_pipeline_and_reference_size_do_not_change_them():
    X, y = uneven_noise(200, 0)
    pipeline = make_standardized_pipeline(ensemble(reference_size=0))
    pipeline.set_params(standardize__reference_size=9999).fit(X, y)
    assert_array_equal(
        pipeline.predict_quantiles(X, [0.1, 0.8]),
        ensemble().fit(X, y).predict_quantiles(X, [0.1, 0.8]),
    )


@pytest.mark.parametrize("quantiles", [[], [0, 0.5], [50], [np.nan], [[0.1, 0.2]]])
def test_bad_quantiles_are_named(model, quantiles):
    with pytest.raises(ValueError, match="quantiles"):
        model.predict_quantiles(NEW[0], quantiles)


def test_coverage_beyond_the_rows_says_how_many_it_takes():
    model = ensemble().fit(*make_table(18))
    assert model.predict_interval(NEW[0][:5, :3], 0.9).shape == (5, 2)
    with pytest.raises(ValueError, match="at least 99 distinct training rows, but there were 18"):
        model.predict_interval(NEW[0][:5, :3], 0.99)
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(NEW[0][:5, :3], 90)


def test_calibration_recovers_a_skewed_distribution():
    rng, n = np.random.default_rng(0), 50_000
    calibration = Calibration.of(rng.normal(size=n), rng.exponential(size=n), np.ones(n), n)
    wanted = np.array([0.05, 0.5, 0.95])
    found = calibration.offsets(np.zeros(1), np.full(1, 2.0), np.zeros(1), wanted)
    assert_allclose(found[0], stats.expon(scale=2).ppf(wanted), rtol=0.1)


@pytest.mark.parametrize("rows", ["twice", "bootstrap", "numbered"])
def test_copies_share_a_fold(rows):
    (X, y), (X_new, y_new) = make_table(300, noise=0.5), make_table(3000, noise=0.5, seed=1)
    index = np.random.default_rng(0).choice(300, 300) if rows == "bootstrap" else np.r_[:300, :300]
    X, y = X[index], y[index]
    if rows == "numbered":
        X, X_new = np.c_[X, :600], np.c_[X_new, np.arange(3000) % 600]
    model = ensemble().fit(X, y)
    assert 0.85 < coverage(model, X_new, y_new) < 0.95
    assert np.mean(model.label_quality_ < 0.5) < 0.01


def test_rows_that_are_equal_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    X, y = rng.integers(40, size=(1000, 1)).astype(float), rng.integers(2, size=1000)
    assert len(np.unique(number_copies(X, y))) == 1000


def test_each_fifth_of_the_predictions_is_covered():
    def table(n, seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, 3))
        return X, np.exp(X[:, 0] + 0.2 * rng.normal(size=n))

    model, (X, y) = ensemble().fit(*table(2000, 0)), table(10_000, 1)
    for rows in np.array_split(np.argsort(model.predict(X)), 5):
        assert 0.85 < coverage(model, X[rows], y[rows]) < 0.95


def test_costs_are_never_negative_and_missed_on_both_sides():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 3))
    y = np.exp(0.5 * X[:, 0] + 1.2 * rng.normal(size=8000))
    low, high = ensemble().fit(X[:2000], y[:2000]).predict_interval(X[2000:]).T
    assert low.min() >= 0
    assert np.mean(y[2000:] < low) == pytest.approx(0.05, abs=0.025)
    assert np.mean(y[2000:] > high) == pytest.approx(0.05, abs=0.025)


def test_claims_that_are_mostly_zero_are_covered():
    model, (X, y, _) = ensemble().fit(*claims()[:2]), claims(seed=1)
    low, high = model.predict_interval(X).T
    assert np.mean(low == 0) > 0.95
    assert np.mean(y > high) == pytest.approx(0.05, abs=0.02)


def test_new_gaps_widen_the_range(model):
    X, y = NEW[0].copy(), NEW[1]
    X[:, 0] = np.nan
    assert 0.8 < coverage(model, X, y) < 0.97


def test_a_few_gaps_at_fit_leave_gaps_unfamiliar():
    (X, y), (X_new, y_new) = make_table(500), make_table(1000, seed=1)
    X[:8, 0] = X_new[:, 0] = np.nan
    assert coverage(ensemble().fit(X, y), X_new, y_new) > 0.8


def test_ends_stay_on_the_labels_scale():
    X, y = make_table(400, noise=1)
    ends = ensemble().fit(X, y > 0).predict_interval(X)
    assert (ends.min(), np.quantile(ends, 0.95)) == (0, pytest.approx(1))
    t = np.arange(200.0)[:, None]
    counts = ensemble().fit(t, np.random.default_rng(0).poisson(100 - 0.45 * t[:, 0]))
    assert counts.predict([[300]]) == counts.predict_interval([[300]]).min() == 0


def test_new_categories_widen_the_range():
    rng = np.random.default_rng(0)
    effects, kind = rng.normal(size=220), np.r_[rng.integers(20, size=600), 20:220]
    table = pd.DataFrame({"x": rng.normal(size=800), "kind": [f"k{k}" for k in kind]})
    y = table["x"] + effects[kind] + 0.1 * rng.normal(size=800)
    model = ensemble().fit(table[:600], y[:600])
    with pytest.warns(UserWarning, match="not seen at fit"):
        assert coverage(model, table[600:], y[600:]) > 0.75


def test_range_widens_with_the_distance(model):
    widths = np.ptp(model.predict_interval(np.outer([1, 5, 10, 100], [1, 0, 0, 0])), axis=1)
    assert (np.diff(widths) > 0).all()
    assert widths[-1] > 20 * widths[0]


def test_constant_target_has_a_point_interval():
    X, _ = make_table()
    assert_allclose(ensemble().fit(X, np.full(len(X), 3.0)).predict_interval(X), 3, rtol=1e-8)
