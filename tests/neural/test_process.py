"""The network in a process that it shares with the user's own settings, streams and forks."""

import gc
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from signal import SIGINT, raise_signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgen import CorrectedMLPRegressor
from skgen.neural import _compilation, _loop
from skgen.neural._tensorflow import keras, tf

from ..estimators import make_table

X, y = make_table(200)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")


def network(**params):
    defaults = {"hidden_layer_sizes": (8,), "optimizer": "sgd", "epochs": 30, "random_state": 0}
    return CorrectedMLPRegressor(**defaults | params)


def small_model():
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(8), keras.layers.Dense(1)])


def compiled_model(compile_kwargs):
    model = small_model()
    model.compile(**compile_kwargs)
    return model


@pytest.fixture
def set_precision():
    def set_to(name):
        keras.config.set_floatx(name if name == "float64" else "float32")
        keras.config.set_dtype_policy(name)

    yield set_to
    set_to("float32")


@pytest.mark.parametrize("precision", ["mixed_float16", "float64"])
def test_built_in_network_ignores_the_global_precision(precision, set_precision, monkeypatch):
    model = network(dropout=0.1, l2=1e-4)
    expected = model.fit(X, y).predict(X)
    assert model.score(X, y) > 0.5
    monkeypatch.setattr(_loop, "_idle", [])
    set_precision(precision)
    assert_array_equal(model.fit(X, y).predict(X), expected)
    assert model.model_(X).dtype == "float32"


@pytest.mark.parametrize(
    ("precision", "builder"),
    [("mixed_float16", small_model), ("mixed_float16", compiled_model), ("float64", small_model)],
)
def test_own_model_trains_in_the_global_precision(precision, builder, set_precision):
    model, seen = network(model=builder), []
    expected = model.fit(X, y).score(X, y)
    assert expected > 0.6
    set_precision(precision)
    spy = keras.callbacks.LambdaCallback(on_train_end=lambda _: seen.append(spy.model.optimizer))
    assert_allclose(model.set_params(callbacks=[spy]).fit(X, y).score(X, y), expected, atol=0.02)
    assert model.model_.dtype_policy.name == precision
    assert isinstance(seen[0], keras.optimizers.LossScaleOptimizer) == (precision != "float64")
    set_precision("float32")
    assert model.fit(X, y).score(X, y) == expected


@pytest.mark.parametrize("model", [None, small_model])
def test_users_tensorflow_streams_go_on(model):
    def draws(between):
        tf.random.set_seed(1)
        in_graph, values = tf.function(lambda: tf.random.uniform(())), []
        for _ in range(3):
            between()
            values += [tf.random.uniform(()), tf.random.uniform((), seed=2), in_graph()]
        tf.random.set_seed(None)
        return np.array(values)

    expected = draws(lambda: None)
    assert len(set(expected)) == 9
    assert_array_equal(draws(lambda: network(model=model, epochs=1).fit(X, y).model_), expected)


def test_model_that_draws_from_tensorflow_is_seeded():
    def builder():
        model = small_model()
        model.set_weights([tf.random.normal(weight.shape) for weight in model.weights])
        return model

    first, again, other = (
        network(model=builder, epochs=1, random_state=seed).fit(X, y).predict(X)
        for seed in (0, 0, 1)
    )
    assert_array_equal(again, first)
    assert not np.allclose(other, first)


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_predicts_and_is_told_to_spawn():
    model = network().fit(X, y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.predict, [X]).get(60), model.predict(X))
        with pytest.raises(RuntimeError, match="spawn"):
            pool.apply_async(model.fit, [X, y]).get(60)


@linux_only
def test_compiled_code_is_given_back(monkeypatch):
    def code_blocks_after(n_features):
        network(epochs=1).fit(*make_table(40, n_features))
        gc.collect()
        blocks = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
        return sum("x" in block[1] for block in blocks)

    monkeypatch.setattr(_loop, "_idle", [])
    monkeypatch.setattr(_loop, "MAX_IDLE_LOOPS", 1)
    monkeypatch.setattr(_compilation, "MAX_PERMANENT", 0)
    counts = [code_blocks_after(n_features) for n_features in range(11, 16)]
    monkeypatch.setattr(_compilation, "MAX_PERMANENT", np.inf)
    kept = [code_blocks_after(n_features) for n_features in (16, 17)]
    assert max(counts) - counts[0] < (kept[1] - kept[0]) / 2


def test_loop_in_its_own_session_gives_the_same_fit(monkeypatch):
    fits = []
    for limit in np.inf, 0:
        monkeypatch.setattr(_loop, "_idle", [])
        monkeypatch.setattr(_compilation, "MAX_PERMANENT", limit)
        fits.append(network(loss="huber", dropout=0.2, epochs=100).fit(X, y).predict(X))
    assert_array_equal(*fits)


@pytest.mark.parametrize("error", [tf.errors.NotFoundError, tf.errors.InternalError])
def test_device_without_xla_trains_as_a_plain_graph(error, monkeypatch):
    def without_xla(function, jit_compile=False, **options):
        if jit_compile:
            refused.append(function)
            raise error(None, None, "could not find registered platform")
        return with_xla(function, **options)

    expected, with_xla, refused = network().fit(X, y).predict(X), tf.function, []
    monkeypatch.setattr(_loop, "_idle", [])
    monkeypatch.setattr(tf, "function", without_xla)
    assert_allclose(network().fit(X, y).predict(X), expected, atol=1e-3)
    assert refused


def fit_in_new_process(first_lines="", **environment):
    script = (
        f"{first_lines}\nfrom tests.estimators import make_table, quick\n"
        "print(quick('CorrectedMLPRegressor').fit(*make_table()).score(*make_table()))"
    )
    options = {"cwd": Path(__file__).parents[2], "capture_output": True, "text": True}
    return subprocess.run([sys.executable, "-c", script], env=os.environ | environment, **options)


def test_fit_with_stderr_closed():
    assert float(fit_in_new_process("import os; os.close(2)").stdout) > 0.8


def test_missing_backend_in_keras_json_is_named(tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"backend": "jax"}))
    result = fit_in_new_process(KERAS_HOME=str(tmp_path), KERAS_BACKEND="")
    message = result.stderr.splitlines()[-1]
    assert all(word in message for word in ("'jax'", "keras.json", "KERAS_BACKEND=tensorflow"))


@pytest.mark.parametrize("epochs", ["auto", 5])
def test_interrupt_in_tensorflow_ends_the_fit_at_the_next_call(epochs, monkeypatch):
    def interrupted(function, *example):
        def call(*tensors):
            calls.append(tensors)
            exec("send(SIGINT)", {"__name__": "tensorflow", "send": raise_signal, "SIGINT": SIGINT})
            return compiled(*tensors)

        compiled = _compilation.compile_function(function, *example)
        return call

    calls = []
    monkeypatch.setattr(_loop, "_idle", [])
    monkeypatch.setattr(_loop, "ROWS_A_CALL", 64)  # so that an epoch takes several
    monkeypatch.setattr(_loop, "compile_function", interrupted)
    with pytest.raises(KeyboardInterrupt):
        network(epochs=epochs).fit(X, y)
    assert len(calls) == 1
