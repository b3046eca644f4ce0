"""Searching for a piece of a formula: the whole, a template's part, or a function of groups."""

import time
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._core.loss import BASE_LOSSES
from ..._core.validation import Rows
from .._program import Program, evaluate
from ..formula._driver import Leader, Settings, find_formulas
from ._errors import description_length, is_exact
from ._form import with_named_constants
from ._groups import WAYS, Groups, find_groups, groups_of_differences
from ._units import Balance, Units

GROUP_EFFORT = 0.5  # a law of groups is found early or not at all, so a new start pays more
GROUP_SIZE = 44  # nodes, at most
SHORT = 30  # nodes; a longer function of groups is more likely an approximation than a law


class Found(NamedTuple):
    """Programs, with the held-out error of each or NaN, and the position of the best."""

    programs: list[Program]
    val_maes: list[float]
    pick: int


class Searches:
    """The searches of one fit, which share its time and its progress report."""

    def __init__(self, settings: Settings, watch: Callable[..., bool]) -> None:
        self._settings, self._watch, self._loss = settings, watch, BASE_LOSSES[settings.loss]
        self._started: float | None = None
        self._stopped = False

    @property
    def over(self) -> bool:
        """Whether a callback or the clock has ended the fit."""
        return self._stopped or self._time_left() <= 0

    def run(
        self,
        rows: Rows,
        units: Units | None,
        effort: float = 1.0,
        as_whole: Callable[[Program], Program] = list,
    ) -> Found:
        """Search with a share `effort` of the generations; `as_whole` is for the progress report.

        With units, the search is first for a function of the dimensionless groups, formed in other
        ways while it comes out long. Unless a short one is exact, a last search on the columns may
        find a better law whose constants carry units.
        """
        results, settled = self._try_groups(rows, units, effort, as_whole) if units else ([], False)
        if not settled:
            results.append(self._search(rows, effort, as_whole, self._settings.max_size))
        if units and len(results) > 1:
            results.sort(key=lambda found: self._length(found.programs[found.pick], rows, units))
        programs = [program for found in results for program in found.programs]
        val_maes = [mae for found in results for mae in found.val_maes]
        return Found(programs, val_maes, results[0].pick)

    def _try_groups(
        self, rows: Rows, units: Units, effort: float, as_whole: Callable[[Program], Program]
    ) -> tuple[list[Found], bool]:
        """Return what each way of forming groups gave, and whether no more search is needed."""
        allowed = self._settings.function_set
        writable = allowed is None or {"div", "pow", "sqrt"} <= set(allowed)
        ways = find_groups(rows, units) if writable else []
        results: list[Found] = []
        while ways and len(results) < WAYS:
            found, is_short = self._search_groups(
                rows, ways.pop(0), effort * GROUP_EFFORT, as_whole
            )
            if not found.programs:
                break
            results.append(found)
            best = found.programs[found.pick]
            if is_short or self.over:
                return results, self.over or is_exact(evaluate(best, rows.X), rows.y)
            if len(results) == 1:
                ways = groups_of_differences(best, rows, units) + ways
        return results, False

    def _search_groups(
        self, rows: Rows, groups: Groups, effort: float, as_whole: Callable[[Program], Program]
    ) -> tuple[Found, bool]:
        """Return formulas of the columns, and whether the pick is a short one of the groups."""
        scale, X = groups.on(rows.X)
        with np.errstate(all="ignore"):
            scaled = Rows(X, rows.y / scale, rows.weight * scale**self._loss.power)
        if not all(np.isfinite(array).all() for array in scaled) or not scaled.weight.all():
            return Found([], [], 0), False
        max_size = self._settings.max_size
        found = self._search(
            scaled, effort, lambda p: as_whole(groups.restore(p)), min(max_size, GROUP_SIZE)
        )
        restored = list(map(groups.restore, found.programs))
        programs = [program for program in restored if len(program) <= max_size]
        pick = sum(len(program) <= max_size for program in restored[: found.pick + 1]) - 1
        is_short = len(found.programs[found.pick]) <= SHORT
        return Found(programs, [np.nan] * len(programs), max(pick, 0)), is_short

    def _search(
        self, rows: Rows, effort: float, as_whole: Callable[[Program], Program], max_size: int
    ) -> Found:
        whole = lru_cache(maxsize=1, typed=True)(lambda *tokens: as_whole(list(tokens)))

        def watch(leader: Leader) -> bool:
            self._started = self._started or time.perf_counter()  # after any compilation
            if not self._stopped:
                program, loss = whole(*leader.program), leader.loss * rows.weight.mean()
                size = leader.size + len(program) - len(leader.program)
                self._stopped = self._watch(program, loss, size)
            return self._stopped

        generations = max(1, int(effort * self._settings.generations))
        seconds = self._settings.max_time and max(effort * self._time_left(), 1e-9)
        settings = self._settings._replace(
            generations=generations, max_size=max_size, max_time=seconds
        )
        entries, pick = find_formulas(rows, settings, watch)
        return Found([e.program for e in entries], [e.val_mae for e in entries], pick)

    def _time_left(self) -> float:
        spent = time.perf_counter() - self._started if self._started else 0.0
        return (self._settings.max_time or np.inf) - spent

    def _length(self, program: Program, rows: Rows, units: Units) -> float:
        """Return the description length, in which a constant with a unit counts twice."""
        balance = Balance(with_named_constants(program, ()), units, (), mend=True)
        surcharge = sum(map(bool, balance.texts)) * np.log(len(rows.y))
        return description_length(balance.form, rows, self._loss) + surcharge
