"""Nonlinear regression without starting values.

Each round screens random starts and descends from the best. After the first, most starts are good
fits with a few constants drawn anew, which lets one peak, decay or cycle of several find its place.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._operators import OPERATORS
from .._program import Program, fold
from ._descent import Descent, Goal, polished
from ._form import Form, leaf_reader, linearize
from ._starts import draw_starts


class Effort(NamedTuple):
    """How hard to look; chosen on the synthetic laws of ``benchmarks.templates``."""

    rows: int = 400  # that the rounds see
    starts: int = 1500  # screened in a round
    descents: int = 48  # in a round
    steps: int = 30  # of a descent
    kept: int = 4  # fits that the next round varies
    patience: int = 8  # the most rounds without a gain; fewer for fewer nonlinear constants
    rounds: int = 40
    gain: float = 1e-3  # the share of the loss that counts as one


EFFORT = Effort()
SUSPICION = 2.0  # times the loss, for a fit with a pole between rows or a cycle shorter than them
SAME = 1e-7  # predictions this close, in standard deviations of the labels, are equal
CHUNK_CELLS = 2**15


def fit_form(
    program: Program,
    names: list[str],
    goal: Goal,
    seed: int,
    watch: Callable[[Form], bool] = lambda form: False,
) -> Form:
    """Find a program's best constants; `watch` sees each round's best, and may end the rounds."""
    form = Form(program, names, np.zeros(len(names)))
    if not names:
        watch(form)
        return form
    rng, n = np.random.default_rng(seed), len(goal.rows.y)
    sample = goal.plain(np.sort(rng.permutation(n)[: EFFORT.rows]))
    descent = Descent(program, len(names), sample)
    kept, losses, idle = np.empty((0, len(names))), np.empty(0), 0
    with np.errstate(all="ignore"):
        for _ in range(EFFORT.rounds):
            before = losses.min(initial=np.inf)
            starts = np.vstack([kept, _promising(descent, kept, n, rng)])
            values, losses = descent.descend(starts, EFFORT.steps, 0.3, EFFORT.gain / 100)
            kept, losses = _best_distinct(values, losses * _suspicion(descent, values))
            if not len(kept):
                continue
            idle = 0 if losses[0] < before * (1 - EFFORT.gain) - 1e-20 else idle + 1
            form = form._replace(values=kept[0])
            if watch(form) or idle >= min(len(descent.nonlinear), EFFORT.patience):
                break
        return _plainest(polished(form, goal), descent) if len(kept) else form


def _promising(
    descent: Descent, kept: np.ndarray, n_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw starts, and return some with a low loss once their linear constants are fitted."""
    goal, nonlinear = descent.goal, descent.nonlinear
    X, y, weight = goal.rows
    n_starts = EFFORT.starts if nonlinear else 1
    starts = draw_starts(descent.program, kept.shape[1], X, y, n_rows, n_starts, rng)
    groups = [starts]
    if len(kept) and len(nonlinear) > 1:
        # Constants that are written next to each other tend to belong to one term.
        first = rng.integers(-1, len(nonlinear), (n_starts, 1))
        place = np.arange(len(nonlinear)) - first
        anew = (place >= 0) & (place <= rng.integers(3, size=(n_starts, 1)) + (first < 0))
        parents = kept[np.minimum(rng.geometric(0.5, n_starts), len(kept)) - 1]
        parents[:, nonlinear] = np.where(anew, starts[:, nonlinear], parents[:, nonlinear])
        groups = [starts[: n_starts // 3], parents[n_starts // 3 :]]
    # A wild label would decide the linear constants of every start.
    tame = 1 if np.isinf(goal.objective.loss.knee) else np.maximum(abs(goal.objective.y_true), 3)
    chosen = []
    for group in groups:
        chunks = np.array_split(group, -(-len(group) * len(y) // CHUNK_CELLS))
        fits = [descent.project(chunk, np.sqrt(weight) / tame, y) for chunk in chunks]
        values = np.vstack([values for values, _ in fits])
        order = np.argsort(np.concatenate([goal.loss(predicted) for _, predicted in fits]))
        # The best are much alike, so the ranks spread over the better half.
        share = np.linspace(0, 1, EFFORT.descents // len(groups))
        ranks = np.arange(len(share)) + (share**4 * len(group) / 2).astype(int)
        chosen.append(values[order[ranks[ranks < len(group)]]])
    return np.vstack(chosen)


def _best_distinct(values: np.ndarray, losses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(losses)[: np.isfinite(losses).sum()]
    distinct = np.diff(losses[order], prepend=-np.inf) > EFFORT.gain * losses[order]
    best = order[distinct][: EFFORT.kept]
    return values[best], losses[best]


def _suspicion(descent: Descent, values: np.ndarray) -> np.ndarray:
    """Return the factor on each set's loss, which is above 1 if it may fit the rows by a trick."""
    factor = np.ones(len(values))

    def apply(name: str, arguments: list[Any]) -> Any:
        last = np.atleast_2d(arguments[-1])
        if name == "quotient":
            factor[...] = np.where(
                (last.min(axis=1) < 0) & (last.max(axis=1) > 0), SUSPICION, factor
            )
        if name in ("sin", "cos") and last.shape[1] > 1:
            gaps = np.diff(np.sort(last, axis=1), axis=1)
            factor[...] = np.where(((gaps == 0) | (gaps > np.pi)).all(axis=1), SUSPICION, factor)
        return OPERATORS[name].function(*arguments)

    fold(descent.program, leaf_reader(descent.goal.rows.X, values.T[..., None]), float, apply)
    return factor


def _plainest(form: Form, descent: Descent) -> Form:
    """Among constants that give the same curve, choose by a rule and not by the seed.

    The rule prefers positive constants, phases between -pi and pi, and like terms in rising order.
    """
    goal, nonlinear, eye = descent.goal, descent.nonlinear, np.eye(len(form.names))
    curve = linearize(form.program, goal.rows.X, form.values)[0]

    def alike(candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, predicted = descent.project(candidates, np.ones(len(curve)), curve)
        return values, abs(predicted - curve).max(axis=1) < SAME * goal.scaling.y_scale

    def wrapped(values: np.ndarray) -> np.ndarray:
        return np.where(is_phase, (values + np.pi) % (2 * np.pi) - np.pi, values)

    def rank(values: np.ndarray) -> tuple[float, ...]:
        negative = (values < 0) & ~is_phase
        return (negative[nonlinear].sum(), negative.sum(), *values[nonlinear])

    if not nonlinear:
        return form
    turned, nudged = (alike(form.values + by * eye)[1] for by in (2 * np.pi, 1))
    is_phase = turned & ~nudged
    best = wrapped(form.values)
    while True:
        candidates = _symmetries(best, nonlinear)
        candidates = np.vstack([candidates, *(candidates + np.pi * one for one in eye[is_phase])])
        values, same = alike(wrapped(candidates))
        plainer = min([best, *values[same]], key=rank)
        if np.allclose(plainer[nonlinear], best[nonlinear], rtol=1e-9, atol=0):
            return form._replace(values=best)
        best = plainer


def _symmetries(values: np.ndarray, nonlinear: list[int]) -> np.ndarray:
    """Return the values as they are, with short runs negated, and with two runs exchanged."""
    variants = [values]
    for length in range(1, 4):
        runs = [nonlinear[i : i + length] for i in range(len(nonlinear) - length + 1)]
        for run in runs:
            variants.append(values.copy())
            variants[-1][run] *= -1
        for first, second in combinations(runs, 2):
            if first[-1] < second[0]:
                variants.append(values.copy())
                variants[-1][first + second] = values[second + first]
    return np.array(variants)
