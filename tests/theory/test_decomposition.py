import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from sklearn.utils import check_random_state

from skgen import CorrectedSymbolicRegressor
from skgen.theory import bias_variance_curve, bias_variance_decomposition


class LeastSquares(RegressorMixin, BaseEstimator):
    """Quick to fit; `jitter` is the deviation of a random offset."""

    def __init__(self, jitter=0.0, random_state=None):
        self.jitter = jitter
        self.random_state = random_state

    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
        if self.jitter:
            self.coef_[-1] += self.jitter * check_random_state(self.random_state).normal()
        return self

    def predict(self, X):
        return X @ self.coef_[:-1] + self.coef_[-1]


def linear_problem(n=2000, d=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, 2 * X.sum(axis=1) + rng.normal(size=n)


def least_squares_variance(m, d):
    """With an intercept, on m Gaussian rows, at a noise of 1."""
    return (1 + 1 / m) * (m - 2) / (m - d - 2) - 1


def z_scores(result, bias_squared, variance):
    truth = [bias_squared + variance + 1, bias_squared, variance, 1]
    table = result.to_frame()
    return ((table["value"] - truth) / table["standard_error"]).dropna()


@pytest.mark.parametrize("noise", [None, 1.0])
@pytest.mark.parametrize("n_test", [0, 500])
@pytest.mark.parametrize("d", [1, 3])
def test_least_squares_agrees_with_its_closed_forms(d, n_test, noise):
    X, y = linear_problem(d=d)
    test = {"X_test": X[:n_test], "y_test": y[:n_test]} if n_test else {}
    result = bias_variance_decomposition(
        LeastSquares(), X[n_test:], y[n_test:], noise=noise, random_state=0, **test
    )
    assert result.n_train == (750 if n_test else 800)
    assert (z_scores(result, 0, least_squares_variance(result.n_train, d)).abs() < 3).all()
    assert result.bias_squared_se < 0.1
    assert result.variance_se < 0.25 * result.variance
    assert result.error == pytest.approx(result.bias_squared + result.variance + result.noise)
    for part in ("error", "bias_squared", "variance", "noise"):
        rows = getattr(result, f"row_{part}")
        assert rows.shape == (n_test or 2000,)
        assert rows.mean() == pytest.approx(getattr(result, part))


def test_standard_errors_match_the_spread_over_tables():
    scores = []
    for seed in range(40):
        X, y = linear_problem(500, 20, seed)
        result = bias_variance_decomposition(LeastSquares(), X, y, noise=1, random_state=seed)
        scores.append(z_scores(result, 0, least_squares_variance(result.n_train, 20)))
    assert np.sqrt(np.mean(np.square(scores), axis=0)) == pytest.approx(1, abs=0.35)


def test_a_line_has_the_bias_of_the_parabola_that_it_misses():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 1))
    y = 3 * X[:, 0] ** 2 + rng.normal(size=2000)
    result = bias_variance_decomposition(LeastSquares(), X, y, random_state=0)
    assert result.bias_squared == pytest.approx(9 * 4 / 45, abs=3 * result.bias_squared_se)
    assert result.bias_squared_se < 0.1


def test_the_variance_of_a_model_that_is_not_linear_in_the_rows():
    # The mean of k noisy labels has variance 1 / k.
    X, y = linear_problem()
    curve = bias_variance_curve(
        KNeighborsRegressor(),
        X,
        y - 2 * X[:, 0],
        param_name="n_neighbors",
        param_range=np.array([1, 4]),
        n_rounds=20,
        random_state=0,
    )
    assert curve.variance == pytest.approx([1, 1 / 4], rel=0.1)
    assert curve.bias_squared == pytest.approx(0, abs=0.06)
    assert curve.best_value == 4
    assert curve.to_frame().loc[4, "variance"] == curve.variance[1]


@pytest.mark.parametrize("random_state", [None, 0])
def test_a_models_own_randomness_counts_once_as_variance(random_state):
    model = make_pipeline(LeastSquares(jitter=1, random_state=random_state))
    result = bias_variance_decomposition(
        model, *linear_problem(), noise=1, n_rounds=600, random_state=0
    )
    assert (z_scores(result, 0, 1 + 2 / 800).abs() < 3).all()
    assert result.variance_se < 0.1


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_the_result_does_not_depend_on_n_jobs(backend):
    def decompose(seed=0, **options):
        return bias_variance_decomposition(
            ExtraTreeRegressor(), *linear_problem(60, 3), n_rounds=12, random_state=seed, **options
        )

    serial = decompose()
    with parallel_config(backend):
        parallel = decompose(n_jobs=2)
    assert parallel.to_frame().equals(serial.to_frame())
    assert np.array_equal(parallel.row_variance, serial.row_variance)
    assert decompose(seed=1).variance != serial.variance


def test_a_curve_is_the_decomposition_at_each_value():
    X, y = linear_problem(100)
    options = {"n_rounds": 6, "random_state": 0}
    tree = DecisionTreeRegressor()
    curve = bias_variance_curve(
        tree, X, y, param_name="max_depth", param_range=[None, 2], **options
    )
    single = bias_variance_decomposition(DecisionTreeRegressor(max_depth=2), X, y, **options)
    assert curve.decompositions[1].to_frame().equals(single.to_frame())
    assert tree.max_depth is None


@pytest.mark.parametrize("n_test", [0, 100])
def test_data_frames_with_text_and_columns_selected_by_name(n_test):
    X, y = linear_problem(600)
    city = np.random.default_rng(1).choice(["a", "b", "c"], 600)
    y += 5 * (city == "b")
    columns = {"city": city.tolist(), "x": X[:, 0]}
    select = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["x"]))
    index = np.arange(600)[::-1]
    results = []
    for table, labels in [
        (pd.DataFrame(columns, index=index), pd.Series(y, index=index)),
        (pl.DataFrame(columns), pl.Series(y)),
    ]:
        test = {"X_test": table[:n_test], "y_test": labels[:n_test]} if n_test else {}
        model = make_pipeline(select, LinearRegression())
        results.append(
            bias_variance_decomposition(
                model, table[n_test:], labels[n_test:], n_rounds=10, random_state=0, **test
            )
        )
    assert results[0].noise == pytest.approx(1, abs=0.2)
    assert abs(results[0].bias_squared) < 0.4
    pd.testing.assert_frame_equal(results[0].to_frame(), results[1].to_frame())


def test_lists_and_sparse_matrices():
    X, y = linear_problem(50)
    options = {"noise": 0, "n_rounds": 4, "random_state": 0}
    expected = bias_variance_decomposition(LinearRegression(), X, y, **options).error
    for table in (X.tolist(), csr_array(X)):
        result = bias_variance_decomposition(LinearRegression(), table, y.tolist(), **options)
        assert result.error == pytest.approx(expected)


def test_a_warm_start_begins_afresh_and_the_callers_model_is_untouched():
    X, y = linear_problem(60)
    warm = RandomForestRegressor(2, warm_start=True, random_state=3).fit(X, y)
    before, params = warm.predict(X), warm.get_params()
    options = {"noise": 1, "n_rounds": 4, "random_state": 0}
    result = bias_variance_decomposition(warm, X, y, **options)
    cold = bias_variance_decomposition(RandomForestRegressor(2), X, y, **options)
    assert result.to_frame().equals(cold.to_frame())
    assert np.array_equal(warm.predict(X), before)
    assert warm.get_params() == params


def test_no_row_is_repeated_or_both_trained_on_and_tested():
    trained, tested = [], []

    class Watched(CorrectedSymbolicRegressor):
        def fit(self, X, y):
            trained.append(set(X[:, 0]))
            assert len(trained[-1]) == len(X) == 30
            return super().fit(X, y)

        def predict(self, X):
            tested.append(set(X[:, 0]))
            return super().predict(X)

    X, y = linear_problem(100)
    model = Watched(population_size=20, generations=1, k_neighbors=5, engine="gplearn")
    bias_variance_decomposition(model, X, y, n_rounds=10, n_train=30, noise=0, random_state=0)
    assert len(trained) == 10
    assert not any(a & b for a, b in zip(trained, tested, strict=True))
    assert not any(a & b for a, b in zip(trained[::2], trained[1::2], strict=True))
    assert set.union(*tested) == set(X[:, 0])


@pytest.mark.parametrize("related", ["groups", "copies", "copies as text"])
def test_related_rows_are_never_parted(related):
    # Parted, a row would find its own label; kept together, it gets another, 2 variances away.
    X, y = linear_problem(400)
    rows = np.repeat(np.arange(400), np.arange(400) % 5 + 1)
    X, y, options = X[rows], (y - 2 * X[:, 0])[rows], {}
    model = KNeighborsRegressor(1)
    if related == "groups":
        X = X + np.random.default_rng(0).normal(0, 1e-9, X.shape)
        options = {"groups": [f"site {row}" for row in rows]}
    elif related == "copies as text":
        X = pd.DataFrame({"x": X[:, 0], "id": rows.astype(str)})
        model = make_pipeline(make_column_transformer(("passthrough", ["x"])), model)
    result = bias_variance_decomposition(
        model, X, y, noise=1, n_rounds=20, random_state=0, **options
    )
    assert (z_scores(result, 0, 1).abs() < 3).all()
    assert 440 < result.n_train <= 480


def test_standard_errors_count_groups_and_not_rows():
    X, y = linear_problem(300)
    rows, options = np.arange(3000) % 300, {"noise": 1, "n_rounds": 10, "random_state": 0}
    once = bias_variance_decomposition(LeastSquares(), X, y, **options)
    often = bias_variance_decomposition(LeastSquares(), X[rows], y[rows], groups=rows, **options)
    assert often.error_se == pytest.approx(once.error_se, rel=0.1)


def test_a_large_table_is_tested_on_a_sample_of_its_rows():
    X, y = linear_problem(30_000)
    zero = DummyRegressor(strategy="constant", constant=0)
    result = bias_variance_decomposition(zero, X, y, n_rounds=10, noise=1, random_state=0)
    assert (result.n_train, len(result.test_index)) == (12_000, 10_000)
    assert result.row_error == pytest.approx(y[result.test_index] ** 2)


X30, Y30 = linear_problem(30)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_rounds": 1}, "n_rounds"),
        ({"noise": -1}, "noise"),
        ({"noise": np.inf}, "noise"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"n_train": 13}, "n_train=13 is above 12"),
        ({"groups": np.arange(30) % 4}, "X has 4 groups"),
        ({"groups": [1, 2]}, "inconsistent numbers"),
        ({"groups": [None, *range(29)]}, "groups is missing in 1 row"),
        ({"X_test": X30}, "X_test and y_test"),
        ({"X_test": X30, "y_test": Y30[:5]}, "inconsistent numbers"),
        ({"y": Y30 * np.nan}, "y contains NaN"),
        ({"y": np.column_stack([Y30, Y30])}, "y has 2 columns"),
        ({"X": X30[:4], "y": Y30[:4]}, "X has 4 rows"),
        ({"X": X30[:10], "y": Y30[:10]}, "noise="),
        ({"X": csr_array(X30)}, "noise="),
        ({"estimator": LogisticRegression()}, "classifier"),
        ({"estimator": LeastSquares(jitter=np.nan)}, "prediction contains NaN"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        bias_variance_decomposition(**({"estimator": LeastSquares(), "X": X30, "y": Y30} | change))


@pytest.mark.parametrize(
    ("name", "values", "message"), [("jitter", [], "param_range"), ("jiter", [1], "jiter")]
)
def test_a_bad_sweep_is_named(name, values, message):
    with pytest.raises(ValueError, match=message):
        bias_variance_curve(LeastSquares(), X30, Y30, param_name=name, param_range=values)
