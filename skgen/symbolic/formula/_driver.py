"""The whole search as one call: rows and settings in, a front of formulas out."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._core.threads import thread_map
from ..._core.validation import Rows
from .._program import Program
from ._detours import Detours
from ._expression import NAMES, Sum, needed_operators
from ._front import Front, Workbench
from ._tuning import Tuning

OPERATORS = ("add", "sub", "mul", "div", "pow", "sqrt", *NAMES.values())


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
    rows: Rows,
    settings: Settings,
    watch: Callable[[Leader], bool] = lambda leader: False,
    tuning: Tuning = Tuning(),  # noqa: B008
) -> Front:
    """Search on finite rows in any units; `watch` sees each generation, and may stop the search."""
    allowed = _operator_filter(settings.function_set)
    k, max_size = settings.k_neighbors, int(settings.max_size)
    bench = Workbench(rows, k, settings.loss, settings.max_ratio, allowed, settings.seed, tuning)
    search, detours = bench.search, Detours(bench.search, bench.y_scale)
    # The search counts a coefficient that may turn out to be 1, and take no nodes.
    limit = max_size + 2
    patience = max(tuning.patience, tuning.patience_share * settings.generations)
    program, record = bench.draft(search.best.formula), search.best.score
    search.open(min(tuning.small, limit))
    started, spent, n_stalled = None, 0.0, 0
    with thread_map(settings.n_jobs) as (map_threads, _):
        for generation in range(1, settings.generations + 1):
            share = min(1, max(generation / settings.generations, spent) / tuning.full_size_at)
            size = tuning.first_size + int(share * max(0, max_size - tuning.first_size))
            search.step(min(max(size, search.best.size), limit), map_threads)
            started = started or time.perf_counter()  # the first generation may have compiled
            detours.take_if_due(generation, n_stalled, limit)
            best, n_stalled = search.best, n_stalled + 1
            if best.score < record - tuning.progress:
                record, n_stalled = best.score, 0
            with suppress(ArithmeticError):  # a constant overflows in the caller's units
                program = bench.draft(best.formula)
            stop = watch(Leader(program, best.loss * bench.loss_unit, best.size))
            spent = (time.perf_counter() - started) / (settings.max_time or np.inf)
            is_law = search.is_exact and best.size <= tuning.small
            is_done = n_stalled >= (tuning.patience_when_exact if is_law else patience)
            if stop or spent >= 1 or is_done:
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
