import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score, r2_score

from skgen import corrupt_labels

from ..estimators import make_table
from .tables import claims, ensemble

X, y = make_table(400, 4, noise=0.05)
X_test, y_test = make_table(2000, 4, noise=0.05, seed=1)


def error(model):
    return np.mean(abs(model.predict(X_test) - y_test))


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error", "huber"])
def test_correction_finds_and_resists_wrong_labels(loss):
    noisy = corrupt_labels(y, "swap", 0)
    corrected, plain = (ensemble(loss=loss, k_neighbors=k).fit(X, noisy) for k in (20, 0))
    assert error(corrected) < 0.8 * error(plain)
    assert average_precision_score(noisy != y, -corrected.label_quality_) > 0.8
    assert corrected.wrong_label_share_ == pytest.approx(0.2, abs=0.05)


def test_gross_errors_lose_their_weight_on_a_noisy_table():
    rows, labels = make_table(1000, 4, noise=1)
    noisy = corrupt_labels(labels, "gross", 0)
    model = ensemble().fit(rows, noisy)
    assert np.mean((noisy != labels)[model.label_quality_ < 0.5]) > 0.9
    assert model.wrong_label_share_ == pytest.approx(0.1, abs=0.04)


def test_second_outcome_of_one_region_is_real():
    rows, labels = make_table(2000, 4, noise=0.1)
    other = (rows[:, 2] > 0) & (np.random.default_rng(1).random(2000) < 0.3)
    labels[other] = np.roll(labels[other], 1)
    assert np.mean(ensemble(effort=0.5).fit(rows, labels).label_quality_ < 0.5) < 0.02


def test_correction_costs_little_on_clean_labels():
    corrected, plain = (
        np.mean([error(ensemble(k_neighbors=k, random_state=s).fit(X, y)) for s in range(18)])
        for k in (20, 0)
    )
    assert corrected < 1.03 * plain


@pytest.mark.parametrize("typos", [[1e6], [30], [1e30], [999999] * 12, [-999] * 60])
def test_typos_lose_their_weight(typos):
    model = ensemble().fit(X, np.r_[typos, y[len(typos) :]])
    assert error(model) < 0.12
    assert model.label_quality_[: len(typos)].max() < (1e-6 if abs(typos[0]) > 30 else 1e-3)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "tweedie"])
def test_claims_keep_their_total(loss):
    rows, labels, expected = claims()
    model = ensemble(loss=loss).fit(rows, labels)
    predicted = model.predict(rows)
    assert predicted.sum() == pytest.approx(labels.sum(), rel=0.05)
    assert np.sum(model.label_quality_ < 0.5) <= 3
    assert r2_score(expected, predicted) > 0.85
    assert predicted.min() >= 0


@pytest.mark.parametrize("seed", range(3))
def test_long_tail_keeps_its_total(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(2000, 3))
    costs = np.exp(4 + 0.5 * rows[:, 0] + 1.5 * rng.normal(size=2000)) * (rng.random(2000) > 0.25)
    assert ensemble().fit(rows, costs).predict(rows).sum() == pytest.approx(costs.sum(), rel=0.05)


@pytest.mark.parametrize("share", [0.03, 0.06])
def test_many_large_claims_are_real(share):
    rng = np.random.default_rng(0)
    large = rng.random(2000) < share
    costs = np.where(large, rng.lognormal(9, 1, 2000), rng.lognormal(4, 0.4, 2000))
    rows = rng.normal(size=(2000, 3))
    assert ensemble().fit(rows, costs).predict(rows).sum() == pytest.approx(costs.sum(), rel=0.05)


@pytest.mark.parametrize(("share", "level"), [(0.05, 10), (0.15, 10), (0.08, 1000)])
def test_a_few_zeros_are_real(share, level):
    labels = (level + y) * (np.random.default_rng(0).random(len(y)) > share)
    model = ensemble().fit(X, labels)
    assert model.predict(X).sum() == pytest.approx(labels.sum(), rel=0.02)
    assert np.mean(model.label_quality_ < 0.5) < 0.01


@pytest.mark.parametrize("n", [12, 20, 30])
def test_typo_in_a_small_table(n):
    t = np.arange(n)[:, None]
    labels = 10 + 2 * t[:, 0] + 0.3 * np.random.default_rng(n).normal(size=n)
    model = ensemble().fit(t, labels * np.where(t[:, 0] == 5, 10, 1))
    assert np.flatnonzero(model.label_quality_ < 0.5).tolist() == [5]
    assert_allclose(model.predict(t), labels, atol=2)


@pytest.mark.parametrize("labels", [[0, 0, 0, 5], [0] * 11 + [5], [3, 5, 7]])
def test_tiny_table_keeps_its_total(labels):
    t = np.arange(len(labels))[:, None]
    assert ensemble().fit(t, labels).predict(t).sum() == pytest.approx(sum(labels))


def test_wild_cell_of_a_new_row_counts_as_a_gap():
    predicted = (
        ensemble().fit(X, y).predict([[value, 0, 0, 0] for value in (-9999, 999999, np.nan)])
    )
    assert_allclose(predicted[:2], predicted[2])


def test_default_is_the_mean_and_absolute_error_the_median():
    rng = np.random.default_rng(0)
    rows = rng.uniform(size=(3000, 2))
    labels = 3 * rows[:, 0] + rng.exponential(size=3000)
    for params, shift in ({}, 1), ({"loss": "absolute_error"}, np.log(2)):
        predicted = ensemble(**params).fit(rows, labels).predict(rows)
        assert np.mean(predicted - 3 * rows[:, 0]) == pytest.approx(shift, abs=0.06)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_positive_losses_predict_a_positive_mean(loss):
    mean = np.exp(-X[:, 0])
    model = ensemble(loss=loss).fit(X, mean * np.random.default_rng(0).gamma(10, 0.1, len(X)))
    assert np.median(abs(model.predict(X) / mean - 1)) < 0.08
    assert model.predict(np.r_[30 * X_test, 1e9 * X_test]).min() > 0


@pytest.mark.parametrize(
    ("loss", "labels", "cause"),
    [
        ("poisson", y, "never negative"),
        ("tweedie", 0 * y, "not all 0"),
        ("gamma", y > 0, "above 0"),
    ],
)
def test_labels_outside_the_loss_are_named(loss, labels, cause):
    with pytest.raises(ValueError, match=cause):
        ensemble(loss=loss).fit(X, labels)


@pytest.mark.parametrize(("n_rare", "slack"), [(3, 0.2), (9, 0.05)])
@pytest.mark.parametrize("mark", [(0, 1), ("plain", "gold")])
def test_rare_group_is_real(n_rare, slack, mark):
    rng = np.random.default_rng(0)
    rare = np.arange(1000) < n_rare
    table = pd.DataFrame({"x": rng.normal(size=1000), "mark": np.array(mark)[rare.astype(int)]})
    labels = 10 + 100 * rare + 0.3 * table["x"] + 0.3 * rng.normal(size=1000)
    model = ensemble().fit(table, labels)
    assert_allclose(model.predict(table[rare]), 110, rtol=slack)
    assert model.label_quality_.min() > 0.5


@pytest.mark.parametrize("seed", range(3))
def test_small_groups_keep_their_own_levels(seed):
    table = pd.DataFrame({"group": np.repeat(["a", "b", "c"], 3)})
    model = ensemble(random_state=seed).fit(table, [1, 2, 3, 10, 20, 30, 0.1, 0.2, 0.3])
    assert model.predict(table)[4] == pytest.approx(20, abs=3)
    assert model.label_quality_.min() > 0.5


@pytest.mark.parametrize(("offset", "slope"), [(0, 2), (100, 2), (2000, -2)])
def test_trend_goes_on_beyond_the_rows(offset, slope):
    t = np.arange(400.0)[:, None]
    labels = offset + slope * t[:, 0] + 10 * np.random.default_rng(0).normal(size=400)
    assert ensemble().fit(t, labels).predict([[599]]) == pytest.approx(offset + slope * 599, abs=60)


def test_curve_that_has_flattened_stays_flat():
    t = np.linspace(0, 10, 400)[:, None]
    labels = np.tanh(t[:, 0]) + 0.02 * np.random.default_rng(0).normal(size=400)
    assert ensemble().fit(t, labels).predict([[20]]) == pytest.approx(1, abs=0.05)


def test_share_of_wrong_labels_agrees_with_their_qualities():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1000)})
    labels = np.where(days["day"].dt.day_of_week < 5, 100, 30) + np.random.default_rng(0).normal(
        0, 3, 1000
    )
    model = ensemble().fit(days, labels)
    assert model.wrong_label_share_ == pytest.approx(np.mean(1 - model.label_quality_))
    assert model.wrong_label_share_ < 0.01


def test_mostly_zero_target_of_several_features():
    target, truth = (np.maximum(rows[:, :3].sum(axis=1) - 2.2, 0) for rows in (X, X_test))
    for loss in "squared_error", "absolute_error":
        errors = abs(ensemble(loss=loss).fit(X, target).predict(X_test) - truth)
        assert errors[truth > 0].mean() < 0.3 * truth[truth > 0].mean()


def test_out_of_fold_predictions_cannot_know_noise():
    rng = np.random.default_rng(5)
    noise = rng.normal(size=len(y))
    table = pd.DataFrame(X).assign(name=[f"n{i}" for i in rng.integers(150, size=len(y))])
    model = ensemble().fit(table.rename(columns=str), noise)
    assert np.corrcoef(model.oof_prediction_, noise)[0, 1] < 0.15
    kept = model.history_["oof_mae"][model.best_check_]
    assert_allclose(np.mean(abs(model.oof_prediction_ - noise)), kept)


def test_work_stops_when_the_table_has_no_more_to_give():
    noise = np.random.default_rng(5).normal(size=len(y))
    checks = [len(ensemble().fit(X, labels).history_["loss"]) for labels in (noise, y)]
    assert checks[0] < 0.6 * checks[1]


def test_groups_stop_the_leak_between_related_rows():
    rng = np.random.default_rng(5)
    groups = np.repeat(np.arange(60), 6)
    rows, labels = X[groups], rng.normal(size=60)[groups] + 0.01 * rng.normal(size=360)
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
    labels, weight = np.r_[y[0] + 6, y[1:]], np.r_[0, 0, np.ones(len(y) - 2)]
    model = ensemble().fit(X, labels, sample_weight=weight)
    assert_allclose(model.oof_prediction_[:2], model.predict(X[:2]))
    assert model.label_quality_[0] < 0.01 < 0.5 < model.label_quality_[1]
    without = ensemble().fit(X[2:], labels[2:])
    assert_allclose(model.label_quality_[2:], without.label_quality_)


def test_threads_do_not_change_the_result():
    one, two = (ensemble(n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict_interval(X_test), two.predict_interval(X_test))
    assert_array_equal(one.label_quality_, two.label_quality_)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_fits_without_tensorflow_in_a_forked_child_and_compiles_for_no_shape():
    script = """
import multiprocessing, sys
import numpy as np, pandas as pd
from skgen import CorrectedEnsembleRegressor
from skgen.ensemble import _linear_kernels, _network_kernels, _tree_kernels

def fit(d):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20 * d, d))).rename(columns=str)
    if d > 2:
        X["kind"] = list("abcd") * (5 * d)
    CorrectedEnsembleRegressor(effort=0.1, n_jobs=2).fit(X, X["0"] ** d)

for d in 1, 2, 5:
    fit(d)
for kernel in _linear_kernels.descend, _network_kernels.train, _tree_kernels.boost:
    assert len(kernel.signatures) == 1, kernel.signatures
child = multiprocessing.get_context("fork").Process(target=fit, args=(3,), daemon=True)
child.start()
child.join(120)
assert child.exitcode == 0 and "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
