"""A generation's programs as flat arrays, and the settings that breed the next one."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np

from .._program import Program

CONSTANT = -1  # the code of a constant; column j has the code -2 - j
MAX_NODES = 50_000_000
TOO_MANY_NODES = (
    f"The population has grown past the limit of {MAX_NODES:,} nodes. "
    "Raise parsimony_coefficient, or lower init_depth or population_size."
)
INIT_METHODS = ("grow", "full", "half and half")


class Population(NamedTuple):
    """Programs in prefix order, end to end; program ``i`` is ``starts[i]:starts[i + 1]``.

    A code from 0 on is an operator's position in a list of names. `values` holds the constants,
    and 0 for the other nodes.
    """

    codes: np.ndarray  # int32
    values: np.ndarray  # float64
    starts: np.ndarray  # int64

    @classmethod
    def of(cls, programs: Sequence[Program], names: Sequence[str]) -> Self:
        """Pack programs."""
        tokens = [token for program in programs for token in program]
        codes = [
            names.index(t) if isinstance(t, str) else -2 - t if isinstance(t, int) else CONSTANT
            for t in tokens
        ]
        values = [token if isinstance(token, float) else 0.0 for token in tokens]
        starts = np.cumsum([0, *map(len, programs)], dtype=np.int64)
        return cls(np.array(codes, dtype=np.int32), np.array(values, dtype=np.float64), starts)

    def program(self, index: int, names: Sequence[str]) -> Program:
        """Unpack one program."""
        nodes = slice(self.starts[index], self.starts[index + 1])
        return [
            names[code] if code >= 0 else value if code == CONSTANT else -2 - code
            for code, value in zip(
                self.codes[nodes].tolist(), self.values[nodes].tolist(), strict=True
            )
        ]


class Breeding(NamedTuple):
    """gplearn's settings, in types that compiled code takes."""

    functions: np.ndarray  # the codes of the function set, in its order
    unary: np.ndarray  # those of one argument
    binary: np.ndarray  # and of two
    arity: np.ndarray  # of each code
    n_features: int
    has_constants: bool
    const_range: tuple[float, float]
    init_depth: tuple[int, int]
    init_method: int  # position in INIT_METHODS
    tournament_size: int
    # Cumulative chances of crossover, and of subtree, hoist and point mutation.
    method_probs: tuple[float, float, float, float]
    p_point_replace: float
    max_samples: float


class Engine(Protocol):
    """Breeds and evaluates one generation."""

    def next_generation(
        self, parents: Population, fitness: np.ndarray, seeds: np.ndarray
    ) -> tuple[Population, np.ndarray]:
        """Return one program for each seed, and their losses; no parents means random programs."""
