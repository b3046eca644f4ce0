"""Each kind of member against an outside oracle, and against its own saved form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import mean_tweedie_deviance
from sklearn.tree import DecisionTreeRegressor

from skgen.ensemble import _network_kernels as kernels
from skgen.ensemble._blend import forecast
from skgen.ensemble._folds import Folds
from skgen.ensemble._gradient import pulls
from skgen.ensemble._linear import LinearMembers
from skgen.ensemble._loss import Link, Loss, Targets
from skgen.ensemble._networks import NetworkMembers
from skgen.ensemble._predictors import Inputs
from skgen.ensemble._settings import choose_settings
from skgen.ensemble._tree_kernels import Forest, boost
from skgen.ensemble._trees import TreeMembers

N, IDENTITY, N_LEVELS = 300, Link(False, 0.0, 1.0, 0.0), np.array([6])
RNG = np.random.default_rng(0)
INPUTS = Inputs(RNG.normal(size=(N, 3)), RNG.integers(5, size=(N, 1), dtype=np.int32))
Y = INPUTS.numbers[:, 0] + np.sin(2 * INPUTS.numbers[:, 1]) + INPUTS.levels[:, 0] % 2
TARGETS = Targets.of(IDENTITY, Y, np.ones(N), np.full(N, np.inf))
SETTINGS = choose_settings(N, effort=1)
FOLDS = Folds(np.arange(N), 4, np.random.default_rng(0))


@pytest.fixture(scope="module")
def linear():
    return LinearMembers(INPUTS, N_LEVELS, FOLDS).fit(TARGETS, 20)


@pytest.fixture(scope="module")
def networks(linear):
    rng, gains = np.random.default_rng(0), np.ones((4, 5))
    members = NetworkMembers(INPUTS, N_LEVELS, gains, FOLDS, SETTINGS.networks, rng)
    return members, members.train(linear.summaries, TARGETS, np.full(40, 0.05), 0.2)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_deviance_and_its_slope(power):
    y, link = np.exp(Y), Link(True, 2.0, 0.7, power)
    loss, score = Loss.named("tweedie", power), RNG.normal(size=N).astype(np.float32)
    assert_allclose(loss(y, link(score)).mean(), mean_tweedie_deviance(y, link(score), power=power))
    pull, stiffness = np.empty((2, N), np.float32)
    pulls(Targets.of(link, y, np.ones(N), np.full(N, np.inf)), 0, score, pull, stiffness)
    ends = [loss(y / 2, link(score.astype(float) + step) / 2) for step in (1e-5, -1e-5)]
    assert_allclose(-2 * 0.7**2 * pull, (ends[0] - ends[1]) / 2e-5, rtol=1e-3, atol=1e-5)


def test_linear_member_is_bayesian_ridge():
    numbers = Inputs(INPUTS.numbers, INPUTS.levels[:, :0])
    state = LinearMembers(numbers, N_LEVELS[:0], FOLDS).fit(TARGETS, 30).members.state
    expected = BayesianRidge().fit(INPUTS.numbers[FOLDS.kept[0]], Y[FOLDS.kept[0]])
    assert_allclose(state["coefficients"][0], expected.coef_, atol=1e-3)


def test_label_reaches_neither_its_own_summary_nor_its_own_fold(linear):
    row = np.flatnonzero(FOLDS.fold == 0)[0]
    changed = TARGETS._replace(y=TARGETS.y + np.float32(5) * (np.arange(N) == row))
    other = LinearMembers(INPUTS, N_LEVELS, FOLDS).fit(changed, 20)
    assert_allclose(other.summaries[0], linear.summaries[0])
    moves = abs(other.summaries[1][1] - linear.summaries[1][1])
    peers = (INPUTS.levels[:, 0] == INPUTS.levels[row, 0]) & (FOLDS.fold > 1)
    assert moves[row] < 0.5 * moves[peers].mean()


def test_stump_is_scikit_learns():
    bins = np.random.default_rng(1).integers(20, size=(3, N), dtype=np.uint8)
    y = Y + (bins[1] > 6)
    forest = Forest(
        np.arange(3).reshape(1, 1, 3),
        np.zeros(1, int),
        np.zeros((1, 1), np.int32),
        np.zeros((1, 1), np.uint8),
        np.zeros((1, 2), np.float32),
    )
    score, targets = np.zeros(N, np.float32), TARGETS._replace(y=y.astype(np.float32))
    boost(
        bins,
        bins.min(axis=1),
        bins.max(axis=1),
        targets,
        score,
        N,
        N,
        1.0,
        0.0,
        forest,
        np.zeros(3),
    )
    assert_allclose(
        score, DecisionTreeRegressor(max_depth=1).fit(bins.T, y).predict(bins.T), atol=1e-5
    )


@pytest.mark.parametrize("kind", ["linear", "trees", "networks"])
def test_saved_member_predicts_its_fold_as_in_training(linear, networks, kind):
    members = TreeMembers(INPUTS.numbers, FOLDS, np.random.default_rng(0))
    trees = members.fit(linear.summaries, TARGETS, SETTINGS.scouts, lambda s: np.mean((s - Y) ** 2))
    kinds = {"linear": linear.members, "trees": trees.members, "networks": networks[1]}
    blend = {
        name: {key: v if key in ("slots", "waved") else v[:1] for key, v in own.state.items()}
        for name, own in kinds.items()
    }
    blend |= {"link": IDENTITY._asdict(), "limits": (-np.inf, np.inf), "correction": (1, 0)}
    blend |= {"shares": {kind: 1.0}, "edges": members.edges}
    oof = kinds[kind].oof
    rows = np.flatnonzero(FOLDS.fold == 0)
    assert np.corrcoef(oof, Y)[0, 1] > 0.7
    assert_allclose(forecast(blend, INPUTS.take(rows)).mean, oof[rows], atol=1e-3)


def test_gradient_is_that_of_automatic_differentiation(linear, networks):
    import tensorflow as tf

    network = networks[0]._networks[0]
    weights, layout, batch = network._weights, network._layout, network._batch
    rows, noise = FOLDS.kept[0][: batch.score.shape[1]], 1 + network._noise / 2
    summary = np.ascontiguousarray(linear.summaries[0].T)
    table = kernels.Table(INPUTS.numbers.astype(np.float32), summary, INPUTS.levels)
    kernels.forward(weights, layout, table, rows, noise, batch)
    batch.score[1] = Y[rows] - batch.score[0]
    kernels.backward(weights, layout, batch, network._pull)

    def fields(record):
        return [*record[1:-1], *record.kernels]

    variables = [tf.Variable(values) for values in fields(weights)]
    scale, embedding, mix, biases, output, *matrices = variables
    plain = np.hstack([table.numbers, summary])[rows].T
    turns = plain[layout.waved, None] * layout.frequency[..., None] + layout.phase[..., None]
    turns -= np.rint(turns)
    with tf.GradientTape() as tape:
        columns = tf.concat([plain, tf.gather(embedding, batch.entries.astype(int))], 0)
        mixed = tf.reshape(mix, (len(turns), 4, 8)) @ (turns * (8 - 16 * abs(turns)))
        mixed *= tf.gather(scale, layout.waved)[:, None, None]
        x = tf.concat([scale[:, None] * columns, tf.reshape(mixed, (-1, len(rows)))], 0)
        for layer, matrix in enumerate(matrices):
            x = noise[layer] * tf.nn.silu(matrix @ x + biases[layer][:, None])
        score = tf.tensordot(output[:-1], x, 1) / len(x) ** 0.5 + output[-1]
        loss = tf.reduce_sum((score - Y[rows]) ** 2) / 2
    for pull, gradient in zip(fields(network._pull), tape.gradient(loss, variables), strict=True):
        expected = -tf.convert_to_tensor(gradient).numpy()
        assert abs(expected).max() > 0
        assert_allclose(pull, expected, atol=2e-3 * abs(expected).max())
