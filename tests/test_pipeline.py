import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from skgen import GeneralizationScorer, make_standardized_pipeline

from .estimators import NAMES, make_table, mixed_table, quick

X, y = make_table()
SYMBOLIC = "CorrectedSymbolicRegressor"


@pytest.mark.parametrize("name", NAMES)
def test_mixed_table_with_a_new_category(name):
    frame, target = mixed_table()
    model = make_standardized_pipeline(quick(name)).fit(frame, target)
    assert model.score(frame, target) > 0.8
    new = frame.assign(city="Braga", empty=5.0)
    assert np.isfinite(model.predict(new)).all()
    assert np.isfinite(GeneralizationScorer()(model, new, target))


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
def test_unscaled_validation_rows_are_refused(X):
    # What a plain Pipeline hands to its last step before scikit-learn 1.10.
    with pytest.raises(ValueError, match="make_standardized_pipeline"):
        quick(SYMBOLIC).fit(StandardScaler().fit_transform(X), y, X_val=X, y_val=y)


def test_groups_and_intervals_pass_through():
    groups = np.arange(len(y)) // 6
    model = quick("CorrectedEnsembleRegressor")
    pipeline = make_standardized_pipeline(model).fit(X, y, groups=groups)
    scaled = pipeline[0].transform(X)
    alone = clone(model).fit(scaled, y, groups=groups)
    assert_array_equal(pipeline.predict_interval(X, 0.8), alone.predict_interval(scaled, 0.8))
    assert not hasattr(make_standardized_pipeline(Ridge()), "predict_interval")


def test_search_over_regressors_and_k():
    grid = [
        {"regressor": [LinearRegression()]},
        {"regressor": [quick(SYMBOLIC)], "regressor__k_neighbors": [0, 10]},
    ]
    pipeline = make_standardized_pipeline(quick(SYMBOLIC))
    search = GridSearchCV(pipeline, grid, scoring=GeneralizationScorer(), error_score="raise")
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 3


def test_failed_fit_keeps_the_pipeline():
    pipeline = make_standardized_pipeline(quick(SYMBOLIC)).fit(X, y)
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
