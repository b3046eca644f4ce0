"""The packed networks as a Keras model, and the optimizer that trains them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..neural._tensorflow import keras
from ._packed import N_LAYERS, forward

ops = keras.ops

PEAK_RATE = 0.1
WARM_UP = 0.08  # of each cycle
MOMENTUM, SECOND_MOMENTUM = 0.93, 0.95
# Each kind of weight's share of the rate, by the first word of its name.
RATES = {"scale": 3, "frequency": 0.008, "phase": 0.016, "mix": 0.3, "bias": 0.1, "output": 1}
NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # from Muon (Jordan et al., 2024)
NEWTON_SCHULZ_STEPS = 3

# What `restraint` does, as (at 0, at 1).
KERNEL_RATE = 1.5, 0.3
WEIGHT_DECAY = 0.01, 0.06
SCALE_SHRINKAGE = 0.01, 0.13


class PackedNetworks(keras.Model):
    """Maps batches ``(m, n, d)`` to predictions ``(m, n)``.

    `restraint`, from 0 to 1, is the strength of all regularization, here and in the optimizer.
    """

    def __init__(self, weights: Mapping[str, np.ndarray], batch_size: int) -> None:
        super().__init__(name="packed_networks")
        self._named = {
            name: self.add_weight(shape=weight.shape, initializer="zeros", name=name)
            for name, weight in weights.items()
        }
        self.restraint = self.add_weight(shape=(), initializer="zeros", trainable=False)
        # Dropout's noise is fixed for each place in the batch. Rows land in random places, so
        # this regularizes as well as fresh noise, which would cost more than the layer itself.
        shape = (N_LAYERS - 1, *weights["output"].shape[:2], batch_size // 2)
        noise = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
        self._noise = np.concatenate([noise, -noise], axis=-1)
        self.built = True

    def call(self, batch: Any, training: bool = False) -> Any:
        """Predict each member's own rows."""
        weights = {name: ops.convert_to_tensor(weight) for name, weight in self._named.items()}
        noise = [1 + self.restraint * layer for layer in self._noise] if training else []
        return forward(ops, weights, ops.transpose(batch, (0, 2, 1)), noise)


class PackedOptimizer(keras.optimizers.Optimizer):
    """Orthogonalized momentum (Muon) for each member's kernels, and Adam for the other weights.

    On these small networks it reaches in 500 steps a lower error than Adam does in 1,000.
    The rate rises and then falls to 0 over the steps that `begin_cycle` announces.
    """

    def __init__(self, restraint: Any) -> None:
        super().__init__(learning_rate=PEAK_RATE, name="packed_optimizer")
        self._restraint = restraint.value
        self._cycle = self.add_variable((2,), initializer="ones", name="cycle")

    def build(self, variables: list[Any]) -> None:
        """Add the moments."""
        super().build(variables)
        self._kinds = [variable.name.split("_")[0] for variable in variables]
        self._first = [self.add_variable_from_reference(v, "first") for v in variables]
        self._second = [
            None if kind == "kernel" else self.add_variable_from_reference(variable, "second")
            for kind, variable in zip(self._kinds, variables, strict=True)
        ]

    def begin_cycle(self, n_steps: int) -> None:
        """Start a cycle of the learning rate."""
        self._cycle.assign([int(self.iterations.numpy()), n_steps])

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        """Move one weight."""
        index = self._get_variable_index(variable)
        kind, step = self._kinds[index], ops.cast(self.iterations, "float32")
        done = (step + 0.5 - self._cycle[0]) / self._cycle[1]
        rate = learning_rate * ops.minimum(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        first = MOMENTUM * self._first[index] + (1 - MOMENTUM) * gradient
        self.assign(self._first[index], first)
        if kind == "kernel":
            direction = _orthogonalized(MOMENTUM * first + (1 - MOMENTUM) * gradient)
            direction *= KERNEL_RATE[0] * (KERNEL_RATE[1] / KERNEL_RATE[0]) ** self._restraint
        else:
            second = SECOND_MOMENTUM * self._second[index] + (1 - SECOND_MOMENTUM) * gradient**2
            self.assign(self._second[index], second)
            unbias = ops.sqrt(1 - SECOND_MOMENTUM ** (step + 1)) / (1 - MOMENTUM ** (step + 1))
            direction, rate = unbias * first * ops.rsqrt(second + 1e-16), rate * RATES[kind]
        decay = 0.0 if kind in ("bias", "phase") else self._between(WEIGHT_DECAY)
        moved = variable * (1 - rate * decay) - rate * direction
        if kind == "scale":  # an L1 penalty, which switches useless features off
            size = ops.relu(abs(moved) - rate * self._between(SCALE_SHRINKAGE))
            moved = ops.sign(moved) * size
        self.assign(variable, moved)

    def _between(self, ends: tuple[float, float]) -> Any:
        return ends[0] + (ends[1] - ends[0]) * self._restraint


def _orthogonalized(matrices: Any) -> Any:
    """Bring the singular values of each matrix near one value, at which its entries are near 1."""
    _, n_rows, n_columns = matrices.shape
    if n_rows > n_columns:
        return ops.swapaxes(_orthogonalized(ops.swapaxes(matrices, 1, 2)), 1, 2)
    a, b, c = NEWTON_SCHULZ
    for step in range(NEWTON_SCHULZ_STEPS):
        gram, shrink = matrices @ ops.swapaxes(matrices, 1, 2), 1.0
        if step == 0:  # the iteration needs singular values of at most 1
            shrink = ops.rsqrt(ops.sqrt(ops.sum(gram * gram, (1, 2), keepdims=True)) + 1e-16)
            gram = gram * shrink * shrink
        matrices = (shrink * (a * ops.eye(n_rows) + b * gram + c * (gram @ gram))) @ matrices
    return matrices * n_columns**0.5
