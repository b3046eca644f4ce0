import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score

from skgen import CorrectedEnsembleRegressor, corrupt_labels

from ..estimators import make_table

X, y = make_table(400, 4, noise=0.05)
X_test, y_test = make_table(2000, 4, noise=0.05, seed=1)


def ensemble(**params):
    return CorrectedEnsembleRegressor(**{"random_state": 0} | params)


def error(model):
    return np.mean(abs(model.predict(X_test) - y_test))


def uneven_noise(n, seed):
    rows, labels = make_table(n, 4, noise=0, seed=seed)
    noise = np.where(rows[:, 2] > 0, 0.6, 0.05) * np.random.default_rng(seed + 9).normal(size=n)
    return rows, 100 + 10 * (labels + noise)


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error", "huber"])
def test_correction_finds_and_resists_wrong_labels(loss):
    noisy = corrupt_labels(y, "swap", 0)
    corrected, plain = (ensemble(loss=loss, k_neighbors=k).fit(X, noisy) for k in (20, 0))
    assert error(corrected) < 0.8 * error(plain)
    assert average_precision_score(noisy != y, -corrected.label_quality_) > 0.8
    assert corrected.wrong_label_share_ == pytest.approx(0.2, abs=0.05)


def test_correction_costs_little_on_clean_labels():
    assert error(ensemble().fit(X, y)) < 1.05 * error(ensemble(k_neighbors=0).fit(X, y))


def test_wild_label_under_squared_error():
    model = ensemble(loss="squared_error").fit(X, np.r_[1e6, y[1:]])
    assert error(model) < 0.12
    assert model.label_quality_[0] < 1e-6


def test_mostly_zero_target_of_several_features():
    target, truth = (np.maximum(rows[:, :3].sum(axis=1) - 2.2, 0) for rows in (X, X_test))
    errors = abs(ensemble().fit(X, target).predict(X_test) - truth)
    assert errors[truth > 0].mean() < 0.3 * truth[truth > 0].mean()


def test_out_of_fold_predictions_cannot_know_noise():
    noise = np.random.default_rng(5).normal(size=len(y))
    model = ensemble().fit(X, noise)
    assert np.corrcoef(model.oof_prediction_, noise)[0, 1] < 0.15
    kept = model.history_["oof_mae"][model.best_check_]
    assert_allclose(np.mean(abs(model.oof_prediction_ - noise)), kept)


def test_groups_stop_the_leak_between_related_rows():
    groups = np.repeat(np.arange(60), 6)
    rows, labels = X[groups], np.random.default_rng(5).normal(size=60)[groups]
    leaky, honest = (
        np.mean(abs(ensemble().fit(rows, labels, groups=names).oof_prediction_ - labels))
        for names in (None, [f"patient {number}" for number in groups])
    )
    assert leaky < 0.4
    assert honest > 0.6


@pytest.mark.parametrize(
    ("groups", "cause"),
    [([1, 2], "shape"), (np.zeros(400), "1 group"), ([None, *range(399)], "missing")],
)
def test_bad_groups_are_named(groups, cause):
    with pytest.raises(ValueError, match=cause):
        ensemble().fit(X, y, groups=groups)


def test_rows_of_weight_zero_are_judged_too():
    labels, weight = np.r_[y[0] + 4, y[1:]], np.r_[0, 0, np.ones(len(y) - 2)]
    model = ensemble().fit(X, labels, sample_weight=weight)
    assert_allclose(model.oof_prediction_[:2], model.predict(X[:2]))
    assert model.label_quality_[0] < 0.01 < 0.5 < model.label_quality_[1]
    without = ensemble().fit(X[2:], labels[2:])
    assert_allclose(model.label_quality_[2:], without.label_quality_)


@pytest.mark.parametrize("params", [{}, {"reference_size": 300}, {"reference_size": 0}])
def test_intervals_cover(params):
    model = ensemble(**params).fit(*uneven_noise(600, 0))
    rows, labels = uneven_noise(3000, 1)
    # The members' mean beats the single members that calibrate it, so they err on the wide side.
    for coverage, most in (0.5, 0.62), (0.9, 0.95):
        low, high = model.predict_interval(rows, coverage).T
        assert coverage - 0.02 < np.mean((low < labels) & (labels < high)) < most
    assert_allclose((low + high) / 2, model.predict(rows))
    if model.reference_size:
        width = high - low
        assert width[rows[:, 2] > 1].mean() > 1.5 * width[rows[:, 2] < -1].mean()
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(rows, 90)


def test_constant_target_has_a_point_interval():
    model = ensemble(effort=0.1).fit(X, np.full(len(X), 3.0))
    assert_array_equal(model.predict_interval(X_test[:5]), 3)
