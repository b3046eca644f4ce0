"""Searching for a piece of a formula: the whole, a template's part, or a function of groups."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._core.loss import BASE_LOSSES
from ..._core.validation import Rows
from .._program import Program, evaluate
from ..formula._driver import Leader, Settings, find_formulas
from ._errors import description_length, is_exact
from ._form import with_named_constants
from ._groups import find_groups
from ._units import Balance, Units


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

        With units, the search is first for a function of the dimensionless groups. Unless that is
        exact, a second on the columns may find a better law whose constants carry units.
        """
        allowed = self._settings.function_set
        writable = allowed is None or {"div", "pow", "sqrt"} <= set(allowed)
        groups = find_groups(rows, units) if units and writable else None
        if not units or not groups:
            return self._search(rows, effort, as_whole)
        scale = evaluate(groups.scale, rows.X)
        X = np.column_stack([evaluate(group, rows.X) for group in groups.groups or [[1.0]]])
        scaled = Rows(X, rows.y / scale, rows.weight * scale**self._loss.power)
        if not all(np.isfinite(array).all() for array in scaled) or not scaled.weight.all():
            return self._search(rows, effort, as_whole)
        found = self._search(scaled, effort, lambda program: as_whole(groups.restore(program)), 0.5)
        restored = list(map(groups.restore, found.programs))
        programs = [program for program in restored if len(program) <= self._settings.max_size]
        if not programs:
            return self._search(rows, effort, as_whole)
        pick = sum(program in programs for program in restored[: found.pick + 1]) - 1
        first = Found(programs, [np.nan] * len(programs), max(pick, 0))
        if self.over or is_exact(evaluate(programs[first.pick], rows.X), rows.y):
            return first
        second = self._search(rows, effort, as_whole)
        lengths = [self._length(f.programs[f.pick], rows, units) for f in (first, second)]
        pick = first.pick if lengths[0] <= lengths[1] else len(programs) + second.pick
        return Found(programs + second.programs, first.val_maes + second.val_maes, pick)

    def _search(
        self,
        rows: Rows,
        effort: float,
        as_whole: Callable[[Program], Program],
        time_share: float = 1.0,
    ) -> Found:
        def watch(leader: Leader) -> bool:
            self._started = self._started or time.perf_counter()  # after any compilation
            if not self._stopped:
                program, loss = as_whole(leader.program), leader.loss * rows.weight.mean()
                size = leader.size + len(program) - len(leader.program)
                self._stopped = self._watch(program, loss, size)
            return self._stopped

        settings = self._settings._replace(
            generations=max(1, int(effort * self._settings.generations))
        )
        if settings.max_time:
            share = time_share * min(effort, 1)
            settings = settings._replace(max_time=max(share * self._time_left(), 1e-9))
        entries, pick = find_formulas(rows, settings, watch)
        return Found([e.program for e in entries], [e.val_mae for e in entries], pick)

    def _time_left(self) -> float:
        spent = time.perf_counter() - self._started if self._started else 0.0
        return (self._settings.max_time or np.inf) - spent

    def _length(self, program: Program, rows: Rows, units: Units) -> float:
        """Return the description length, in which a constant with a unit counts twice."""
        balance = Balance(with_named_constants(program, ()), units, (), mend=True)
        n_with_unit = sum(map(bool, balance.texts))
        return description_length(balance.form, rows, self._loss) + n_with_unit * np.log(
            len(rows.y)
        )
