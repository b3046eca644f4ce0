"""The built-in network in NumPy: its first weights, and its predictions."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import ndtr

BLOCK_CELLS = 2**15  # of one layer's output; small enough to stay in the CPU's cache
MIN_BLOCK_ROWS = 256


def _sigmoid(z: np.ndarray) -> np.ndarray:
    result = np.tanh(0.5 * z)  # cannot overflow, and is several times faster than expit
    result += 1
    result *= 0.5
    return result


def _elu(z: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    return np.maximum(z, 0) + alpha * np.expm1(np.minimum(z, 0))


# Keras' names. Each function may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "elu": _elu,
    "gelu": lambda z: np.multiply(z, ndtr(z), out=z),
    "leaky_relu": lambda z: np.maximum(z, 0.2 * z, out=z),
    "linear": lambda z: z,
    "relu": lambda z: np.maximum(z, 0, out=z),
    "selu": lambda z: 1.0507009873554805 * _elu(z, 1.6732632423543772),
    "sigmoid": _sigmoid,
    "silu": lambda z: np.multiply(z, _sigmoid(z), out=z),
    "softplus": lambda z: np.logaddexp(z, 0, out=z),
    "tanh": lambda z: np.tanh(z, out=z),
}


def glorot_weights(sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """Draw Keras' default initialization, as kernel, bias, kernel, bias and so on."""
    weights = []
    for fan_in, fan_out in pairwise(sizes):
        limit = np.sqrt(6 / (fan_in + fan_out))
        weights += [rng.uniform(-limit, limit, (fan_in, fan_out)), np.zeros(fan_out)]
    return weights


def for_columns(weights: Sequence[np.ndarray], n_features: int) -> list[np.ndarray]:
    """Drop the first kernel's rows for inputs that only padded the table."""
    return [weights[0][..., :n_features, :], *weights[1:]]


def forward(weights: Sequence[np.ndarray], activation: str, columns: np.ndarray) -> np.ndarray:
    """Predict ``(..., n)`` from `columns` ``(..., d, n)``; weights may have leading axes too.

    Rows run along the last axis, so that narrow layers still fill the vector registers.
    """
    for layer, (kernel, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
        columns = kernel.mT @ (ACTIVATIONS[activation](columns) if layer else columns)
        columns += bias[..., None]
    return columns[..., 0, :]


def block_rows(weights: Sequence[np.ndarray]) -> int:
    """Return how many rows to pass to `forward` at a time."""
    return max(MIN_BLOCK_ROWS, BLOCK_CELLS // max(bias.size for bias in weights[1::2]))


def in_blocks(predict: Callable[[np.ndarray], np.ndarray], X: np.ndarray, size: int) -> np.ndarray:
    """Join the predictions for blocks of `size` rows along their last axis."""
    return np.concatenate([predict(X[i : i + size]) for i in range(0, len(X), size)], axis=-1)
