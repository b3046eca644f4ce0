import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from skgen.theory import bias_variance_curve, bias_variance_decomposition

RNG = np.random.default_rng(0)
U, G = RNG.uniform(size=(2000, 5)), RNG.normal(size=(2000, 5))
LEVELS = np.round(G[:, :2])
SIGNALS = {
    "friedman": make_friedman1(2000, n_features=5, random_state=0),
    "oblique wave": (G, np.sin(G.sum(axis=1))),
    "two of five columns": (U, np.sin(8 * U[:, 3]) * np.cos(8 * U[:, 4])),
    "fast wave": (U[:, :1], np.sin(100 * U[:, 0])),
    "tied rows": (LEVELS, LEVELS[:, 0] * LEVELS[:, 1]),
}


def decompose(X, y, model=None, **options):
    model = model or DummyRegressor()
    return bias_variance_decomposition(model, X, y, n_rounds=10, random_state=0, **options)


@pytest.mark.parametrize("name", SIGNALS)
def test_within_15_percent_on_smooth_problems(name):
    X, signal = SIGNALS[name]
    deviation = 0.2 * signal.std()
    result = decompose(X, signal + np.random.default_rng(1).normal(0, deviation, len(X)))
    assert result.noise == pytest.approx(deviation**2, rel=0.15)


def test_a_small_test_set_gets_the_noise_of_all_rows():
    y = U[:, 0] + 0.5 * G[:, 0]
    result = decompose(U[10:, :1], y[10:], X_test=U[:10, :1], y_test=y[:10])
    assert result.noise == pytest.approx(0.25, rel=0.1)


def test_rows_show_where_the_noise_is():
    loud = U[:, 0] > 0.5
    result = decompose(U[:, :1], np.sin(6 * U[:, 0]) + np.where(loud, 1, 0.2) * G[:, 0])
    assert result.row_noise[loud].mean() == pytest.approx(1, rel=0.15)
    assert result.row_noise[~loud].mean() == pytest.approx(0.04, rel=0.15)


def test_units_do_not_matter():
    X, y = U[:300, :2], U[:300, 0] * U[:300, 1] + 0.1 * G[:300, 0]
    moved = decompose(X * [1e-8, 1e8], 1e9 + 1e3 * y)
    assert moved.noise == pytest.approx(1e6 * decompose(X, y).noise, rel=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("slope", [0, 2])
def test_no_noise_is_found_where_there_is_none(slope):
    result = decompose(U[:200], 3 + slope * U[:200, 0], LinearRegression())
    assert abs(result.to_frame().to_numpy()).max() < 1e-12


def test_a_wide_table():
    X = np.random.default_rng(0).normal(size=(131, 625))
    assert 0.5 < decompose(X, G[:131, 0]).noise < 1.5


def test_every_estimate_is_named_a_bound():
    X, y = U[:50, :1], G[:50, 0]
    sweep = {"param_name": "fit_intercept", "param_range": [True], "n_rounds": 4}
    for result in decompose(X, y), bias_variance_curve(LinearRegression(), X, y, **sweep):
        assert "noise as an upper bound, and the squared bias as a lower one" in repr(result)
        assert "noise: upper bound; bias_squared: lower bound" in str(result.to_frame())
    assert "bound" not in repr(given := decompose(X, y, noise=1)) + str(given.to_frame())


@pytest.mark.parametrize("rows", [np.tile(np.arange(1000), 2), RNG.integers(1000, size=1500)])
@pytest.mark.parametrize("n_test", [0, 200])
def test_copies_do_not_hide_the_noise(rows, n_test):
    X, y = U[rows, :2], np.sin(6 * U[rows, 0]) + G[rows, 0]
    test = {"X_test": X[:n_test], "y_test": y[:n_test]} if n_test else {}
    result = decompose(X[n_test:], y[n_test:], **test)
    assert result.noise == pytest.approx(1, rel=0.12)
    assert result.noise_se > 0.04  # as of 1,000 rows: sqrt(2 / 1000)


def test_equal_rows_of_counts_are_no_copies():
    x = np.arange(2000) % 4
    y = np.random.default_rng(0).poisson(1 + x)
    assert decompose(x[:, None], y).noise == pytest.approx(2.5, rel=0.1)


@pytest.mark.parametrize("hours", [np.arange(2000.0), 8760 * U[:, 0]], ids=["hourly", "scattered"])
@pytest.mark.parametrize("as_dates", [False, True])
def test_a_daily_cycle_is_no_noise(hours, as_dates):
    y = G[:, 1] + 5 * np.sin(2 * np.pi * hours / 24) + G[:, 0]
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h") if as_dates else hours
    assert decompose(pd.DataFrame({"t": time, "x": G[:, 1]}), y).noise == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_flexible_fits_swallow_neither_plain_noise_nor_a_long_tail(seed):
    rng = np.random.default_rng(seed)
    X, normal = rng.normal(size=(500, 10)), rng.normal(size=500)
    for noise in normal, np.exp(2 * normal):
        assert decompose(X, X.sum(axis=1) + noise).noise > 0.88 * noise.var()


def test_a_new_groups_own_offset_is_noise():
    groups = np.arange(600) % 100
    noise = 2 * G[groups, 0] + G[:600, 1]
    result = decompose(U[groups, :2], 5 * U[groups, 0] + noise, groups=groups)
    assert result.noise == pytest.approx(noise.var(), rel=0.15)


class KnowsTheWave(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.sin(1e5 * X[:, 0])


def test_a_model_that_beats_the_local_fits_bounds_the_noise():
    X = U[:500, :1]
    y = KnowsTheWave().predict(X) + 0.1 * G[:500, 0]
    with pytest.warns(UserWarning, match="upper bound"):
        result = decompose(X, y, KnowsTheWave())
    assert result.noise == pytest.approx(np.mean((0.1 * G[:500, 0]) ** 2))
    assert result.bias_squared == pytest.approx(0)
    with pytest.warns(UserWarning, match="noise=0.1 is too high"):
        assert decompose(X, y, KnowsTheWave(), noise=0.1).noise == 0.1


def test_noise_drawn_from_a_common_seed():
    x = np.repeat(np.arange(10.0), 200)
    y = 2 * x + np.random.default_rng(0).normal(size=2000)
    result = bias_variance_decomposition(LinearRegression(), x[:, None], y, random_state=0)
    assert result.noise == pytest.approx(1, rel=0.15)
