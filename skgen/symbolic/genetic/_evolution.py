"""The loop over generations, for either engine."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ._population import Engine, Population


class Generation(NamedTuple):
    """A population with each program's loss, and the penalized fitness that selection sees."""

    population: Population
    loss: np.ndarray
    fitness: np.ndarray


def evolve(
    engine: Engine,
    parents: Population,
    fitness: np.ndarray,
    seeds: Iterator[np.ndarray],
    parsimony: float | str,
) -> Iterator[Generation]:
    """Yield one generation for each array of seeds."""
    for generation_seeds in seeds:
        parents, loss = engine.next_generation(parents, fitness, generation_seeds)
        loss[np.isnan(loss)] = np.inf  # NaN would win every tournament
        length = np.diff(parents.starts)
        penalty = _covariant_penalty(length, loss) if parsimony == "auto" else float(parsimony)
        fitness = loss + penalty * length
        yield Generation(parents, loss, fitness)


def _covariant_penalty(length: np.ndarray, loss: np.ndarray) -> float:
    finite = np.isfinite(loss)
    if len(np.unique(length[finite])) < 2:
        return 0.0
    with np.errstate(all="ignore"):
        penalty = np.cov(length[finite], loss[finite])[1, 0] / np.var(length[finite])
    return float(penalty) if np.isfinite(penalty) else 0.0
