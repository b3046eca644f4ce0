"""One network's training steps, with the gradient written out. All arrays are float32.

Rows run along the last axis, so that narrow layers still fill the vector registers.
"""

from typing import NamedTuple

import numpy as np

from ._gradient import loop_kernel, pulls, vector_kernel
from ._loss import Targets

N_WAVES, N_MIXES = 8, 4  # for each column that has a periodic embedding
MOMENTUM, SECOND_MOMENTUM = np.float32(0.93), np.float32(0.95)
NEWTON_SCHULZ = np.float32(3.4445), np.float32(-4.775), np.float32(2.0315)  # Jordan et al., 2024
ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)


class Weights(NamedTuple):
    """A network's weights, or their gradient. All but the kernels are views of `small`."""

    small: np.ndarray
    scale: np.ndarray  # (d,), of the columns and then the embedding's slots
    embedding: np.ndarray
    mix: np.ndarray  # (e * N_MIXES, N_WAVES)
    biases: np.ndarray  # (layers, width)
    output: np.ndarray  # (width + 1,); the last is the bias
    kernels: tuple[np.ndarray, ...]  # (width, fan_in) each


class Layout(NamedTuple):
    """What is fixed in a network; see `network_scores`."""

    slots: np.ndarray
    waved: np.ndarray
    frequency: np.ndarray  # (e, N_WAVES)
    phase: np.ndarray


class Table(NamedTuple):
    """All rows, each contiguous."""

    numbers: np.ndarray
    summaries: np.ndarray
    levels: np.ndarray


class Batch(NamedTuple):
    """Room for one batch on its way through the network."""

    columns: np.ndarray  # (d, B)
    entries: np.ndarray  # (n_slots, B)
    waves: np.ndarray  # (e * N_WAVES, B)
    mixed: np.ndarray  # (e * N_MIXES, B)
    x: np.ndarray  # (d + e * N_MIXES, B), the first layer's input
    x_pull: np.ndarray
    hidden: np.ndarray  # (layers, width, B)
    slope: np.ndarray  # of each of those by its sum
    pull: np.ndarray  # on each of those sums
    score: np.ndarray  # (3, B): the scores, their pulls and their stiffness


class Optimizer(NamedTuple):
    """Orthogonalized momentum (Muon) for the kernels, and Adam for the other weights."""

    first: Weights
    second: np.ndarray
    rates: np.ndarray  # of each of the small weights
    decays: np.ndarray
    kernel_rate: float
    decay: float
    shrinkage: float  # an L1 penalty on the scales, which switches useless columns off
    n_iterations: int


@vector_kernel
def train(
    weights: Weights,
    pull: Weights,
    optimizer: Optimizer,
    layout: Layout,
    table: Table,
    rows: np.ndarray,
    targets: Targets,
    noise: np.ndarray,
    rates: np.ndarray,
    n_done: int,
    batch: Batch,
) -> None:
    """Take a step at each of the `rates`, on successive batches of `rows` and their `targets`."""
    size, width = batch.score.shape[1], len(weights.output) - 1
    squares = np.empty((2, width, width), np.float32)
    room = np.empty((2, max(weights.kernels[0].size, width * width)), np.float32)
    for step in range(len(rates)):
        forward(weights, layout, table, rows[step * size : (step + 1) * size], noise, batch)
        pulls(targets, step * size, batch.score[0], batch.score[1], batch.score[2])
        backward(weights, layout, batch, pull)
        _adam(weights, pull.small, optimizer, rates[step], n_done + step + 1)
        for layer in range(len(weights.kernels)):
            kernel, first = weights.kernels[layer], optimizer.first.kernels[layer]
            _muon(kernel, pull.kernels[layer], first, optimizer, rates[step], squares, room)


@vector_kernel
def forward(
    weights: Weights,
    layout: Layout,
    table: Table,
    rows: np.ndarray,
    noise: np.ndarray,  # (layers, width, B); it multiplies the hidden layers
    batch: Batch,
) -> None:
    """Write the scores of one batch of `rows`."""
    _gather(weights.embedding, layout.slots, table, rows, batch.columns, batch.entries)
    _embed(weights.scale, weights.mix, layout, batch)
    x = batch.x
    for layer in range(len(weights.kernels)):
        np.dot(weights.kernels[layer], x, batch.hidden[layer])
        x = batch.hidden[layer]
        _activate(x, weights.biases[layer], noise[layer], batch.slope[layer])
    score, gain = batch.score[0], np.float32(len(x) ** -0.5)
    for i in range(len(score)):
        score[i] = weights.output[-1]
    for unit in range(len(x)):
        factor = gain * weights.output[unit]
        for i in range(len(score)):
            score[i] += factor * x[unit, i]


@vector_kernel
def backward(weights: Weights, layout: Layout, batch: Batch, pull: Weights) -> None:
    """Carry the pulls on the scores back: `pull` becomes minus the gradient of the summed loss."""
    top, x, into = batch.score[1], batch.hidden[-1], batch.pull[-1]
    gain = np.float32(len(x) ** -0.5)
    for unit in range(len(x)):
        factor, total, plain = gain * weights.output[unit], ZERO, ZERO
        for i in range(len(top)):
            into[unit, i] = factor * top[i]
            total += x[unit, i] * top[i]
            plain += top[i]
        pull.output[unit], pull.output[-1] = gain * total, plain
    for layer in range(len(weights.kernels) - 1, -1, -1):
        here = batch.pull[layer]
        _through_activation(here, batch.slope[layer], pull.biases[layer])
        np.dot(here, (batch.hidden[layer - 1] if layer else batch.x).T, pull.kernels[layer])
        np.dot(weights.kernels[layer].T, here, batch.pull[layer - 1] if layer else batch.x_pull)
    _through_embeddings(weights.scale, layout.waved, batch, pull.scale, pull.mix, pull.embedding)


@loop_kernel
def _gather(
    embedding: np.ndarray,
    slots: np.ndarray,
    table: Table,
    rows: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
) -> None:
    p, q = table.numbers.shape[1], table.summaries.shape[1]
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        for j in range(p):
            columns[j, i] = table.numbers[row, j]
        for j in range(q):
            columns[np.uint32(p + j), i] = table.summaries[row, j]
    for slot in range(len(slots)):
        column, last, shift = np.uint32(slots[slot, 0]), slots[slot, 1], slots[slot, 2]
        values = columns[p + q + slot]
        for i in range(len(rows)):
            entries[slot, i] = min(table.levels[np.uint32(rows[i]), column], last) + shift
            values[i] = embedding[entries[slot, i]]


@loop_kernel
def _embed(scale: np.ndarray, mix: np.ndarray, layout: Layout, batch: Batch) -> None:
    columns, waves, mixed, x = batch.columns, batch.waves, batch.mixed, batch.x
    d, size = columns.shape
    for j in range(d):
        factor, column, into = scale[j], columns[j], x[j]
        for i in range(size):
            into[i] = factor * column[i]
    for j in range(len(layout.waved)):
        column, factor = columns[layout.waved[j]], scale[layout.waved[j]]
        own = waves[j * N_WAVES :]
        for w in range(N_WAVES):
            frequency, phase, wave = layout.frequency[j, w], layout.phase[j, w], own[w]
            for i in range(size):
                turn = frequency * column[i] + phase
                turn -= np.rint(turn)
                wave[i] = turn * (np.float32(8) - np.float32(16) * abs(turn))
        for m in range(j * N_MIXES, (j + 1) * N_MIXES):
            total, into = mixed[m], x[d + m]
            for i in range(size):
                total[i] = 0
            for w in range(0, N_WAVES, 2):
                a, b, first, second = mix[m, w], mix[m, w + 1], own[w], own[w + 1]
                for i in range(size):
                    total[i] += a * first[i] + b * second[i]
            for i in range(size):
                into[i] = factor * total[i]


@loop_kernel
def _through_embeddings(
    scale: np.ndarray,
    waved: np.ndarray,
    batch: Batch,
    scale_pull: np.ndarray,
    mix_pull: np.ndarray,
    embedding_pull: np.ndarray,
) -> None:
    d, size = batch.columns.shape
    for j in range(d):
        scale_pull[j] = _inner(batch.x_pull[j], batch.columns[j])
    for m in range(len(batch.mixed)):
        j, above = m // N_MIXES, batch.x_pull[d + m]
        scale_pull[waved[j]] += _inner(above, batch.mixed[m])
        for w in range(N_WAVES):
            mix_pull[m, w] = scale[waved[j]] * _inner(above, batch.waves[j * N_WAVES + w])
    for k in range(len(embedding_pull)):
        embedding_pull[k] = 0
    for slot in range(len(batch.entries)):
        j = d - len(batch.entries) + slot
        factor, above = scale[j], batch.x_pull[j]
        for i in range(size):
            embedding_pull[batch.entries[slot, i]] += factor * above[i]


@loop_kernel
def _inner(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = ZERO
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@loop_kernel
def _activate(x: np.ndarray, bias: np.ndarray, noise: np.ndarray, slope: np.ndarray) -> None:
    """Apply SiLU in place, with tanh as the Padé ratio that is within 1e-4 of it."""
    for unit in range(len(x)):
        shift, values, factors, slopes = bias[unit], x[unit], noise[unit], slope[unit]
        for i in range(len(values)):
            half = HALF * (values[i] + shift)
            z = min(max(half, np.float32(-4.97)), np.float32(4.97))
            s = z * z
            above = z * (np.float32(135135) + s * (np.float32(17325) + s * (np.float32(378) + s)))
            below = np.float32(135135) + s * (
                np.float32(62370) + s * (np.float32(3150) + s * np.float32(28))
            )
            t = above / below
            values[i] = factors[i] * half * (ONE + t)
            slopes[i] = factors[i] * HALF * (ONE + t + z * (ONE - t * t))


@loop_kernel
def _through_activation(pull: np.ndarray, slope: np.ndarray, bias_pull: np.ndarray) -> None:
    for unit in range(len(pull)):
        total, values, slopes = ZERO, pull[unit], slope[unit]
        for i in range(len(values)):
            values[i] *= slopes[i]
            total += values[i]
        bias_pull[unit] = total


@loop_kernel
def _adam(weights: Weights, pull: np.ndarray, optimizer: Optimizer, rate: float, step: int) -> None:
    small, first, second = weights.small, optimizer.first.small, optimizer.second
    unbias = np.float32(np.sqrt(1 - SECOND_MOMENTUM**step) / (1 - MOMENTUM**step))
    decay, tiny = np.float32(optimizer.decay), np.float32(1e-12)
    for k in range(len(small)):
        # Adding `tiny` keeps an idle weight's moments from fading into slow subnormal numbers.
        first[k] = MOMENTUM * first[k] + (ONE - MOMENTUM) * pull[k] + tiny * tiny
        second[k] = SECOND_MOMENTUM * second[k] + (ONE - SECOND_MOMENTUM) * pull[k] * pull[k] + tiny
        move = unbias * first[k] / np.sqrt(second[k]) - decay * optimizer.decays[k] * small[k]
        small[k] += rate * optimizer.rates[k] * move
    scale = weights.scale
    for j in range(len(scale)):
        size = max(
            abs(scale[j]) - rate * optimizer.rates[j] * np.float32(optimizer.shrinkage),
            np.float32(1e-6),
        )
        scale[j] = size if scale[j] > 0 else -size


@vector_kernel
def _muon(
    kernel: np.ndarray,
    pull: np.ndarray,
    first: np.ndarray,
    optimizer: Optimizer,
    rate: float,
    squares: np.ndarray,
    room: np.ndarray,
) -> None:
    """Move a kernel along its momentum, whose singular values are first brought near 1."""
    width, fan_in = kernel.shape
    flat, flat_pull, flat_first = kernel.reshape(-1), pull.reshape(-1), first.reshape(-1)
    now, then = room[0, : kernel.size], room[1, : kernel.size]
    gram, square = squares[0], squares[1]
    flat_gram, flat_square = gram.reshape(-1), square.reshape(-1)
    total = ZERO
    for k in range(len(flat)):
        flat_first[k] = MOMENTUM * flat_first[k] + (ONE - MOMENTUM) * flat_pull[k]
        now[k] = MOMENTUM * flat_first[k] + (ONE - MOMENTUM) * flat_pull[k]
        total += now[k] * now[k]
    if not total > 1e-24:
        return
    shrink = ONE / np.sqrt(total)
    for k in range(len(flat)):
        now[k] *= shrink
    a, b, c = NEWTON_SCHULZ
    for iteration in range(optimizer.n_iterations):
        matrix = now.reshape(width, fan_in)
        np.dot(matrix, matrix.T, gram)
        np.dot(gram, gram, square)
        # The iteration needs singular values of at most 1; this bound on them is tight.
        shrink = ONE if iteration else ONE / np.sqrt(np.sqrt(_inner(flat_gram, flat_gram)))
        second, fourth = (
            b * shrink * shrink * shrink,
            c * shrink * shrink * shrink * shrink * shrink,
        )
        for k in range(len(flat_gram)):
            flat_gram[k] = second * flat_gram[k] + fourth * flat_square[k]
        for k in range(width):
            gram[k, k] += a * shrink
        np.dot(gram, matrix, then.reshape(width, fan_in))
        now, then = then, now
    keep = np.float32(1 - rate * optimizer.decay)
    move = np.float32(rate * optimizer.kernel_rate * np.sqrt(max(width, fan_in) / fan_in))
    for k in range(len(flat)):
        flat[k] = keep * flat[k] + move * now[k]
