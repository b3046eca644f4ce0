"""One linear member's coordinate descent, and its summary of the categories."""

import numpy as np

from .._core.jit import kernel
from ._gradient import loop_kernel, pulls, vector_kernel
from ._loss import Targets

PENALTY_RANGE = 1e-4, 1e5
LABEL_SHARE = 0.5
PRIOR_ROWS = 3  # by which a level's mean label is shrunk


@vector_kernel
def descend(
    chosen: np.ndarray,  # (r, n): columns that are hardly penalized
    columns: np.ndarray,  # (m, n)
    levels: np.ndarray,  # (q, n); column j has the levels from bounds[j] to bounds[j + 1]
    bounds: np.ndarray,
    targets: Targets,
    n_sweeps: int,
    coefficients: np.ndarray,  # the intercept, then one for each of `chosen` and `columns`
    effects: np.ndarray,
    penalties: np.ndarray,  # of the coefficients, then of each category column
    rows: np.ndarray,  # (4, n): each row's score, residual step, stiffness and leverage
) -> None:
    """Sweep over the coordinates, with the loss replaced by a parabola before each sweep."""
    score, step, stiffness, leverage = rows[0], rows[1], rows[2], rows[3]
    n, sums = len(score), np.zeros((2, len(effects)))
    freedom, size = np.zeros(len(penalties)), np.zeros(len(penalties))
    for _ in range(n_sweeps):
        pulls(targets, 0, score, step, stiffness)
        damping = np.float32(targets.spread / 2 if targets.log else 0)
        total = mass = count = 0.0
        for i in range(n):
            # Under the log link, a label that is many times its prediction would overshoot.
            stiffness[i] = max(stiffness[i], damping * step[i])
            total += step[i]
            mass += stiffness[i]
            count += targets.weight[i] > 0
        shift = np.float32(total / (mass + 1e-30))
        coefficients[0] += shift
        for i in range(n):
            step[i] /= stiffness[i] + np.float32(1e-30)
            score[i] += step[i]  # the sweep's goal; what it leaves undone is taken off below
            step[i] -= shift
            leverage[i] = 0
        freedom[0] = size[0] = 0
        for j in range(len(chosen)):
            slight = PENALTY_RANGE[0] * mass + 1e-12
            before = coefficients[1 + j]
            coefficients[1 + j] += _fit_column(
                chosen[j], before, slight, step, stiffness, leverage
            )[0]
        for j in range(len(columns)):
            k = 1 + len(chosen) + j
            shift, share = _fit_column(
                columns[j], coefficients[k], penalties[0], step, stiffness, leverage
            )
            coefficients[k] += shift
            freedom[0] += share
            size[0] += coefficients[k] ** 2
        for j in range(len(levels)):
            freedom[j + 1], size[j + 1] = _fit_levels(
                levels[j],
                bounds[j],
                bounds[j + 1],
                effects,
                penalties[j + 1],
                step,
                stiffness,
                sums,
            )
        noise, left = 0.0, count - 1 - len(chosen)
        for i in range(n):
            score[i] -= step[i]
            noise += stiffness[i] * step[i] * step[i]
        for j in range(len(penalties)):
            left -= freedom[j]
        noise /= max(left, 0.2 * count) + 1e-9
        for j in range(len(penalties)):
            evident = (freedom[j] * noise + 1e-30) / (size[j] + 1e-30)
            penalties[j] = min(max(evident, PENALTY_RANGE[0] * mass / n + 1e-12), PENALTY_RANGE[1])


@loop_kernel
def _fit_column(
    x: np.ndarray,
    coefficient: float,
    penalty: float,
    step: np.ndarray,
    stiffness: np.ndarray,
    leverage: np.ndarray,
) -> tuple[np.float32, np.float32]:
    """Return the change in a coefficient, and the share of a degree of freedom that it uses."""
    moment = square = np.float32(0)
    for i in range(len(x)):
        moment += stiffness[i] * x[i] * step[i]
        square += stiffness[i] * x[i] * x[i]
    inverse = np.float32(1 / (square + penalty))
    shift = np.float32((moment - penalty * coefficient) * inverse)
    for i in range(len(x)):
        step[i] -= shift * x[i]
        leverage[i] += inverse * stiffness[i] * x[i] * x[i]
    return shift, square * inverse


@loop_kernel
def _fit_levels(
    level: np.ndarray,
    first: int,
    end: int,
    effects: np.ndarray,
    penalty: float,
    step: np.ndarray,
    stiffness: np.ndarray,
    room: np.ndarray,
) -> tuple[float, float]:
    """Update one column's effects; return their degrees of freedom and their sum of squares."""
    sums, masses, freedom, size = room[0], room[1], 0.0, 0.0
    for c in range(first, end):
        sums[c] = masses[c] = 0
    for i in range(len(level)):
        sums[np.uint32(level[i])] += stiffness[i] * step[i]
        masses[np.uint32(level[i])] += stiffness[i]
    for c in range(first, end):
        sums[c] = (sums[c] - penalty * effects[c]) / (masses[c] + penalty)
        effects[c] += sums[c]
        freedom += masses[c] / (masses[c] + penalty)
        size += effects[c] ** 2
    for i in range(len(level)):
        step[i] -= sums[np.uint32(level[i])]
    return freedom, size


@kernel
def summarize(
    levels: np.ndarray,
    bounds: np.ndarray,
    fold: np.ndarray,
    n_folds: int,
    effects: np.ndarray,
    penalties: np.ndarray,
    rows: np.ndarray,
    means: np.ndarray,
    summary: np.ndarray,
) -> None:
    """Write each level's mean label, and each row's `summary` as if its label were unknown.

    A level's mean is halfway between that of its labels and of their residuals from the other
    columns. In the summary, a row's whole fold is left out of the levels' means and effects.
    """
    score, step, stiffness, leverage = rows[0], rows[1], rows[2], rows[3]
    n, center, mass = len(score), 0.0, 1e-30
    for i in range(n):
        summary[0, i] = score[i] - step[i] * leverage[i] / max(1 - leverage[i], 0.1)
        center += stiffness[i] * (score[i] + step[i])
        mass += stiffness[i]
    center, prior = center / mass, PRIOR_ROWS * mass / n
    for j in range(len(levels)):
        # For each level, by fold and then in all: the mass, the residuals and the labels.
        sums = np.zeros((bounds[j + 1] - bounds[j], n_folds + 1, 3))
        for i in range(n):
            c, residual = levels[j, i] - bounds[j], step[i] + effects[levels[j, i]]
            label = LABEL_SHARE * (score[i] + step[i] - center) + (1 - LABEL_SHARE) * residual
            for part in fold[i], np.int64(n_folds):
                sums[c, part, 0] += stiffness[i]
                sums[c, part, 1] += stiffness[i] * residual
                sums[c, part, 2] += stiffness[i] * label
        square = 0.0
        for i in range(n):
            c, own = levels[j, i] - bounds[j], fold[i]
            summary[j + 1, i] = sums[c, n_folds, 2] / (sums[c, n_folds, 0] + prior)
            if stiffness[i] > 0:
                others = max(sums[c, n_folds, 0] - sums[c, own, 0], 0.0)
                effect = (sums[c, n_folds, 1] - sums[c, own, 1]) / (others + penalties[j + 1])
                summary[0, i] += effect - effects[levels[j, i]]
                summary[j + 1, i] = (sums[c, n_folds, 2] - sums[c, own, 2]) / (others + prior)
                square += summary[j + 1, i] ** 2
        scale = 1 / np.sqrt(square / n + 0.01)
        for i in range(n):
            summary[j + 1, i] *= scale
        for c in range(len(sums)):
            means[bounds[j] + c] = scale * sums[c, n_folds, 2] / (sums[c, n_folds, 0] + prior)
