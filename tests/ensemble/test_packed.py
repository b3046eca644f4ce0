import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgen.ensemble._folds import Folds
from skgen.ensemble._packed import Budget, first_weights, forward, network_inputs
from skgen.ensemble._packed_keras import PackedNetworks, _orthogonalized
from skgen.neural._tensorflow import keras


def random_members(n_features, n_members):
    rng = np.random.default_rng(0)
    weights = first_weights(n_features, Budget(n_members, 8, 6, 1), rng)
    return {name: w + rng.normal(0, 0.3, w.shape).astype(w.dtype) for name, w in weights.items()}


@pytest.mark.parametrize("n_features", [3, 60])
def test_keras_and_numpy_predict_alike(n_features):
    weights = random_members(n_features, 4)
    inputs = network_inputs(np.random.default_rng(1).normal(size=(24, n_features)))
    batch = inputs.reshape(4, 6, -1).astype(np.float32)
    model = PackedNetworks(weights, 6)
    model.set_weights([*weights.values(), np.ones(())])
    expected = forward(np, weights, batch.mT)
    assert expected.std() > 0.1
    assert_allclose(model(batch), expected, atol=1e-4)
    assert not np.allclose(model(batch, training=True), expected, atol=0.01)


@pytest.mark.parametrize("shape", [(3, 8, 20), (3, 20, 8)])
def test_update_has_even_singular_values(shape):
    rng = np.random.default_rng(0)
    gradient = rng.normal(size=shape) * np.geomspace(1, 10, shape[2]) * [[[1e-3]], [[1]], [[1e3]]]
    update = _orthogonalized(keras.ops.convert_to_tensor(gradient, "float32")).numpy()
    values = np.linalg.svd(update, compute_uv=False) / 20**0.5
    assert values.min() > 0.6
    assert values.max() < 1.25


@pytest.mark.parametrize("groups", [None, np.arange(50) // 2, np.arange(50) % 3])
def test_each_row_is_predicted_by_a_member_that_saw_neither_it_nor_its_group(groups):
    folds = Folds(50, groups, 5, np.random.default_rng(0))
    weights = first_weights(1, Budget(5, 8, 6, 1), np.random.default_rng(0))
    weights["bias_output"][:, 0] = range(5)  # so that each member predicts its own number
    member = folds.predict(weights, network_inputs(np.zeros((50, 1)))).astype(int)
    seen, groups = folds.batches(200), np.arange(50) if groups is None else groups
    for row in range(50):
        assert groups[row] not in groups[seen[member[row]]]
    assert_array_equal(np.unique(seen), range(50))
