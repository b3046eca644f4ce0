"""Many training steps of a Keras model in one compiled call, and the pool that fits share."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.interrupts import raise_pending
from .._core.loss import Objective, row_loss
from ._compilation import compile_function
from ._restraint import Restraint
from ._tensorflow import keras, tf

ROWS_A_CALL = 2**16
WORK_A_CALL = 2**31  # weights times rows; a call cannot be interrupted, so it has to be short
SNAPSHOT_CELLS = 2**17
MAX_ROUNDS = 64
SHARED_CELLS = 2**19  # all tables of one width below this size share a compiled loop
MAX_IDLE_LOOPS = 12
N_TERMS, N_CONSTANTS = 5, 3  # of an Objective


class Shape(NamedTuple):
    """The sizes that XLA compiles for. The number of rows and of steps is not among them."""

    capacity: int
    n_features: int
    batch_size: int
    restrained: bool = False  # whether a `Restraint` acts on the first kernel

    @classmethod
    def of(cls, n_rows: int, n_features: int, batch_size: int) -> Self:
        """Round a table's size up, so that similar tables share a loop."""
        capacity = _power_of_two(max(n_rows, SHARED_CELLS // max(n_features, 32)))
        return cls(capacity, n_features, min(int(batch_size), _power_of_two(max(n_rows, 32))))


def shared_width(n_features: int) -> int:
    """Round a width up, as each fold of a table with categories or gaps has a few more or less."""
    step = max(8, _power_of_two(n_features) // 8)
    return -(-n_features // step) * step


def zero_padded(values: np.ndarray, *shape: int) -> np.ndarray:
    """Put an array in the first corner of float32 zeros."""
    padded = np.zeros(shape, np.float32)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


class CompiledLoop:
    """Trains a compiled Keras model with its optimizer, on the corrected loss.

    The table stays on the device, and a call is told which of its rows to visit. A call is made
    of rounds (epochs, or one part of a long epoch), and returns the weights as they were after
    each, so that validation and early stopping need not interrupt it.
    """

    def __init__(self, model: Any, shape: Shape) -> None:
        self.model, self.optimizer, self.shape = model, model.optimizer, shape
        self.optimizer.build(model.trainable_variables)
        self._fresh_optimizer = self.optimizer_state()
        n_weights = model.count_params()
        self.max_rounds = int(np.clip(SNAPSHOT_CELLS // n_weights, 1, MAX_ROUNDS))
        batches = min(ROWS_A_CALL, WORK_A_CALL // n_weights) // shape.batch_size
        self.max_rows = max(1, batches) * shape.batch_size
        # The last batch of a round reads past its end, into rows that then get no weight.
        self._order = np.zeros(self.max_rows + shape.batch_size, np.int32)
        self._pace = tf.Variable(tf.ones((shape.n_features, 1)))
        self._lasso = tf.Variable(tf.zeros(shape.n_features))
        self._call = self._compile()

    def start(
        self, weights: Sequence[np.ndarray], optimizer_state: Sequence[np.ndarray] | None = None
    ) -> None:
        """Set the model's weights, and the optimizer to a saved or a fresh state."""
        self.model.set_weights(weights)
        state = optimizer_state or self._fresh_optimizer
        for variable, value in zip(self.optimizer.variables, state, strict=True):
            variable.assign(value)

    def restrain(self, restraint: Restraint) -> None:
        """Set the restraint of a loop whose shape has one."""
        self._pace.assign(zero_padded(restraint.pace, *self._pace.shape))
        self._lasso.assign(zero_padded(restraint.lasso, *self._lasso.shape))

    def optimizer_state(self) -> list[np.ndarray]:
        """Copy the optimizer's variables."""
        return [np.array(variable.numpy()) for variable in self.optimizer.variables]

    def load(self, X: np.ndarray, objective: Objective) -> None:
        """Put the standardized features and the loss' arguments on the device."""
        features = zero_padded(X, self.shape.capacity, self.shape.n_features)
        terms = zero_padded(np.column_stack(objective.terms), self.shape.capacity, N_TERMS)
        constants = np.array(objective.constants, np.float32)
        self._table: tuple = tuple(map(tf.constant, (features, terms, constants)))

    def unload(self) -> None:
        """Let go of the table."""
        self._table = ()

    def run(self, order: np.ndarray, n_rounds: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """Train on the rows at `order` ``(n,)``, cut into `n_rounds` equal rounds.

        Requires ``n <= max_rows`` and ``n_rounds <= max_rounds``. Returns the sum of each round's
        weighted losses, and the trainable weights with a leading axis of rounds.
        """
        raise_pending()
        n = len(order)
        self._order[:n] = order
        self._order[n : n + self.shape.batch_size] = order[0]
        sizes = tf.constant([n_rounds, n // n_rounds], tf.int32)
        record = np.array(self._call(*self._table, tf.constant(self._order), sizes))[:n_rounds]
        weights, start = [], 1
        for variable in self.model.trainable_variables:
            end = start + variable.shape.num_elements()
            weights.append(record[:, start:end].reshape(n_rounds, *variable.shape))
            start = end
        return record[:, 0].astype(np.float64), weights

    def _compile(self) -> Any:
        shape = self.shape
        no_work = (
            tf.zeros((shape.capacity, shape.n_features)),
            tf.zeros((shape.capacity, N_TERMS)),
            tf.zeros(N_CONSTANTS),
            tf.constant(self._order),
            tf.zeros(2, tf.int32),
        )
        return compile_function(self._rounds, *no_work)

    def _rounds(self, features: Any, terms: Any, constants: Any, order: Any, sizes: Any) -> Any:
        """Return one line a round: its summed loss, then all trainable weights."""
        n_rounds, n_rows = sizes[0], sizes[1]
        batch_size = self.shape.batch_size
        variables = self.model.trainable_variables

        def one_round(number: Any, record: Any) -> tuple[Any, Any]:
            def one_batch(done: Any, total: Any) -> tuple[Any, Any]:
                # Not a slice: XLA would take its start for a constant, and compile for each.
                rows = tf.gather(order, number * n_rows + done + tf.range(batch_size))
                batch = tf.gather(features, rows), tf.gather(terms, rows)
                return done + batch_size, total + self._step(*batch, constants, n_rows - done)

            _, total = tf.while_loop(lambda done, _: done < n_rows, one_batch, (0, 0.0))
            flat = [tf.cast(tf.reshape(variable, [-1]), tf.float32) for variable in variables]
            line = tf.concat([[total], *flat], axis=0)
            return number + 1, tf.tensor_scatter_nd_update(record, [[number]], [line])

        width = 1 + sum(variable.shape.num_elements() for variable in variables)
        # With tf.while_loop, unlike a loop over tf.range, XLA does not compile for each count.
        start = (0, tf.zeros((self.max_rounds, width)))
        return tf.while_loop(lambda number, _: number < n_rounds, one_round, start)[1]

    def _step(self, X: Any, terms: Any, constants: Any, rows_left: Any) -> Any:
        batch_size = self.shape.batch_size
        weight, *arguments = tf.unstack(terms, axis=-1) + tf.unstack(constants)
        weight *= tf.cast(tf.range(batch_size) < rows_left, tf.float32)
        with tf.GradientTape() as tape:
            y_pred = tf.cast(tf.reshape(self.model(X, training=True), weight.shape), tf.float32)
            total = tf.reduce_sum(weight * row_loss(keras.ops, y_pred, *arguments))
            mean = total / tf.cast(tf.minimum(rows_left, batch_size), tf.float32)
            penalized = sum((tf.cast(x, tf.float32) for x in self.model.losses), mean)
            if self.shape.restrained:
                kernel = self.model.weights[0]
                before = tf.convert_to_tensor(kernel)
                norms = tf.sqrt(tf.reduce_sum(before**2, axis=1) + 1e-8)  # with a gradient at 0
                penalized += tf.reduce_sum(self._lasso * norms)
            scaled = self.optimizer.scale_loss(penalized)
        self.optimizer.apply(tape.gradient(scaled, self.model.trainable_variables))
        if self.shape.restrained:
            kernel.assign(before + self._pace * (kernel - before))
        return total


_idle: list[tuple[Hashable, CompiledLoop]] = []
_idle_lock = threading.Lock()


@contextmanager
def borrow(key: Hashable | None, make: Callable[[], CompiledLoop]) -> Iterator[CompiledLoop]:
    """Lend a loop that was made for `key` to one fit alone; a key of None is never shared."""
    with _idle_lock:
        found = [i for i, (idle_key, _) in enumerate(_idle) if idle_key == key]
        loop = _idle.pop(found[0])[1] if found else None
    loop = loop or make()
    try:
        yield loop
    except Exception:  # Ctrl-C is never raised inside TensorFlow, so it leaves the loop sound
        key = None
        raise
    finally:
        loop.unload()
        if key is not None:
            with _idle_lock:
                _idle.append((key, loop))
                del _idle[:-MAX_IDLE_LOOPS]
