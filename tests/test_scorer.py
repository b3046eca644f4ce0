import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from skgen import (
    GeneralizationScorer,
    Standardizer,
    generalization_report,
    make_standardized_pipeline,
)

from . import literal
from .estimators import NAMES, make_table, quick

X, y = make_table(90)
X, y = 100 + 5 * X, 40 + 3 * y
TRAIN, TEST = (X[:60], y[:60]), (X[60:], y[60:])
SIGNS = {
    "neg_weighted_error": ("weighted_error", -1),
    "generalization": ("generalization", 1),
    "probability": ("probability", 1),
    "neg_adjusted_error": ("adjusted_error", -1),
    "neg_gap": ("gap", -1),
}


def literal_scores(model, embed=np.asarray, **options):
    train, test = ((embed(X), y, model.predict(X)) for X, y in (TRAIN, TEST))
    return literal.scores(train, test, **options)


def assert_scorer_is_literal(model, loss="absolute_error", **options):
    expected = literal_scores(model, loss=loss, **options)
    scores = GeneralizationScorer("all", loss)(model, *TEST, options.get("test_weight"))
    assert scores == pytest.approx(
        {name: sign * expected[field] for name, (field, sign) in SIGNS.items()}, rel=1e-9
    )


@pytest.mark.parametrize("loss", literal.POWER)
@pytest.mark.parametrize("weighted", [False, True])
def test_report_and_scorer_equal_the_literal_formulas(loss, weighted):
    weight = np.random.default_rng(0).integers(0, 4, len(y))
    weights = {"train_weight": weight[:60], "test_weight": weight[60:]} if weighted else {}
    model = Ridge().fit(*TRAIN)
    report = generalization_report(model, *TRAIN, *TEST, loss=loss, **weights)
    for name, value in literal_scores(model, loss=loss, **weights).items():
        assert_allclose(getattr(report, name), value, rtol=1e-9)
    pipeline = make_standardized_pipeline(Ridge()).fit(
        *TRAIN, sample_weight=weights.get("train_weight")
    )
    assert_scorer_is_literal(pipeline, loss, **weights)


def test_blocks_join_up():
    X, y = make_table(1300)
    model = Ridge().fit(X[:1200], y[:1200])
    train, test = ((X[s], y[s], model.predict(X[s])) for s in (np.s_[:1200], np.s_[1200:]))
    report = generalization_report(model, *train[:2], *test[:2])
    assert_allclose(
        report.row_probabilities, literal.scores(train, test)["row_probabilities"], 1e-9
    )


def test_kernel_is_never_held_whole():
    X, y = make_table(8000)
    model = make_standardized_pipeline(Ridge()).fit(X[:4000], y[:4000])
    tracemalloc.start()
    GeneralizationScorer()(model, X[4000:], y[4000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 4000 * 8 / 20


@pytest.mark.parametrize("name", NAMES)
def test_corrected_estimators_alone_and_in_the_pipeline(name):
    assert_scorer_is_literal(quick(name).fit(*TRAIN))
    assert_scorer_is_literal(make_standardized_pipeline(quick(name)).fit(*TRAIN))


def log_target(regressor):
    return TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: GridSearchCV(model, {"regressor__alpha": [1, 10]}, cv=2),
        lambda model: FrozenEstimator(model.fit(*TRAIN)),
        lambda model: Pipeline([("off", "passthrough"), ("inner", model)]),
        lambda model: make_standardized_pipeline(log_target(model[-1])),
        lambda model: make_pipeline(model[:1], PolynomialFeatures(), model[-1]),
        lambda model: model.set_output(transform="pandas"),
        log_target,
    ],
)
@pytest.mark.filterwarnings("error")
def test_sample_is_found_through_wrappers(wrap):
    assert_scorer_is_literal(wrap(make_standardized_pipeline(Ridge())).fit(*TRAIN))


def test_distances_are_in_the_space_of_the_keeper():
    model = make_pipeline(PCA(2), Standardizer(), Ridge()).fit(*TRAIN)
    assert_scorer_is_literal(model, embed=model[0].transform)


def test_missing_sample_names_the_pipeline():
    emptied = make_standardized_pipeline(Ridge()).set_params(standardize__reference_size=0)
    for model in Ridge(), emptied:
        with pytest.raises(ValueError, match="make_standardized_pipeline"):
            GeneralizationScorer()(model.fit(*TRAIN), *TEST)


def test_sampled_reference_estimates_the_scores():
    X, y = make_table(3000)
    model = make_standardized_pipeline(Ridge()).set_params(standardize__reference_size=500)
    model.fit(X[:2500], y[:2500])
    exact = generalization_report(model, X[:2500], y[:2500], X[2500:], y[2500:])
    assert len(model[0].reference_["y"]) == 500
    assert -GeneralizationScorer()(model, X[2500:], y[2500:]) == pytest.approx(
        exact.weighted_error, rel=0.01
    )


@pytest.mark.parametrize("arguments", [{"metric": "G"}, {"loss": "mae"}])
def test_arguments_are_checked_at_once(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        GeneralizationScorer(**arguments)


def test_train_scores_nested_search_and_one_row():
    pipeline, scorer = make_standardized_pipeline(Ridge()), GeneralizationScorer()
    frame = pd.DataFrame(X, columns=list("abc"))
    result = cross_validate(
        pipeline, frame, y, scoring=GeneralizationScorer("all"), return_train_score=True
    )
    assert np.isfinite(
        [result[f"{part}_{name}"] for name in SIGNS for part in ("train", "test")]
    ).all()
    assert_allclose(result["train_neg_gap"], 0, atol=1e-12)
    pipeline.set_params(standardize__save_reference=True)
    search = GridSearchCV(pipeline, {"regressor__alpha": [1, 1e4]}, scoring=scorer, cv=2)
    assert np.isfinite(cross_val_score(search, frame, y, scoring=scorer, cv=2)).all()
    restored = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert restored.best_params_ == {"regressor__alpha": 1}
    assert np.isfinite(restored.score(X[:1], y[:1]))


class MostlyExact(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X[:, 0] + 1e6 * (X[:, 1] > np.quantile(X[:, 1], 0.95))


def test_default_score_sees_rare_huge_errors():
    X, _ = make_table(400)
    y = (X[:, 0] - X[:200, 0].mean()) / X[:200, 0].std()
    wild, constant = (
        GeneralizationScorer()(
            make_standardized_pipeline(m).fit(X[:200], y[:200]), X[200:], y[200:]
        )
        for m in (MostlyExact(), DummyRegressor())
    )
    assert wild < 1000 * constant < 0


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("as_dict", [False, True])
def test_search_passes_weights_to_the_fit_and_the_score(routing, as_dict):
    weight = np.random.default_rng(0).uniform(0, 2, len(y))
    with config_context(enable_metadata_routing=routing):
        ridge, scorer = Ridge(), GeneralizationScorer()
        if routing:
            ridge.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
        search = GridSearchCV(
            make_standardized_pipeline(ridge),
            {"regressor__alpha": [1.0]},
            scoring={"score": scorer} if as_dict else scorer,
            cv=[(np.arange(60), np.arange(60, 90))],
            refit=False,
        ).fit(X, y, sample_weight=weight)
    mean, scale = literal.moments(X[:60], weight[:60])
    model = make_pipeline(
        FrozenEstimator(Standardizer().fit(X[:60], sample_weight=weight[:60])), Ridge()
    ).fit(*TRAIN, ridge__sample_weight=weight[:60])
    assert_allclose(model[0].transform(X), (X - mean) / scale)
    expected = literal_scores(model, train_weight=weight[:60], test_weight=weight[60:])
    assert_allclose(search.cv_results_["mean_test_score"], -expected["weighted_error"], rtol=1e-9)


def test_routed_weights_are_never_ignored():
    with config_context(enable_metadata_routing=True):
        pipeline = make_standardized_pipeline(Ridge().set_fit_request(sample_weight=True))
        with pytest.raises(UnsetMetadataPassedError, match="GeneralizationScorer"):
            cross_validate(
                pipeline, X, y, scoring=GeneralizationScorer(), params={"sample_weight": y}
            )


@given(st.integers(0, 2**16), st.sampled_from(list(literal.POWER)), st.floats(-6, 6))
def test_scores_ignore_units_and_row_order(seed, loss, exponent):
    X, y = make_table(50, seed=seed)
    unit, order = 10**exponent, np.random.default_rng(seed).permutation(30)
    model = make_standardized_pipeline(LinearRegression())
    first = generalization_report(model.fit(X[:30], y[:30]), X[:30], y[:30], X[30:], y[30:], loss)
    X, y = (X - 2) * [unit, 1, 1 / unit], (y + 9) * unit
    model.fit(X[order], y[order])
    second = generalization_report(model, X[order], y[order], X[:29:-1], y[:29:-1], loss)
    assert_allclose(second.row_probabilities[::-1], first.row_probabilities, rtol=1e-9)
    assert_allclose(second.weighted_error, first.weighted_error * unit ** literal.POWER[loss], 1e-9)


@given(st.floats(-1e12, 1e12), st.floats(-1e12, 1e12), st.sampled_from(list(literal.POWER)))
def test_probability_is_in_the_unit_interval(feature, label, loss):
    report = generalization_report(Ridge().fit(*TRAIN), *TRAIN, [[feature] * 3], [label], loss)
    assert 0 < report.row_probabilities[0] <= 1
