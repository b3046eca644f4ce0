import pickle

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from skgen import CorrectedMLPRegressor
from skgen.neural import _loop
from skgen.neural._keras_models import architecture
from skgen.neural._tensorflow import keras, tf

from ..estimators import make_table

X, y = make_table(200)
FACTOR = [1.0]


def with_state(meta):
    layers = keras.layers
    inputs = keras.Input((meta["n_features_in_"],))
    hidden = layers.Dropout(0.1)(layers.BatchNormalization()(layers.Dense(16, "relu")(inputs)))
    return keras.Model(inputs, layers.Dense(1)(layers.Concatenate()([inputs, hidden])))


def beyond_xla():
    def through_numpy(x):
        return tf.ensure_shape(tf.numpy_function(np.tanh, [x], tf.float32), x.shape)

    model = keras.Sequential(
        [keras.layers.Lambda(through_numpy, output_shape=(3,)), keras.layers.Dense(1)]
    )
    model.compile(keras.optimizers.Adam(0.05))
    return model


def with_python_code():
    def scaled(x):
        return FACTOR[0] * x

    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, activation=scaled)])


def network(builder, **params):
    defaults = {"epochs": 30, "learning_rate": 0.01, "random_state": 0}
    return CorrectedMLPRegressor(model=builder, **defaults | params)


def test_model_with_state_stops_early_and_pickles():
    model = network(with_state, early_stopping=True).fit(X[:150], y[:150], None, X[150:], y[150:])
    assert model.score(X, y) > 0.8
    error = np.mean(abs(model.predict(X[150:]) - y[150:]))
    assert_allclose(error, model.history_["val_mae"].min(), rtol=1e-5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_fits_of_one_architecture_share_a_loop_but_no_weights(monkeypatch):
    first = network(with_state).fit(X, y)
    expected = first.predict(X)
    monkeypatch.setattr(_loop.CompiledLoop, "_compile", None)
    assert not np.allclose(network(with_state, random_state=1).fit(X, y).predict(X), expected)
    assert_array_equal(first.predict(X), expected)
    assert_array_equal(network(with_state).fit(X, y).predict(X), expected)


def test_python_code_in_a_model_is_never_stale(monkeypatch):
    losses = []
    for factor in 1.0, 30.0:
        monkeypatch.setitem(globals(), "FACTOR", [factor])
        model = network(with_python_code, epochs=1, learning_rate=0).fit(X, y)
        losses.append(model.history_["loss"][0])
    assert losses[1] > 5 * losses[0]


def test_model_that_xla_cannot_compile_trains_with_its_own_optimizer():
    assert network(beyond_xla, epochs=10, learning_rate=0).fit(X, y).score(X, y) > 0.5


def test_layer_named_like_its_activation_trains_as_itself():
    def loss_is_its_own(name):
        def builder():
            hidden = [keras.layers.Dense(8), keras.layers.Activation(name, name=name)]
            return keras.Sequential([keras.Input((3,)), *hidden, keras.layers.Dense(1)])

        model = network(builder, epochs=1, learning_rate=0, k_neighbors=0).fit(X, y)
        assert_allclose(model.history_["loss"], np.mean(abs(model.predict(X) - y)), rtol=1e-5)

    loss_is_its_own("relu")
    loss_is_its_own("tanh")


def test_adapted_layers_are_part_of_the_architecture():
    def adapted_to(rows):
        layer = keras.layers.Normalization()
        layer.adapt(rows)
        return architecture(keras.Sequential([keras.Input((3,)), layer, keras.layers.Dense(1)]))

    assert adapted_to(X) == adapted_to(X) != adapted_to(X + 1)
