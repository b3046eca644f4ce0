"""Keras models and optimizers, built through scikeras."""

import json
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._dense import in_blocks
from ._tensorflow import keras

# isort: split
from scikeras.utils.random_state import tensorflow_random_state
from scikeras.wrappers import KerasRegressor

PREDICTION_ROWS = 4096

# scikeras seeds, and then restores, the global random states.
_seeding_lock = threading.Lock()


def dense_model(
    meta: dict[str, Any],
    hidden_layer_sizes: Sequence[int],
    activation: str,
    l1: float = 0.0,
    l2: float = 0.0,
    dropout: float = 0.0,
) -> Any:
    """Build the built-in network."""
    penalty = keras.regularizers.L1L2(l1, l2) if l1 or l2 else None
    layers = [keras.Input((meta["n_features_in_"],))]
    for size in hidden_layer_sizes:
        layers.append(keras.layers.Dense(size, activation, kernel_regularizer=penalty))
        if dropout:
            layers.append(keras.layers.Dropout(dropout))
    return keras.Sequential([*layers, keras.layers.Dense(1, kernel_regularizer=penalty)])


def build_model(
    builder: Callable[..., Any], n_features: int, seed: int, optimizer: Any = "sgd"
) -> Any:
    """Call a scikeras-style `builder` under a seed, and check that its model has one output."""
    X, y = np.zeros((2, n_features), np.float32), np.array([-0.5, 0.5], np.float32)
    wrapper = KerasRegressor(builder, optimizer=optimizer, loss="mae", random_state=seed)
    with _seeding_lock:
        model = wrapper.initialize(X, y).model_
        if not isinstance(model, keras.Model):
            raise TypeError(f"model must return a Keras model, but it returned {model!r}.")
        with tensorflow_random_state(seed ^ 1):  # a model without an Input is built by this call
            shapes = keras.tree.map_structure(lambda output: tuple(output.shape), model(X))
    if shapes not in ((2,), (2, 1)):
        raise ValueError(f"model must give one value a row, but 2 rows gave the shape {shapes}.")
    return model


def architecture(model: Any) -> str | None:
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
    # Keras numbers its default names through the process, so each build has other ones.
    for number, part in enumerate([model, *model.layers]):
        text = text.replace(json.dumps(part.name), f"<{number}>")
    return re.sub(r'"input_layer(_\d+)?"|"shared_object_id": \d+', "", text)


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
        config["learning_rate"] = float(learning_rate)
    return type(made).from_config(config)


def keras_predict(model: Any, X: np.ndarray) -> np.ndarray:
    """Predict standardized rows; ``model.predict`` would cost a tenth of a second a call."""

    def predict(block: np.ndarray) -> np.ndarray:
        return np.asarray(model(block.astype(np.float32), training=False), np.float64).ravel()

    return in_blocks(predict, X, PREDICTION_ROWS)
