import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skgen.theory import bias_variance_simulation


def uniform(rng, n):
    return rng.uniform(size=(n, 1))


def sine(X):
    return np.sin(2 * np.pi * X[:, 0])


def test_a_constant_model_agrees_with_its_closed_forms():
    result = bias_variance_simulation(
        DummyRegressor(), sine, uniform, n_samples=5, noise=0.25, n_rounds=400, random_state=0
    )
    assert result.bias_squared == pytest.approx(0.5, abs=3 * result.bias_squared_se)
    assert result.variance == pytest.approx((0.5 + 0.25) / 5, abs=3 * result.variance_se)
    assert result.error == pytest.approx(0.9, abs=3 * result.error_se)
    assert max(result.bias_squared_se, result.variance_se, result.error_se) < 0.02
    assert (result.noise, result.n_train, result.predictions.shape) == (0.25, 5, (400, 2000))


def test_few_rounds_do_not_turn_variance_into_bias():
    options = {"n_samples": 1, "noise": 1, "n_rounds": 2, "X_test": np.zeros((1, 1))}
    biases = [
        bias_variance_simulation(
            DummyRegressor(), lambda X: 0 * X, uniform, random_state=seed, **options
        ).bias_squared
        for seed in range(150)
    ]
    assert np.mean(biases) == pytest.approx(0, abs=0.25)  # 0.5 without the correction


def test_the_lectures_ridge_trades_variance_for_bias():
    basis = FunctionTransformer(lambda X: np.exp(-50 * (X - np.linspace(0, 1, 24)) ** 2))
    options = {"n_samples": 25, "noise": 0.09, "random_state": 0}
    low, middle, high = (
        bias_variance_simulation(make_pipeline(basis, Ridge(penalty)), sine, uniform, **options)
        for penalty in (0.01, 1, 15)
    )
    assert low.bias_squared < middle.bias_squared < high.bias_squared
    assert low.variance > middle.variance > high.variance
    assert middle.error < min(low.error, high.error)


def test_lambdas_run_in_other_processes_with_the_same_result():
    arguments = LinearRegression(), lambda X: X[:, 0] ** 2, lambda rng, n: rng.normal(size=(n, 1))
    options = {"n_samples": 9, "noise": 1, "n_rounds": 4, "random_state": 0}
    serial, parallel = (bias_variance_simulation(*arguments, n_jobs=j, **options) for j in (1, 2))
    assert np.array_equal(serial.predictions, parallel.predictions)


@pytest.mark.parametrize(
    "change",
    [
        {"n_samples": 0},
        {"noise": -1},
        {"function": 3},
        {"function": lambda X: X * np.nan},
        {"draw_features": lambda rng, n: np.ones((3, 1))},
    ],
)
def test_bad_input_is_named(change):
    arguments = {"function": sine, "draw_features": uniform, "n_samples": 5, "noise": 1} | change
    with pytest.raises(ValueError, match=next(iter(change))):
        bias_variance_simulation(DummyRegressor(), **arguments)
