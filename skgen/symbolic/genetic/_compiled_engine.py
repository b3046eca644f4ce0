"""gplearn's generation step on compiled kernels."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._core.loss import Objective
from .._machine import BLOCK, Table
from ._fitness import add_losses, fingerprints, translate
from ._population import Breeding, Population
from ._variation import breed

MEMORY_SLOTS = 2**16
BATCH_NODES = 100_000  # bounds the registers that shared subtrees take
WORK_PER_CALL = 10**9  # nodes times rows; Ctrl-C is only noticed between calls
WORK_PER_THREAD = 10**6  # less than this takes longer to hand over than to do


class CompiledEngine:
    """Breeds the programs that gplearn would, and evaluates a repeated program or subtree once."""

    def __init__(
        self,
        breeding: Breeding,
        X: np.ndarray,
        objective: Objective,
        map_threads: Callable[..., Iterator[Any]],
        n_threads: int,
    ) -> None:
        self._breeding = breeding
        self._table = Table.of(X, objective)
        self._map, self._n_threads = map_threads, n_threads
        # A program's slot is the low bits of its fingerprint; a newer program takes it over.
        self._known = np.zeros(MEMORY_SLOTS, np.uint64)
        self._known_loss = np.zeros(MEMORY_SLOTS)

    def next_generation(
        self, parents: Population, fitness: np.ndarray, seeds: np.ndarray
    ) -> tuple[Population, np.ndarray]:
        """Return one program for each seed, and their losses."""
        children = breed(self._breeding, parents, fitness, seeds)
        if self._breeding.max_samples < 1:
            return children, self.losses(children, np.arange(len(seeds)), seeds)
        keys = fingerprints(children)
        slots = (keys % MEMORY_SLOTS).astype(np.intp)
        loss = self._known_loss[slots]
        new = np.flatnonzero(self._known[slots] != keys)
        _, first, twin = np.unique(keys[new], return_index=True, return_inverse=True)
        loss[new] = self.losses(children, new[first], seeds[:0])[twin]
        self._known[slots], self._known_loss[slots] = keys, loss
        return children, loss

    def losses(self, population: Population, chosen: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Return the chosen programs' losses: on all rows, or with `seeds` on a sample each."""
        table = self._table
        n_columns, n_rows = table.columns.shape

        def evaluate(part: slice) -> np.ndarray:
            batch = translate(population, chosen[part], self._breeding.arity, n_columns)
            sums = np.zeros((3, len(batch.results)))
            sums[2] = max(1, int(self._breeding.max_samples * table.n_rows))
            step = BLOCK * max(1, WORK_PER_CALL // (BLOCK * len(batch.code)))
            for start in range(0, n_rows, step):
                add_losses(batch, table, start, min(start + step, n_rows), seeds[part], sums)
            return sums[0] / (sums[1] if len(seeds) else table.n_rows)

        n_nodes = len(chosen) * len(population.codes) // (len(population.starts) - 1)
        n_threads = min(self._n_threads, n_nodes * n_rows // WORK_PER_THREAD)
        n_parts = min(max(n_threads, -(-n_nodes // BATCH_NODES)), len(chosen))
        if n_parts <= 1:
            return evaluate(slice(None))
        bounds = np.linspace(0, len(chosen), n_parts + 1).astype(int)
        return np.concatenate(list(self._map(evaluate, map(slice, bounds[:-1], bounds[1:]))))
