import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from skgen import GeneralizationScorer, Standardizer, export_sympy, make_standardized_pipeline

from .estimators import NAMES, make_table, mixed_table, quick

X, y = make_table()
SYMBOLIC = "CorrectedSymbolicRegressor"


@pytest.mark.parametrize("name", NAMES)
def test_pipeline_gives_the_estimators_own_model(name, tmp_path):
    frame, target = mixed_table()
    alone = quick(name).fit(frame, target)
    assert alone.score(frame, target) > 0.8
    pipeline = make_standardized_pipeline(Ridge()).fit(frame, target)
    pipeline.set_params(regressor=quick(name), standardize__reference_size=50).fit(frame, target)
    cached = clone(pipeline).set_params(memory=str(tmp_path)).fit(frame, target)
    for model in pipeline, cached:
        assert_array_equal(model.predict(frame), alone.predict(frame))
        assert_array_equal(model[-1].predict(model[0].transform(frame)), alone.predict(frame))
    if hasattr(alone, "predict_interval"):
        assert_array_equal(
            pipeline.predict_interval(frame, 0.8), alone.predict_interval(frame, 0.8)
        )
    with pytest.warns(UserWarning, match=r"'city' has \['Braga'\]"):
        assert np.isfinite(GeneralizationScorer()(pipeline, frame.assign(city="Braga"), target))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: TransformedTargetRegressor(model, transformer=StandardScaler()),
        lambda model: GridSearchCV(model, {"k_neighbors": [5]}, cv=2),
    ],
)
def test_table_passes_to_a_wrapped_estimator(wrap):
    frame, target = mixed_table()
    pipeline = make_standardized_pipeline(wrap(quick(SYMBOLIC))).set_output(transform="pandas")
    expected = wrap(quick(SYMBOLIC)).fit(frame, target).predict(frame)
    assert_array_equal(pipeline.fit(frame, target).predict(frame), expected)


@pytest.mark.parametrize("cached", [False, True])
def test_formula_sees_the_callers_numbers(cached, tmp_path):
    pipeline = make_standardized_pipeline(quick("CorrectedFormulaRegressor"))
    pipeline.set_params(memory=str(tmp_path) if cached else None)
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (200, 2)), columns=["m", "r"])
    assert pipeline.fit(frame, 9.81 * frame["m"] / frame["r"] ** 2)[-1].formula_ == "9.81*m/r**2"
    x = np.geomspace(1e-14, 1e4, 200)
    expression = export_sympy(pipeline.fit(x[:, None], np.log(x)))
    assert str(expression.expand(force=True)) == "log(x0)"


def test_idle_max_categories_warns():
    pipeline = make_standardized_pipeline(quick(SYMBOLIC))
    with pytest.warns(UserWarning, match="max_categories has no effect"):
        pipeline.set_params(standardize__max_categories=3).fit(X, y)


def test_arguments_reach_a_nested_pipeline():
    pipeline, weight = make_standardized_pipeline(make_pipeline(Ridge(50))), y**2
    expected = make_pipeline(StandardScaler(), Ridge(50)).fit(X, y, ridge__sample_weight=weight)
    pipeline.fit(X, y, regressor__ridge__sample_weight=weight)
    assert_allclose(pipeline.predict(X), expected.predict(X))


class Recorder(RegressorMixin, BaseEstimator):
    def fit(self, X, y, X_val=None):
        self.X_val_ = X_val
        return self

    def predict_quantiles(self, X, quantiles):
        return np.outer(X[:, 0], quantiles)


@pytest.mark.parametrize(("routing", "cached"), [(False, False), (False, True), (True, False)])
def test_other_regressors_get_transformed_rows_from_one_fit(routing, cached, tmp_path, monkeypatch):
    fits, fit = [], Standardizer._fit
    monkeypatch.setattr(Standardizer, "_fit", lambda *args: fits.append(1) or fit(*args))
    with config_context(enable_metadata_routing=routing):
        regressor = Recorder().set_fit_request(X_val=True) if routing else Recorder()
        pipeline = make_standardized_pipeline(regressor)
        pipeline.set_params(memory=str(tmp_path) if cached else None).fit(X, y, X_val=X + 1)
    expected = StandardScaler().fit(X).transform(X + 1)
    assert len(fits) == 1
    assert_allclose(regressor.X_val_, expected)
    assert_allclose(pipeline.predict_quantiles(X + 1, [1, 2]), np.outer(expected[:, 0], [1, 2]))


@pytest.mark.parametrize("key", ["sample_weight", "regressor__sample_weight"])
def test_weights_reach_both_steps(key):
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    gappy = np.where(X > 1.5, np.nan, X)
    weighted = make_standardized_pipeline(Ridge(50)).fit(gappy, y, **{key: weight})
    repeated = clone(weighted).fit(np.repeat(gappy, weight, axis=0), np.repeat(y, weight))
    assert_allclose(weighted.predict(gappy), repeated.predict(gappy))


def test_unusable_weights_are_an_error():
    with pytest.raises(TypeError, match="sample_weight"):
        make_standardized_pipeline(KNeighborsRegressor()).fit(X, y, sample_weight=abs(y))
    with config_context(enable_metadata_routing=True):
        undecided = make_standardized_pipeline(Ridge().set_fit_request(sample_weight=None))
        with pytest.raises(UnsetMetadataPassedError):
            undecided.fit(X, y, sample_weight=abs(y))


def test_routed_weights_reach_a_corrected_estimator():
    expected = make_standardized_pipeline(quick(SYMBOLIC)).fit(X, y, sample_weight=y**2).predict(X)
    with config_context(enable_metadata_routing=True):
        pipeline = make_standardized_pipeline(quick(SYMBOLIC).set_fit_request(sample_weight=True))
        assert_array_equal(pipeline.fit(X, y, sample_weight=y**2).predict(X), expected)
    assert not np.allclose(pipeline.fit(X, y).predict(X), expected)


@pytest.mark.parametrize(("routing", "prefix"), [(False, ""), (False, "regressor__"), (True, "")])
def test_validation_rows_are_scaled_like_the_training_rows(routing, prefix):
    X_val, y_val = make_table(40, seed=1)
    expected = quick(SYMBOLIC).fit(X, y, X_val=X_val, y_val=y_val).history_["val_mae"]
    with config_context(enable_metadata_routing=routing):
        model = quick(SYMBOLIC)
        if routing:
            model.set_fit_request(X_val=True, y_val=True)
        params = {prefix + "X_val": 1e4 + X_val, prefix + "y_val": y_val}
        make_standardized_pipeline(model).fit(1e4 + X, y, **params)
    assert_allclose(model.history_["val_mae"], expected, rtol=1e-6)


@pytest.mark.parametrize("X", [1e4 + X, 1e4 * X])
@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()])
def test_unscaled_validation_rows_are_refused(X, scaler):
    # What a plain Pipeline hands to its last step before scikit-learn 1.10.
    with pytest.raises(ValueError, match="make_standardized_pipeline"):
        quick(SYMBOLIC).fit(scaler.fit_transform(X), y, X_val=X, y_val=y)


@pytest.mark.parametrize(
    "x", [np.linspace(0, 1, 50), np.random.default_rng(0).random(50), 2020 + np.arange(50) % 2]
)
def test_validation_rows_may_lie_beyond_the_training_rows(x):
    model = quick(SYMBOLIC).fit(x[:, None], x, X_val=3 + x[:, None], y_val=3 + x)
    assert model.history_["val_mae"][-1] < 1e-9


def test_groups_and_intervals_pass_through():
    groups = np.arange(len(y)) // 6
    model = quick("CorrectedEnsembleRegressor")
    pipeline = make_standardized_pipeline(model).fit(X, y, groups=groups)
    alone = clone(model).fit(X, y, groups=groups)
    assert_array_equal(pipeline.predict_interval(X, 0.8), alone.predict_interval(X, 0.8))
    for method in "predict_interval", "predict_quantiles":
        assert not hasattr(make_standardized_pipeline(Ridge()), method)


def test_search_over_regressors_and_k():
    grid = [
        {"regressor": [LinearRegression()]},
        {"regressor": [quick(SYMBOLIC)], "regressor__k_neighbors": [0, 10]},
    ]
    pipeline = make_standardized_pipeline(quick(SYMBOLIC))
    search = GridSearchCV(pipeline, grid, scoring=GeneralizationScorer(), error_score="raise")
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 3


@pytest.mark.parametrize("regressor", [quick(SYMBOLIC), Ridge()])
def test_failed_fit_keeps_the_pipeline(regressor):
    pipeline = make_standardized_pipeline(regressor).fit(X, y)
    before = pipeline.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        pipeline.fit(10 * X, np.nan * y)
    assert_array_equal(pipeline.predict(X), before)


def test_warm_start_keeps_the_first_scaling():
    model = quick("CorrectedMLPRegressor", warm_start=True)
    pipeline = make_standardized_pipeline(model).fit(X, y)
    before, part = pipeline.predict(X), X[:, 2] > 0
    model.set_params(epochs=1, learning_rate=1e-9)
    assert_allclose(pipeline.fit(X[part], y[part]).predict(X), before, atol=1e-5)


def test_bagging_a_regressor_without_weights():
    pipeline = make_standardized_pipeline(KNeighborsRegressor())
    assert BaggingRegressor(pipeline, random_state=0).fit(X, y).score(X, y) > 0.7
