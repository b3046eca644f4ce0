"""The network members: their first weights, their cycles of training and their saved form."""

import numpy as np

from ._folds import Folds, Members
from ._loss import Targets
from ._network_kernels import (
    N_MIXES,
    N_WAVES,
    Batch,
    Layout,
    Optimizer,
    Table,
    Weights,
    forward,
    train,
)
from ._predictors import N_LAYERS, Inputs, soft_clip
from ._settings import NetworkSettings

SAMPLE_ROWS = 2_000
STEPS_A_CALL = 100  # Ctrl-C is noticed between calls


class NetworkMembers:
    """One network for each member, on the numbers, the linear members' summaries and embeddings."""

    def __init__(
        self,
        inputs: Inputs,
        n_levels: np.ndarray,
        importance: np.ndarray,
        folds: Folds,
        settings: NetworkSettings,
        rng: np.random.Generator,
    ) -> None:
        """Begin from each column's `importance` ``(members, d)`` to the scouts' trees."""
        self._folds, self._settings = folds, settings
        self._numbers = soft_clip(np.ascontiguousarray(inputs.numbers, np.float32))
        self._levels = np.ascontiguousarray(inputs.levels, np.int32)
        self._slots, counts = _embedding_slots(self._levels, n_levels, settings)
        # A column of two values gains nothing from waves.
        sample = np.sort(self._numbers[:: -(-len(self._numbers) // SAMPLE_ROWS)], axis=0)
        wavy = np.flatnonzero(np.count_nonzero(np.diff(sample, axis=0), axis=0) > 1)
        ranked = wavy[np.argsort(-importance.mean(axis=0)[wavy], kind="stable")]
        narrow = importance.shape[1] <= settings.max_waved_columns
        self._waved = np.sort(ranked[: settings.n_waved * narrow])
        self._networks = [
            _Network(self._slots, counts, self._waved, own, settings, stream)
            for own, stream in zip(importance, rng.spawn(len(folds)), strict=True)
        ]

    def cycle(self, n_steps: int) -> np.ndarray:
        """Return learning rates that rise quickly, and then fall to 0."""
        done, warm_up = (np.arange(n_steps) + 0.5) / n_steps, self._settings.warm_up
        return self._settings.peak_rate * np.minimum(done / warm_up, (1 - done) / (1 - warm_up))

    def train(
        self, summaries: list[np.ndarray], targets: Targets, rates: np.ndarray, restraint: float
    ) -> Members:
        """Take a step at each of the `rates`.

        `restraint`, from 0 to 1, is the strength of all regularization.
        """
        folds = self._folds

        def train_one(member: int) -> np.ndarray:
            summary = soft_clip(np.ascontiguousarray(summaries[member].T))
            table = Table(self._numbers, summary, self._levels)
            network = self._networks[member]
            network.train(table, folds.kept[member], targets, rates, restraint)
            return network.scores(table, folds.left_out[member])

        scores = folds.join(folds.each(train_one))
        return Members(self._state(), *scores)

    def _state(self) -> dict[str, np.ndarray]:
        """Return the weights as `network_scores` takes them."""
        each = [network.state() for network in self._networks]
        stacked = {name: np.stack([state[name] for state in each]) for name in each[0]}
        return stacked | {"slots": self._slots, "waved": self._waved}


def _embedding_slots(
    levels: np.ndarray, n_levels: np.ndarray, settings: NetworkSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots of `embedding_entries`, and how many rows each entry has."""
    counts = np.bincount(levels.ravel(), minlength=n_levels.sum())
    slots: list[tuple[int, int, int]] = []
    entries, n_entries, first = [np.zeros(0)], 0, 0
    for column, size in enumerate(n_levels):
        own = counts[first : first + size - 1]  # the last level is that of unknown values
        n_common = int(np.sum(own >= settings.min_embedded_rows))
        n_slots = min(n_common - 1, round(n_common**0.5), settings.max_slots)
        for _ in range(n_slots if n_common > 2 else 0):
            slots.append((column, first + n_common, n_entries - first))
            entries.append(np.append(own[:n_common], 0))
            n_entries += n_common + 1
        first += size
    return np.array(slots, np.int32).reshape(-1, 3), np.concatenate(entries)


class _Network:
    """One member's network, with its optimizer."""

    def __init__(
        self,
        slots: np.ndarray,
        counts: np.ndarray,
        waved: np.ndarray,
        importance: np.ndarray,
        settings: NetworkSettings,
        rng: np.random.Generator,
    ) -> None:
        self._rng, self._settings, self._n_done = rng, settings, 0
        d, e, width = len(importance) + len(slots), len(waved), settings.width
        self._shapes = (d,), counts.shape, (e * N_MIXES, N_WAVES), (N_LAYERS, width), (width + 1,)
        self._fan_ins = d + e * N_MIXES, *[width] * (N_LAYERS - 1)
        weights, self._pull, self._first, rates, decays = (self._zeros() for _ in range(5))
        self._weights, self._second = weights, np.zeros_like(weights.small)
        liking = (importance / (importance.mean() + 1e-30) + 0.05) ** settings.scale_focus
        weights.scale[:] = settings.slot_scale
        weights.scale[: len(liking)] = liking / np.sqrt(np.mean(liking**2))
        weights.embedding[:] = (
            rng.normal(size=len(counts)) * counts / (counts + 50) * settings.embedding_spread
        )
        weights.mix[:] = rng.normal(size=weights.mix.shape) / N_WAVES**0.5
        for kernel in weights.kernels:
            kernel[:] = (
                rng.normal(size=kernel.shape) * settings.kernel_spread / kernel.shape[1] ** 0.5
            )
        rates.scale[:], rates.embedding[:] = settings.scale_rate, settings.embedding_rate
        rates.mix[:] = settings.mix_rate / N_WAVES**0.5
        rates.biases[:], rates.output[:], rates.output[-1] = (
            settings.bias_rate,
            1,
            settings.bias_rate,
        )
        decays.scale[:], decays.embedding[:], decays.mix[:], decays.output[:-1] = (
            1,
            1,
            N_WAVES**0.5,
            1,
        )
        self._rates, self._decays = rates.small, decays.small
        spread = np.geomspace(*settings.frequencies, N_WAVES)
        waves = spread * rng.normal(size=(e, N_WAVES)), rng.uniform(size=(e, N_WAVES))
        self._layout = Layout(slots, waved, *(values.astype(np.float32) for values in waves))
        size = settings.batch_size
        self._batch = _empty_batch(d, len(slots), e, width, size)
        # Dropout's noise is fixed for each place in the batch. Rows land in random places, so
        # this regularizes as well as fresh noise, which would cost more than the layer itself.
        noise = rng.uniform(-1, 1, (N_LAYERS, width, size // 2)).astype(np.float32)
        noise[-1] = 0
        self._noise = np.concatenate([noise, -noise], axis=-1)

    def _zeros(self) -> Weights:
        sizes = [int(np.prod(shape)) for shape in self._shapes]
        small = np.zeros(sum(sizes), np.float32)
        parts = zip(np.split(small, np.cumsum(sizes)[:-1]), self._shapes, strict=True)
        kernels = tuple(np.zeros((self._fan_ins[-1], n), np.float32) for n in self._fan_ins)
        return Weights._make([small, *(part.reshape(shape) for part, shape in parts), kernels])

    def train(
        self, table: Table, rows: np.ndarray, targets: Targets, rates: np.ndarray, restraint: float
    ) -> None:
        """Take steps on shuffled passes over `rows`."""
        settings, size = self._settings, self._noise.shape[-1]
        free, held = settings.kernel_rate
        optimizer = Optimizer(
            self._first,
            self._second,
            self._rates,
            self._decays,
            free * (held / free) ** restraint,
            float(np.interp(restraint, (0, 1), settings.weight_decay)),
            float(np.interp(restraint, (0, 1), settings.scale_shrinkage)),
            settings.n_iterations,
        )
        passes = np.tile(rows, (-(-len(rates) * size // len(rows)), 1))
        order = self._rng.permuted(passes, axis=1).ravel()
        noise = 1 + np.float32(restraint) * self._noise
        for start in range(0, len(rates), STEPS_A_CALL):
            some = rates[start : start + STEPS_A_CALL].astype(np.float32)
            batches = order[start * size : (start + len(some)) * size]
            train(
                self._weights, self._pull, optimizer, self._layout, table, batches,
                targets.take(batches), noise, some, self._n_done, self._batch,
            )  # fmt: skip
            self._n_done += len(some)

    def scores(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """Predict `rows`."""
        size, quiet = self._noise.shape[-1], np.ones_like(self._noise)
        batches = np.resize(rows, (-(-len(rows) // size), size))
        result = np.empty(batches.shape)
        for number, batch in enumerate(batches):
            forward(self._weights, self._layout, table, batch, quiet, self._batch)
            result[number] = self._batch.score[0]
        return result.ravel()[: len(rows)]

    def state(self) -> dict[str, np.ndarray]:
        """Return the weights with the columns' scales and all constant factors multiplied in."""
        weights, layout = self._weights, self._layout
        scale = np.append(weights.scale, np.repeat(weights.scale[layout.waved], N_MIXES))
        state = {
            "embedding": weights.embedding,
            "frequency": layout.frequency[..., None],
            "phase": layout.phase[..., None],
            "mix": weights.mix.reshape(-1, N_MIXES, N_WAVES),
            "output": weights.output[None, :-1] / (len(weights.output) - 1) ** 0.5,
            "bias_output": weights.output[-1:],
        }
        for layer, kernel in enumerate(weights.kernels):
            state[f"kernel_{layer}"] = 0.5 * kernel * (1 if layer else scale)
            state[f"bias_{layer}"] = 0.5 * weights.biases[layer, :, None]
        return {name: values.astype(np.float64) for name, values in state.items()}


def _empty_batch(d: int, n_slots: int, n_waved: int, width: int, size: int) -> Batch:
    def room(*shape: int) -> np.ndarray:
        n = int(np.prod(shape)) * size
        memory = np.zeros(n + 16, np.float32)
        start = -memory.ctypes.data % 64 // 4  # on a cache line, where vector loads are fastest
        return memory[start : start + n].reshape(*shape, size)

    fan_in = d + n_waved * N_MIXES
    return Batch(
        room(d),
        np.zeros((n_slots, size), np.uint32),
        room(n_waved * N_WAVES),
        room(n_waved * N_MIXES),
        room(fan_in),
        room(fan_in),
        room(N_LAYERS, width),
        room(N_LAYERS, width),
        room(N_LAYERS, width),
        room(3),
    )
