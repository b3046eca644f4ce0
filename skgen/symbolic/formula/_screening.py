"""Score tests: how much a new feature at each place in a formula would lower the loss.

A change that starts with a coefficient of 0 moves the predictions along a known direction. The
part of that direction which the present constants cannot imitate gives the change's gain, for
about a hundredth of the cost of fitting it.
"""

import numpy as np

from ..._core import vector_math as vector
from ..._core.jit import kernel, summing_kernel
from .._machine import BLOCK, STRIDE, Table, aligned
from ._algebra import add_products, cholesky, solve_lower
from ._derivatives import linearize
from ._tape import Tape

PAIRS_AT_ONCE = 6


@kernel
def directions(
    tape: Tape, table: Table, width: float, places: np.ndarray, multiplies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the whole least-squares system, and the effect of a change at each place.

    A place is a register, which is either added to or, where it `multiplies`, scaled.
    """
    n = table.columns.shape[1]
    registers, adjoints = aligned(len(tape.code), STRIDE), aligned(len(tape.code), STRIDE)
    block = aligned(len(tape.fitted) + 1, STRIDE)
    system, effects = aligned(len(block), n), aligned(len(places), n)
    for start in range(0, n, BLOCK):
        size = min(BLOCK, n - start)
        linearize(tape, table, start, size, width, registers, adjoints, block)
        for row in range(len(block)):
            out = system[row, start:]
            for i in range(size):
                out[i] = block[row, i]
        for row in range(len(places)):
            out, adjoint, value = (
                effects[row, start:],
                adjoints[places[row]],
                registers[places[row]],
            )
            for i in range(size):
                out[i] = adjoint[i] * (value[i] if multiplies[row] else 1.0)
    return system, effects


@summing_kernel
def _times_shifted(values: np.ndarray, other: np.ndarray, shift: float, out: np.ndarray) -> float:
    """Write ``values * (other + shift)`` to `out`, and return its squared length."""
    norm = 0.0
    for i in range(len(out)):
        out[i] = values[i] * (other[i] + shift)
        norm += out[i] * out[i]
    return norm


@kernel
def rough_gains(system: np.ndarray, effects: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Rank every pair of a place and a standardized feature, ignoring the other constants."""
    n = system.shape[1]
    pull, target, zeros = aligned(len(effects), n), system[-1], np.zeros(n)
    for place in range(len(effects)):
        norm = _times_shifted(effects[place], zeros, 1.0, pull[place])
        _times_shifted(effects[place], target, 0.0, pull[place])
        scale = 1 / np.sqrt(norm + 1e-300)
        for i in range(n):
            pull[place, i] *= scale
    gains = np.zeros((len(features), len(effects)))
    add_products(features, pull, n, gains, n < 0)
    return gains


@kernel
def exact_gains(
    system: np.ndarray,
    effects: np.ndarray,
    features: np.ndarray,
    offsets: np.ndarray,
    pairs: np.ndarray,
) -> np.ndarray:
    """Return the share of the squared residual that each pair would remove.

    A pair is ``feature * len(effects) + place``; `offsets` undo the features' centring.
    """
    n_fitted, n = len(system) - 1, system.shape[1]
    gram = np.zeros((n_fitted + 1, n_fitted + 1))
    add_products(system, system, n, gram, n > 0)
    factor = cholesky(gram, 1e-10)
    changes, gains = aligned(PAIRS_AT_ONCE, n), np.zeros(len(pairs))
    overlap, norms = np.zeros((len(pairs), n_fitted + 1)), np.zeros(len(pairs))
    for first in range(0, len(pairs), PAIRS_AT_ONCE):
        count = min(PAIRS_AT_ONCE, len(pairs) - first)
        for k in range(count):
            feature, place = divmod(pairs[first + k], len(effects))
            norms[first + k] = _times_shifted(
                effects[place], features[feature], offsets[feature], changes[k]
            )
        add_products(changes[:count], system, n, overlap[first:], n < 0)
    for k in range(len(pairs)):
        solve_lower(factor, overlap[k], n_fitted)
        novelty, pull = norms[k], overlap[k, n_fitted]
        for j in range(n_fitted):
            novelty -= overlap[k, j] ** 2
            pull -= overlap[k, j] * factor[n_fitted, j]
        if novelty > 1e-8 * norms[k]:
            gains[k] = pull * pull / (novelty * gram[n_fitted, n_fitted])
    return gains


@summing_kernel
def strongest_wave(x: np.ndarray, residuals: np.ndarray, speeds: np.ndarray) -> tuple[float, float]:
    """Return the two numbers of the ``cos(speed * x + phase)`` that is most like the residuals."""
    best, strength = (speeds[0], 0.0), 0.0
    for speed in speeds:
        even = odd = 0.0
        for i in range(len(x)):
            even += residuals[i] * vector.cos(speed * x[i])
            odd += residuals[i] * vector.sin(speed * x[i])
        if even * even + odd * odd > strength:
            best, strength = (speed, -np.arctan2(odd, even)), even * even + odd * odd
    return best
