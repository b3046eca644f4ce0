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
    sums,
    with_sum,
)
from ._features import Pool
from ._levenberg import typical_residual
from ._screening import directions, exact_gains, rough_gains
from ._tape import Recorder
from ._task import SMOOTHING, Task

EXACT_BUDGET = 3000  # pairs that get the exact test, times the constants that it must allow for
NEARLY_ZERO = 1e-9  # a power that changes nothing yet, and is fitted


def grown(
    formula: Sum, loss: float, task: Task, pool: Pool, room: int, rng: Random
) -> Iterator[Sum]:
    """Yield formulas that equal the parent until they are fitted, the most promising first."""
    recorder = Recorder(formula)
    places, registers = [], []
    for (path, inner), (total, products) in zip(sums(formula), recorder.registers, strict=True):
        for position, register in enumerate([total, *products], start=-1):
            if register >= 0:
                places.append((path, inner, position))
                registers.append(register)
    if len(formula) > 1:  # the whole formula can be scaled too
        places.append(((), (Term(1.0, (Factor(GROUP, formula),)),), 0))
        registers.append(registers[0])
    multiplies = np.array([position >= 0 for _, _, position in places])
    width = SMOOTHING * typical_residual(task.table, loss + task.floor)
    system, effects = directions(recorder.tape, task.table, width, np.array(registers), multiplies)
    rough = abs(rough_gains(system, effects, pool.values))
    rough[0] = np.inf  # the constant has no rough score
    rough[1 : pool.n_plain] *= 3  # plain features overlap the formula most, which hides their gain
    rough[pool.sizes > room] = 0
    count = min(rough.size, EXACT_BUDGET // (len(system) + 4) + len(places))
    pairs = np.argpartition(rough, -count, axis=None)[-count:]
    gains = exact_gains(system, effects, pool.values, pool.offsets, pairs)
    worth = gains / (pool.sizes[pairs // len(places)] + 4) ** rng.random()
    for pair in pairs[np.argsort(-worth, kind="stable")].tolist():
        feature, place = divmod(pair, len(places))
        path, inner, position = places[place]
        if position < 0:
            inner += (Term(0.0, pool.features[feature]),)
            if not path and rng.random() < 0.5:
                inner += (Term(0.0),)
        else:
            coefficient, factors = inner[position]
            factor = _neutral_factor(pool.features[feature], rng)
            inner = spliced(inner, position, Term(coefficient, (*factors, factor)))
        yield with_sum(formula, path, inner)


def _neutral_factor(feature: Product, rng: Random) -> Factor:
    """Return one of the factors that start as ``1 + 0 * feature``."""
    if len(feature) == 1 and feature[0][::2] == (LOG, 1) and rng.random() < 0.9:
        return Factor(GROUP, feature[0].argument, NEARLY_ZERO)
    line, choice = (Term(1.0), Term(0.0, feature)), rng.random()
    if choice < 0.4:
        return Factor(GROUP, line)
    if choice < 0.6:
        return Factor(GROUP, line, -1.0)
    if choice < 0.75:
        return Factor(GROUP, line, rng.choice((-1.01, -0.51, 0.51)))
    return Factor(EXP, (Term(0.0), Term(0.0, feature)))
