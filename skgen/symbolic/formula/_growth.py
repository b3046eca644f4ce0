"""Larger formulas, proposed where the score tests promise the most."""

from collections.abc import Iterator
from random import Random

import numpy as np

from ._expression import (
    EXP,
    GROUP,
    LOG,
    Factor,
    Product,
    Sum,
    Term,
    spliced,
    with_sum,
)
from ._features import Pool, draw
from ._levenberg import typical_residual
from ._screening import directions, exact_gains, rough_gains
from ._tape import Place, record_with_places
from ._task import Task
from ._tuning import Tuning

NEARLY_ZERO = 1e-9  # a power that changes nothing yet, and is fitted


def grown(
    formula: Sum, loss: float, task: Task, pool: Pool, room: int, rng: Random
) -> Iterator[Sum]:
    """Yield formulas that equal the parent until they are fitted, the most promising first."""
    (tape, places), tuning = record_with_places(formula), task.tuning
    if not tuning.grow_inside:
        places = places[-1:]
    elif len(formula) > 1:  # the whole formula can be scaled too
        places.append(Place((), (Term(1.0, (Factor(GROUP, formula),)),), 0, len(tape.code) - 1))
    registers = np.array([place.register for place in places])
    multiplies = np.array([place.position >= 0 for place in places])
    width = tuning.smoothing * typical_residual(task.table, loss + task.floor)
    system, effects = directions(tape, task.table, width, registers, multiplies)
    rough = abs(rough_gains(system, effects, pool.values))
    rough[0] = np.inf  # the constant has no rough score
    rough[1 : pool.n_plain] *= tuning.plain_boost
    rough[pool.sizes > room] = 0
    count = min(rough.size, tuning.exact_budget // (len(system) + 4) + len(places))
    pairs = np.argpartition(rough, -count, axis=None)[-count:]
    gains = exact_gains(system, effects, pool.values, pool.offsets, pairs)
    worth = gains / (pool.sizes[pairs // len(places)] + 4) ** rng.random()
    for pair in pairs[np.argsort(-worth, kind="stable")].tolist():
        feature, place = divmod(pair, len(places))
        path, inner, position, _ = places[place]
        if position < 0:
            inner += (Term(0.0, pool.features[feature]),)
            if not path and rng.getrandbits(1):
                inner += (Term(0.0),)
        else:
            coefficient, factors, _ = inner[position]
            factor = _neutral_factor(pool.features[feature], tuning, rng)
            inner = spliced(inner, position, Term(coefficient, (*factors, factor)))
        yield with_sum(formula, path, inner)


def _neutral_factor(feature: Product, tuning: Tuning, rng: Random) -> Factor:
    """Return one of the factors that start as ``1 + 0 * feature``."""
    is_log = len(feature) == 1 and feature[0][::2] == (LOG, 1)
    if is_log and rng.random() < tuning.log_as_power_share:
        return Factor(GROUP, feature[0].argument, NEARLY_ZERO)
    line = Term(1.0), Term(0.0, feature)
    match draw(rng, tuning.neutral_factors):
        case "times":
            return Factor(GROUP, line)
        case "over":
            return Factor(GROUP, line, -1.0)
        case "root":  # just off a round power, so that the power is fitted
            return Factor(GROUP, line, rng.choice((-1.01, -0.51, 0.51)))
    return Factor(EXP, (Term(0.0), Term(0.0, feature)))
