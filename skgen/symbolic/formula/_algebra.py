"""Small dense linear algebra, whose results do not depend on a BLAS or its threads."""

import numpy as np

from ..._core.jit import kernel, summing_kernel


@summing_kernel
def add_products(
    left: np.ndarray, right: np.ndarray, size: int, out: np.ndarray, lower: bool
) -> None:
    """Add ``left[:, :size] @ right[:, :size].T`` to `out`, or at least its `lower` triangle.

    Three rows of each side go through the loop together, which saves two loads in three.
    """
    n_left, n_right = len(left), len(right)
    for i in range(0, n_left, 3):
        a0, a1, a2 = left[i], left[min(i + 1, n_left - 1)], left[min(i + 2, n_left - 1)]
        for j in range(0, i + 1 if lower else n_right, 3):
            b0, b1, b2 = right[j], right[min(j + 1, n_right - 1)], right[min(j + 2, n_right - 1)]
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
            for k in range(size):
                s00, s01, s02 = s00 + a0[k] * b0[k], s01 + a0[k] * b1[k], s02 + a0[k] * b2[k]
                s10, s11, s12 = s10 + a1[k] * b0[k], s11 + a1[k] * b1[k], s12 + a1[k] * b2[k]
                s20, s21, s22 = s20 + a2[k] * b0[k], s21 + a2[k] * b1[k], s22 + a2[k] * b2[k]
            tile = s00, s01, s02, s10, s11, s12, s20, s21, s22
            for di in range(min(3, n_left - i)):
                for dj in range(min(3, n_right - j)):
                    out[i + di, j + dj] += tile[3 * di + dj]


@summing_kernel
def solve_lower(factor: np.ndarray, vector: np.ndarray, size: int) -> None:
    """Overwrite ``vector[:size]`` with its solution for a lower triangle."""
    for i in range(size):
        total = vector[i]
        for k in range(i):
            total -= factor[i, k] * vector[k]
        vector[i] = total / factor[i, i]


@kernel
def cholesky(gram: np.ndarray, damping: float) -> np.ndarray:
    """Factor a lower triangle whose diagonal is first raised by the share `damping`.

    A row that adds nothing gets an infinite pivot, so that its unknown comes out as 0.
    """
    factor = gram.copy()
    for i in range(len(gram)):
        solve_lower(factor, factor[i], i)
        pivot = gram[i, i] * (1 + damping)
        for k in range(i):
            pivot -= factor[i, k] ** 2
        factor[i, i] = np.sqrt(pivot) if pivot > 1e-15 * gram[i, i] else np.inf
    return factor


@kernel
def least_squares(gram: np.ndarray, damping: float) -> np.ndarray:
    """Solve damped normal equations, from the Gram matrix of the regressors and the target."""
    n = len(gram) - 1
    factor = cholesky(gram, damping)
    solution = factor[n, :n].copy()
    for i in range(n - 1, -1, -1):
        solution[i] /= factor[i, i]
        for k in range(i):
            solution[k] -= factor[i, k] * solution[i]
    return solution
