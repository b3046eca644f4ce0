"""The whole search as one call: rows and settings in, a front of formulas out."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._core.jit import thread_map
from ..._core.validation import Rows
from .._program import Program
from ._expression import Sum, needed_operators
from ._front import Front, Workbench

OPERATORS = ("add", "sub", "mul", "div", "pow", "sqrt", "exp", "log", "sin", "cos", "tanh")
FIRST_SIZE = 16  # small formulas get the search's full attention at first
FULL_SIZE_AT = 0.6  # of the budget
GENERATIONS_AFTER_EXACT = 15  # to shorten a formula that fits to round-off


class Settings(NamedTuple):
    """The parameters of `CorrectedFormulaRegressor` that the search reads, and its seed."""

    k_neighbors: int
    loss: str
    max_ratio: float
    generations: int
    max_size: int
    max_time: float | None
    function_set: Sequence[str] | None
    n_jobs: int | None
    seed: int


class Leader(NamedTuple):
    """The best formula after a generation, in the caller's units."""

    program: Program
    loss: float  # on the rows that the search sees
    size: int


def find_formulas(
    rows: Rows, settings: Settings, watch: Callable[[Leader], bool] = lambda leader: False
) -> Front:
    """Search on finite rows in any units; `watch` sees each generation, and may stop the search."""
    allowed = _operator_filter(settings.function_set)
    k = settings.k_neighbors
    bench = Workbench(rows, k, settings.loss, settings.max_ratio, allowed, settings.seed)
    search, max_size = bench.search, int(settings.max_size)
    program = bench.draft(search.best.formula)
    started, spent, n_exact = None, 0.0, 0
    with thread_map(settings.n_jobs) as (map_threads, _):
        for generation in range(1, settings.generations + 1):
            share = min(1, max(generation / settings.generations, spent) / FULL_SIZE_AT)
            size = FIRST_SIZE + int(share * max(0, max_size - FIRST_SIZE))
            # The search counts a coefficient that may turn out to be 1, and take no nodes.
            search.step(min(size, max_size + 2), map_threads)
            started = started or time.perf_counter()  # the first generation may have compiled
            best = search.best
            with suppress(ArithmeticError):  # a constant overflows in the caller's units
                program = bench.draft(best.formula)
            stop = watch(Leader(program, best.loss * bench.loss_unit, best.size))
            n_exact += search.is_exact
            spent = (time.perf_counter() - started) / (settings.max_time or np.inf)
            if stop or spent >= 1 or n_exact > GENERATIONS_AFTER_EXACT:
                break
        return bench.finish(max_size, map_threads)


def _operator_filter(function_set: Sequence[str] | None) -> Callable[[Sum], bool]:
    if function_set is None:
        return lambda formula: True
    unknown = [name for name in function_set if name not in OPERATORS]
    if unknown:
        raise ValueError(f"function_set has {unknown[0]!r}, which is not one of {OPERATORS}.")
    allowed = set(function_set)
    return lambda formula: needed_operators(formula) <= allowed
