"""The thesis' probability score of a test row."""

import numpy as np

BLOCK_CELLS = 2**16  # of the test-by-train kernel; small enough to stay in the CPU's cache
BLOCK_TRAIN_ROWS = 1024


def row_probabilities(
    train_points: np.ndarray,
    train_loss: np.ndarray,
    train_weight: np.ndarray,
    test_points: np.ndarray,
    test_loss: np.ndarray,
) -> np.ndarray:
    """Return ``p*`` of each test row [4.1]; points are standardized ``(x, y)`` rows."""
    # Two more columns make one matrix product give |a|^2 + |b|^2 - 2 a.b.
    train_norm = np.einsum("ij,ij->i", train_points, train_points)
    test_norm = np.einsum("ij,ij->i", test_points, test_points)
    train_side = np.column_stack([-2 * train_points, train_norm, np.ones_like(train_norm)])
    test_side = np.column_stack([test_points, np.ones_like(test_norm), test_norm])
    total = np.zeros(len(test_loss))
    test_step = BLOCK_CELLS // min(len(train_loss), BLOCK_TRAIN_ROWS)
    for j in range(0, len(train_loss), BLOCK_TRAIN_ROWS):
        train = slice(j, j + BLOCK_TRAIN_ROWS)
        for i in range(0, len(test_loss), test_step):
            test = slice(i, i + test_step)
            squared_distance = test_side[test] @ train_side[train].T
            kernel = _kernel(test_loss[test, None] - train_loss[train], squared_distance)
            total[test] += kernel @ train_weight[train]
    return np.clip(total / train_weight.sum(), np.finfo(np.float64).tiny, 1.0)


def _kernel(loss_gap: np.ndarray, squared_distance: np.ndarray) -> np.ndarray:
    """Return ``exp(-|l_0 - l_i| / (1 + |z_0 - z_i|))``, reusing both arguments' memory."""
    distance = np.sqrt(np.abs(squared_distance, out=squared_distance), out=squared_distance)
    np.abs(loss_gap, out=loss_gap)
    loss_gap /= np.subtract(-1, distance, out=distance)
    return np.exp(loss_gap, out=loss_gap)
