"""Several networks packed into one set of arrays, whose first axis is the member.

The embedding, the learned feature scales and the weights' parametrization follow RealMLP
(Holzmüller, Grinsztajn and Steinwart, 2024).
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..neural._dense import in_blocks

N_LAYERS = 3
N_WAVES, N_MIXES = 8, 4  # for each feature
WAVE_FREQUENCIES = 0.11, 1.3  # the spread of the slowest and the fastest, in cycles a unit
MAX_EMBEDDED_FEATURES = 48
FEATURE_STEP = 4  # narrow tables are padded to a multiple of this, to share compiled loops
KERNEL_SPREAD = 1.5
CLIP = 6.0
BLOCK_CELLS = 2**16


class Budget(NamedTuple):
    """The size of the ensemble and of its training."""

    n_members: int
    width: int
    batch_size: int
    n_steps: int


def choose_budget(n_rows: int) -> Budget:
    """Give small tables many narrow members, and large ones fewer and wider ones."""
    n_steps = round(300 * max(1, n_rows / 300) ** 0.7)
    if n_rows <= 600:
        return Budget(20, 32, 64, n_steps)
    if n_rows <= 2_000:
        return Budget(16, 32, 128, n_steps)
    if n_rows <= 10_000:
        return Budget(10, 48, 128, n_steps)
    if n_rows <= 50_000:
        return Budget(10, 64, 256, round(2_500 * (n_rows / 10_000) ** 0.4))
    return Budget(5, 96, 512, min(10_000, round(4_000 * (n_rows / 50_000) ** 0.3)))


def padded_width(n_features: int) -> int:
    """Return the number of inputs that the networks have for a table."""
    narrow = n_features <= MAX_EMBEDDED_FEATURES
    return n_features + narrow * (-n_features % FEATURE_STEP)


def network_inputs(X: np.ndarray) -> np.ndarray:
    """Clip standardized features smoothly, and pad them."""
    inputs = np.zeros((len(X), padded_width(X.shape[1])))
    np.divide(X, np.hypot(1, X / CLIP), out=inputs[:, : X.shape[1]])
    return inputs


def first_weights(
    n_features: int, budget: Budget, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Draw the weights of members that all predict 0."""
    m, width, d = budget.n_members, budget.width, padded_width(n_features)
    weights: dict[str, np.ndarray] = {}
    weights["scale"] = np.tile(np.arange(d)[:, None] < n_features, (m, 1, 1))
    fan_in = d
    if d <= MAX_EMBEDDED_FEATURES:
        spread = np.geomspace(*WAVE_FREQUENCIES, N_WAVES)[:, None]
        weights["frequency"] = spread * rng.normal(size=(m, d, N_WAVES, 1))
        weights["phase"] = rng.uniform(size=(m, d, N_WAVES, 1))
        weights["mix"] = rng.normal(size=(m, d, N_MIXES, N_WAVES))
        fan_in += d * N_MIXES
    for layer in range(N_LAYERS):
        weights[f"kernel_{layer}"] = KERNEL_SPREAD * rng.normal(size=(m, width, fan_in))
        weights[f"bias_{layer}"] = np.zeros((m, width, 1))
        fan_in = width
    weights |= {"output": np.zeros((m, width, 1)), "bias_output": np.zeros((m, 1))}
    return {name: weight.astype(np.float32) for name, weight in weights.items()}


def forward(xp: Any, weights: Mapping[str, Any], columns: Any, noise: Sequence[Any] = ()) -> Any:
    """Predict ``(m, n)`` from `columns` ``(m or 1, d, n)``, with ``numpy`` or ``keras.ops``.

    `noise` multiplies the outputs of the first hidden layers in training.
    """
    x = columns * weights["scale"]
    if "mix" in weights:
        turns = columns[:, :, None] * weights["frequency"] + weights["phase"]
        turns = turns - xp.floor(turns + 0.5)
        waves = turns * (8 - 16 * abs(turns))  # a sine made of parabolas, at a tenth of its cost
        mixed = (weights["mix"] * (weights["scale"][..., None] / N_WAVES**0.5)) @ waves
        x = xp.concatenate([x, xp.reshape(mixed, (x.shape[0], -1, x.shape[-1]))], axis=1)
    for layer in range(N_LAYERS):
        kernel = weights[f"kernel_{layer}"] * (0.5 / x.shape[1] ** 0.5)
        half = kernel @ x + 0.5 * weights[f"bias_{layer}"]
        x = half * (1 + xp.tanh(half))  # SiLU
        if layer < len(noise):
            x = x * noise[layer]
    return xp.sum(weights["output"] / x.shape[1] ** 0.5 * x, axis=1) + weights["bias_output"]


def block_rows(weights: Mapping[str, np.ndarray]) -> int:
    """Return how many rows to pass to `forward` at a time."""
    return max(128, BLOCK_CELLS // weights["output"].size)


def mean_prediction(weights: Mapping[str, np.ndarray], X: np.ndarray) -> np.ndarray:
    """Average the members on standardized rows, in the precision of the weights."""

    def predict(rows: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(network_inputs(rows).T, weights["output"].dtype)
        return forward(np, weights, columns[None]).mean(axis=0)

    return in_blocks(predict, X, block_rows(weights))
