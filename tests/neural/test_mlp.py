import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skgen import CorrectedMLPRegressor, generalization_report
from skgen.neural import _loop
from skgen.neural._dense import ACTIVATIONS, forward
from skgen.neural._tensorflow import keras

from .. import literal
from ..estimators import make_table

X, y = make_table(100)
y = 50 + 7 * y
X_val, y_val = make_table(40, seed=1)
y_val = 50 + 7 * y_val
VAL = {"X_val": X_val, "y_val": y_val}


def network(**params):
    defaults = {"hidden_layer_sizes": (16,), "epochs": 10, "learning_rate": 0.01, "random_state": 0}
    return CorrectedMLPRegressor(**defaults | params)


@pytest.mark.parametrize("loss", literal.POWER)
@pytest.mark.parametrize(("k", "max_ratio"), [(0, 4.0), (5, 1.5), (20, np.inf)])
def test_loss_in_the_loop_is_the_literal_one(loss, k, max_ratio):
    weight = np.random.default_rng(0).uniform(0.1, 3, len(y))
    model = network(learning_rate=0, epochs=2, loss=loss, k_neighbors=k, max_ratio=max_ratio)
    model.fit(X, y, sample_weight=weight)
    expected = literal.corrected_loss(X, y, model.predict(X), k, max_ratio, loss, weight)
    assert_allclose(model.history_["loss"], expected, rtol=1e-5)


def test_a_step_follows_the_literal_gradient_through_the_ratio():
    rows, labels = X[:25], y[:25]  # fewer than a batch, so the rest of it must count for nothing
    model = network(optimizer="sgd", epochs=1, k_neighbors=5, max_ratio=np.inf)
    start = clone(model).set_params(learning_rate=0).fit(rows, labels).predict(rows)
    up, down = (literal.corrected_loss(rows, labels, start + h, 5, np.inf) for h in (1e-5, -1e-5))
    output_bias = model.fit(rows, labels).network_["weights"][-1]
    assert_allclose(output_bias, -0.01 * (up - down) / 2e-5, rtol=1e-4)


def test_without_correction_it_is_keras_own_fit():
    model = network(k_neighbors=0, batch_size=128, l1=0.01, l2=0.02)
    stock = clone(model).set_params(learning_rate=0).fit(X, y).model_
    stock.layers[0].kernel.regularizer = keras.regularizers.L1L2(0.01, 0.02)
    stock.layers[1].kernel.regularizer = keras.regularizers.L1L2(0.01, 0.02)
    first = stock.get_weights()[0]
    stock.compile(keras.optimizers.Adam(0.01), "mae")
    stock.fit((X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std(), 128, epochs=10, verbose=0)
    assert abs(stock.get_weights()[0] - first).max() > 0.05
    for ours, theirs in zip(model.fit(X, y).network_["weights"], stock.get_weights(), strict=True):
        assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_are_keras_own(name):
    z = np.linspace(-30, 30, 241)
    weights = [np.ones((1, 1)), np.zeros(1)] * 2
    expected = keras.activations.get(name)(keras.ops.convert_to_tensor(z, "float32"))
    assert_allclose(forward(weights, name, z[None]), expected, atol=1e-5)


def test_every_k_has_the_same_start_and_batches():
    # Repeated rows have a radius of 0 and so a ratio of 1, whatever k is.
    rows, labels = np.repeat(X[:10], 8, axis=0), np.repeat(y[:10], 8)
    first, second = (network(k_neighbors=k).fit(rows, labels).predict(X) for k in (0, 5))
    assert_array_equal(first, second)


def test_correction_converges_faster_under_sgd():
    rows, labels = make_table(700, seed=2)
    errors = [
        [
            network(optimizer="sgd", k_neighbors=k, random_state=seed)
            .fit(rows, labels)
            .score(rows, labels)
            for seed in range(5)
        ]
        for k in (0, 20)
    ]
    assert np.median(errors[1]) > np.median(errors[0]) + 0.02


def test_sizes_seeds_and_rates_share_one_compiled_loop(monkeypatch):
    network().fit(X, y)
    monkeypatch.setattr(_loop.CompiledLoop, "_compile", None)
    model = network(random_state=1, k_neighbors=3, loss="huber", learning_rate=0.02, epochs=7)
    assert len(model.fit(X[:77], y[:77]).history_["loss"]) == 7


def test_epochs_in_one_call_equal_epochs_in_many():
    together = network().fit(X, y, **VAL)
    batches = []
    spy = keras.callbacks.LambdaCallback(on_train_batch_end=lambda n, logs: batches.append(n))
    apart = network(callbacks=[spy]).fit(X, y, **VAL)
    assert batches == [0, 1, 2, 3] * 10
    assert_array_equal(apart.predict(X), together.predict(X))
    for name, values in together.history_.items():
        assert_allclose(apart.history_[name], values, rtol=1e-5)
    error = np.mean(abs(together.predict(X_val) - y_val))
    assert_allclose(together.history_["val_mae"][-1], error, rtol=1e-5)


def test_warm_start_goes_on_exactly():
    whole = network(epochs=20, dropout=0.2).fit(X, y)
    halves = network(warm_start=True, dropout=0.2).fit(X, y)
    network(dropout=0.2, random_state=3).fit(X, -y)
    halves = pickle.loads(pickle.dumps(halves)).fit(X, y)
    assert_array_equal(halves.predict(X), whole.predict(X))
    assert_array_equal(halves.history_["loss"], whole.history_["loss"])
    assert not np.allclose(whole.predict(X), network(epochs=20).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        halves.set_params(hidden_layer_sizes=(8,)).fit(X, y)


def test_bad_warm_start_keeps_the_earlier_best_epoch():
    model = network(early_stopping=True, warm_start=True, epochs=60).fit(X, y, **VAL)
    before, best = model.predict(X), model.best_epoch_
    model.set_params(epochs=3, learning_rate=1.0).fit(X, y, **VAL)
    assert_array_equal(model.predict(X), before)
    assert model.best_epoch_ == best


def test_early_stopping_keeps_the_best_epoch():
    model = network(early_stopping=True, epochs=1000, n_iter_no_change=5).fit(X, y, **VAL)
    errors = model.history_["val_mae"]
    assert model.best_epoch_ == errors.argmin() == len(errors) - 6
    assert_allclose(np.mean(abs(model.predict(X_val) - y_val)), errors.min(), rtol=1e-5)


def test_stopping_on_the_probability_score():
    model = network(early_stopping="probability", epochs=1000, n_iter_no_change=5).fit(X, y, **VAL)
    scores = model.history_["val_probability"]
    assert model.best_epoch_ == scores.argmax() == len(scores) - 6
    report = generalization_report(model, X, y, X_val, y_val)
    assert_allclose(scores.max(), report.probability, rtol=1e-5)


def test_held_out_rows_are_not_trained_on():
    model = network(early_stopping=True, validation_fraction=0.5, k_neighbors=60)
    with pytest.warns(UserWarning, match="50 training rows"):
        model.fit(X, y)
    assert len(model.history_["val_mae"]) == 10


def test_optimizer_as_name_class_or_instance():
    instance = keras.optimizers.SGD(0.01)
    fits = [
        network(optimizer=optimizer, learning_rate=None).fit(X, y).predict(X)
        for optimizer in ("sgd", keras.optimizers.SGD, instance)
    ]
    assert_array_equal(fits[0], fits[1])
    assert_array_equal(fits[0], fits[2])
    assert not instance.built
    momentum = clone(network(optimizer=keras.optimizers.SGD(momentum=0.9))).fit(X, y)
    assert not np.allclose(momentum.predict(X), fits[0])


def test_keras_callbacks_steer_the_fit():
    logs = []
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.01 if epoch < 3 else 0.0),
        keras.callbacks.EarlyStopping(patience=2),
        keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, values: logs.append(values)),
    ]
    model = network(callbacks=callbacks).fit(X, y, **VAL)
    assert_array_equal(model.predict(X), network(epochs=3).fit(X, y).predict(X))
    assert_allclose([line["val_loss"] for line in logs], model.history_["val_mae"])
    assert len(logs) == 5


@pytest.mark.parametrize(("loss", "rate"), [("squared_error", 10.0), ("absolute_error", 1e4)])
def test_divergence_is_an_error(loss, rate):
    with pytest.raises(ValueError, match="diverged"):
        network(optimizer="sgd", learning_rate=rate, loss=loss).fit(X, y)


def test_dense_rows_do_not_diverge_under_sgd():
    x = np.random.default_rng(0).uniform(size=(100_000, 1))
    assert network(optimizer="sgd", epochs=1).fit(x, 2 * x[:, 0]).score(x, 2 * x[:, 0]) > 0.99


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"hidden_layer_sizes": (8, 0)}, "hidden_layer_sizes"),
        ({"hidden_layer_sizes": (2.5,)}, "hidden_layer_sizes"),
        ({"optimizer": "steepest"}, "optimizer"),
        ({"early_stopping": "yes"}, "early_stopping"),
        ({"callbacks": [print]}, "Keras callbacks"),
        ({"model": lambda: keras.Sequential([keras.layers.Dense(4)])}, "one value a row"),
        ({"model": lambda: None}, "Keras model"),
        ({"model": keras.Sequential()}, "function that builds"),
        ({"model": print, "l2": 0.1}, "l2"),
    ],
)
def test_bad_parameters_are_named(params, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        network(**params).fit(X, y)
