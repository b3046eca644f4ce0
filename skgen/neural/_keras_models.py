"""Keras models and optimizers, built through scikeras."""

import hashlib
import json
import random
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ._dense import in_blocks
from ._forks import check_not_forked
from ._records import Layers
from ._tensorflow import eager_context, keras

# isort: split
from scikeras.wrappers import KerasRegressor

PREDICTION_ROWS = 4096

_seeding_lock = threading.RLock()


def dense_model(meta: dict[str, Any], layers: Layers) -> Any:
    """Build the built-in network, in float32 whatever Keras' global policy is."""
    penalty = keras.regularizers.L1L2(layers.l1, layers.l2) if layers.l1 or layers.l2 else None
    dense = partial(keras.layers.Dense, kernel_regularizer=penalty, dtype="float32")
    stack = [keras.Input((meta["n_features_in_"],), dtype="float32")]
    for size in layers.hidden_layer_sizes:
        stack.append(dense(size, layers.activation))
        if layers.dropout:
            stack.append(keras.layers.Dropout(layers.dropout, dtype="float32"))
    model = keras.Sequential([*stack, dense(1)])
    model.dtype_policy = "float32"
    return model


def build_model(
    network: Layers | Callable[..., Any], n_features: int, seed: int, optimizer: Any = "sgd"
) -> Any:
    """Build a network under a seed, and check that it has one output."""
    check_not_forked()
    builder = partial(dense_model, layers=network) if isinstance(network, Layers) else network
    X, y = np.zeros((2, n_features), np.float32), np.array([-0.5, 0.5], np.float32)
    with _seeded(seed):
        model = KerasRegressor(builder, optimizer=optimizer, loss="mae").initialize(X, y).model_
    if not isinstance(model, keras.Model):
        raise TypeError(f"model must return a Keras model, but it returned {model!r}.")
    with _seeded(seed ^ 1):  # a model without an Input is built by this call
        shapes = keras.tree.map_structure(lambda output: tuple(output.shape), model(X))
    if shapes not in ((2,), (2, 1)):
        raise ValueError(f"model must give one value a row, but 2 rows gave the shape {shapes}.")
    return model


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the global streams of Python, NumPy and TensorFlow, and then let them go on.

    scikeras' own seeding ends in ``tf.random.set_seed``, which rewinds all of the user's streams.
    """
    eager, stream = eager_context(), random.Random(seed)
    with _seeding_lock:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        eager_state = eager._seed, getattr(eager, "_rng", None)
        try:
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            eager._seed, eager._rng = seed, stream
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
            eager._seed, eager._rng = eager_state
            if stream.getstate() != random.Random(seed).getstate():
                eager.clear_kernel_cache()  # or the next build would go on from these draws


def architecture(model: Any) -> tuple[str, bytes] | None:
    """Describe a model so that equal descriptions mean equal arithmetic.

    A model with any Python code of the user's in it has no such description.
    """
    try:
        config = keras.saving.serialize_keras_object(model)
        text = json.dumps(config | {"compile_config": None})
    except (NotImplementedError, TypeError):  # a layer of the user's that cannot be saved
        return None
    if re.search(r'"module": (null|"(?!keras[."]))|"class_name": "(Lambda|function)"', text):
        return None
    # Keras counts its default names through the process, so they are numbered anew. Their stems
    # stay, since a setting may be spelled like a name.
    names = dict.fromkeys(re.findall(r'"name": "(\w+)"', text))
    renamed = {name: re.sub(r"(_\d+)?$", f"#{i}", name, count=1) for i, name in enumerate(names)}
    text = re.sub(r'"(\w+)"(?!:)', lambda word: f'"{renamed.get(word[1], word[1])}"', text)
    # Some layers, such as Normalization, turn untrained weights into constants of the graph.
    untrained = b"".join(weight.numpy().tobytes() for weight in model.non_trainable_weights)
    return re.sub(r'"shared_object_id": \d+', "", text), hashlib.sha256(untrained).digest()


def make_optimizer(optimizer: Any, learning_rate: float | None) -> Any:
    """Make a new optimizer from a name, a class or an instance, which is left as it is."""
    made = optimizer() if isinstance(optimizer, type) else optimizer
    if isinstance(made, str):
        try:
            made = keras.optimizers.get(made)
        except ValueError:
            made = None
    if not isinstance(made, keras.optimizers.Optimizer):
        raise ValueError(
            f"optimizer must be a Keras optimizer, its class or its name, got {optimizer!r}."
        )
    config = made.get_config() | {"name": "optimizer"}
    if learning_rate is not None:
        _own_settings(config)["learning_rate"] = float(learning_rate)
    return type(made).from_config(config)


def constant_rate(optimizer: Any) -> float | None:
    """Return an optimizer's learning rate, or None if it follows a schedule."""
    rate = _own_settings(optimizer.get_config())["learning_rate"]
    return rate if isinstance(rate, float) else None


def describe_optimizer(optimizer: Any) -> str:
    """Name an optimizer's settings, but for a constant learning rate, which is a variable."""
    config = optimizer.get_config() | {"name": type(optimizer).__name__}
    if constant_rate(optimizer) is not None:
        del _own_settings(config)["learning_rate"]
    return repr(config)


def _own_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Look through the wrapper that scales the loss of a ``mixed_float16`` model."""
    return config["inner_optimizer"]["config"] if "inner_optimizer" in config else config


def keras_predict(model: Any, X: np.ndarray) -> np.ndarray:
    """Predict standardized rows; ``model.predict`` would cost a tenth of a second a call."""
    check_not_forked()

    def predict(block: np.ndarray) -> np.ndarray:
        return np.asarray(model(block.astype(np.float32), training=False), np.float64).ravel()

    return in_blocks(predict, X, PREDICTION_ROWS)
