"""The default, ``epochs="auto"``: trial runs choose the length, and the weights are averaged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgen import CorrectedMLPRegressor
from skgen._core.validation import Rows
from skgen.neural import _loop, _training
from skgen.neural._averaging import RECENCY, RunningAverage
from skgen.neural._duration import _deal_folds
from skgen.neural._tensorflow import keras

from ..estimators import make_table

pytestmark = pytest.mark.filterwarnings("ignore:k_neighbors=")
X, y = make_table(300, 8, noise=1.0)
X_new, truth = make_table(1000, 8, noise=0.0, seed=1)


def network(**params):
    return CorrectedMLPRegressor(**{"random_state": 0} | params)


def error(model):
    return np.mean(abs(model.predict(X_new) - truth))


def own_model():
    hidden = [keras.layers.Dense(64, "relu"), keras.layers.BatchNormalization(momentum=0.9)]
    return keras.Sequential([keras.Input((8,)), *hidden, keras.layers.Dense(1)])


@pytest.mark.parametrize("copies", [1, 2])
def test_noisy_table_is_not_overfitted(copies):
    rows, labels = np.tile(X, (copies, 1)), np.tile(y, copies)
    assert error(network().fit(rows, labels)) < 0.65 * error(network(epochs=200).fit(rows, labels))


def test_clean_table_gets_every_epoch_and_shrinks_its_useless_features():
    rows, labels = make_table(300, 8, noise=0.0)
    model = network().fit(rows, labels)
    assert len(model.history_["loss"]) == 200
    assert error(model) < 0.75 * error(network(epochs=200).fit(rows, labels))
    norms = np.linalg.norm(model.network_["weights"][0], axis=1)
    assert norms[2:7].max() < 0.5 * norms[[0, 1, 7]].min()


def test_trials_leave_no_mark_on_the_fit(monkeypatch):
    model = network().fit(X, y)
    expected, n_epochs = model.predict(X), len(model.history_["loss"])
    monkeypatch.setattr(_training, "choose_epochs", lambda *_: n_epochs)
    assert_array_equal(model.fit(X, y).predict(X), expected)


def test_rare_feature_moves_slowly_but_is_learned(monkeypatch):
    rows = np.column_stack([X[:, :7], np.arange(300) < 12])
    labels = rows[:, 0] + 3 * rows[:, 7]
    assert np.mean(abs(network().fit(rows, labels).predict(rows) - labels)[:12]) < 0.1
    monkeypatch.setattr(_training, "choose_epochs", lambda *_: 1)
    before, after = (
        network(batch_size=512, learning_rate=rate).fit(rows, labels).network_["weights"][0]
        for rate in (0, 0.01)
    )
    # Adam's first step has the size of its rate, and 12 rows of 300 give a pace of 0.2.
    assert_allclose(np.median(abs(after - before), axis=1), [0.01] * 7 + [0.002], rtol=0.01)


def test_validation_rows_do_not_steer():
    model = network().fit(X, y, X_val=X_new, y_val=-truth)
    assert_array_equal(model.predict(X), network().fit(X, y).predict(X))
    recorded = model.history_["val_mae"][-1]
    assert_allclose(recorded, np.mean(abs(model.predict(X_new) + truth)), rtol=1e-5)


def test_early_stopping_replaces_the_trials():
    model = network(early_stopping=True).fit(X, y, X_val=X_new, y_val=truth)
    assert len(model.history_["loss"]) == model.best_epoch_ + 21
    assert_allclose(error(model), model.history_["val_mae"].min(), rtol=1e-5)


@pytest.mark.parametrize("model", [None, own_model])
def test_callbacks_see_the_average_and_do_not_change_the_fit(model):
    seen = []
    spy = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(spy.model.get_weights())
    )
    params = {"model": model, "learning_rate": 0.01}
    watched = network(callbacks=[spy], **params).fit(X[:100], y[:100], None, X_new, truth)
    assert len(seen) == len(watched.history_["loss"]) > 1
    assert_array_equal(seen[-1][0], watched.network_["weights"][0])
    assert_array_equal(watched.predict(X), network(**params).fit(X[:100], y[:100]).predict(X))
    assert_allclose(watched.history_["val_mae"][-1], error(watched), rtol=1e-5)


def test_weights_that_a_callback_sets_are_trained_on():
    def shift_output(epoch, logs):
        if epoch == 0:
            callback.model.weights[-1].assign([50.0])

    callback = keras.callbacks.LambdaCallback(on_epoch_end=shift_output)
    first, second = network(callbacks=[callback]).fit(X, y).history_["loss"][:2]
    assert second > 20 * first


def test_ten_rows():
    x, scores = np.linspace(0, 1, 10)[:, None], []
    for seed in range(3):
        labels = 2 * x[:, 0] + 0.1 * np.random.default_rng(seed).normal(size=10)
        scores.append(network(random_state=seed).fit(x, labels).score(x, 2 * x[:, 0]))
    assert min(scores) > 0.95


@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_fewer_rows_than_folds(n_rows):
    x = np.arange(n_rows, dtype=float)[:, None]
    assert (abs(network().fit(x, 5 + x[:, 0]).predict(x) - 5 - x[:, 0]) <= n_rows / 2).all()


def test_mostly_zero_target():
    x = np.random.default_rng(0).uniform(size=(600, 1))
    target = 10 * np.maximum(x[:, 0] - 0.95, 0)
    errors = abs(network().fit(x, target).predict(x) - target)
    assert errors[target > 0].mean() < 0.1 * target[target > 0].mean()


def test_copies_share_a_fold_unless_a_few_rows_are_all_there_is():
    def folds_a_row(copies, n):
        rows = Rows(np.tile(X[:n], (copies, 1)), np.tile(y[:n], copies), np.ones(copies * n))
        folds = _deal_folds(rows, np.random.default_rng(0)).reshape(copies, -1)
        assert_array_equal(np.bincount(folds.ravel()), [n // 5 * copies] * 5)
        return np.mean([len(set(column)) for column in folds.T])

    assert folds_a_row(3, 300) == folds_a_row(20, 300) == 1
    assert folds_a_row(20, 10) > 4


def test_average_is_the_weighted_mean_however_epochs_arrive():
    values, average = np.random.default_rng(0).normal(size=(30, 2)), RunningAverage()
    for part in np.split(values, [1, 7]):
        means, counts = average.add([part, np.arange(len(part))])
    weight = [np.prod(np.arange(t, t + RECENCY - 1.0)) for t in range(1, 31)]
    assert_allclose(means[-1], np.average(values, axis=0, weights=weight))
    assert_array_equal(counts, np.arange(23))


def test_similar_widths_share_a_loop_and_train_as_without_padding(monkeypatch):
    monkeypatch.setattr(_loop, "_idle", [])
    fits = [network(hidden_layer_sizes=8, l1=1e-4).fit(X[:, :d], y) for d in (3, 5, 8)]
    assert len(_loop._idle) == 1
    unpadded = network(hidden_layer_sizes=8, l1=1e-4, warm_start=True).fit(X[:, :5], y)
    assert len(_loop._idle) == 2
    assert fits[1].model_.get_weights()[0].shape == (5, 8)
    assert_allclose(fits[1].predict(X_new[:, :5]), unpadded.predict(X_new[:, :5]), atol=1e-4)
