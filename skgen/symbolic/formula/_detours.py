"""Fresh, small searches on a simpler view of the rows.

An archive soon fills with long approximations, and a short law is rarely a small step from one.
A detour starts again without them: on fewer columns, and often on a function of the labels that
undoes the law's last operation, such as their reciprocal or their square.
"""

import math
from collections.abc import Callable
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from ..._core.validation import Rows
from ..._neighbors.neighborhoods import make_objective
from ._expression import (
    ASIN,
    ATAN,
    COLUMN,
    EXP,
    GROUP,
    Factor,
    Product,
    Sum,
    Term,
    raised,
    scaled,
)
from ._features import Columns, typical_size
from ._intervals import data_box
from ._search import Search
from ._symmetries import View, reduced_view
from ._task import Task
from ._tuning import Tuning

MIN_USABLE = 0.8  # the share of the labels that a transform must be defined for


class Transform(NamedTuple):
    """Labels as ``shift + function(inner) ** power``, where the detour looks for `inner`."""

    function: int
    power: float = 1.0
    shift: float = 0.0

    def undo(self, y: np.ndarray) -> np.ndarray:
        """Return `inner` for each label, or NaN where it has none."""
        y = (y - self.shift) ** (1 / self.power)
        inverse: dict[int, Callable[[np.ndarray], np.ndarray]] = {
            GROUP: np.positive,
            EXP: np.log,
            ASIN: np.sin,
            ATAN: np.tan,
        }
        return inverse[self.function](np.where(self.is_angle & (abs(y) > math.pi / 2), np.nan, y))

    @property
    def is_angle(self) -> bool:
        """Whether the labels are taken as radians, so that nothing can be factored out of them."""
        return self.function in (ASIN, ATAN)


_PLAIN = Transform(GROUP)
TRANSFORMS = (
    *(_PLAIN, Transform(GROUP, -1.0), Transform(EXP), Transform(GROUP, 0.5), Transform(ASIN)),
    *(_PLAIN, Transform(GROUP, -0.5), Transform(GROUP, -1.0), Transform(ASIN, shift=math.pi / 2)),
    *(_PLAIN, Transform(GROUP, -2.0), Transform(GROUP, 2.0), Transform(ATAN)),
)


class Detours:
    """Runs one detour after another for a search whose labels are in multiples of `y_unit`."""

    def __init__(self, search: Search, y_unit: float) -> None:
        self._search, self._y_unit, self._tuning = search, y_unit, search.tuning
        self._transforms = cycle(TRANSFORMS)
        self._whole_view = View([(Factor(COLUMN, j),) for j in search.columns.varying], ())
        low, high = np.quantile(abs(search.task.objective.y_true), (0.1, 0.9))
        self._spans_decades = high > low * 10**search.tuning.log_detour_decades
        self._has_paid = False  # whether the last detour found a better formula

    def take_if_due(self, generation: int, n_stalled: int, max_size: int) -> None:
        """Take a detour if the rows may hide a law that the search has missed."""
        search, tuning = self._search, self._tuning
        varying, is_short = search.columns.varying, search.best.size <= tuning.short
        if (
            generation in tuning.like_terms_at
            and 0 < len(varying) <= tuning.like_terms_columns
            and search.task.n_rows >= tuning.like_terms_rows
            and not (search.is_exact and is_short)
        ):
            self._follow(self._whole_view, _PLAIN, tuning.for_like_terms(), max_size)
        elif generation == tuning.log_detour_at and not search.is_exact and self._spans_decades:
            self._follow(self._whole_view, Transform(EXP), tuning, max_size, relative=True)
        elif not is_short and self._is_due(generation, n_stalled):
            before = search.best.score
            for transform in islice(self._transforms, len(TRANSFORMS)):
                if self._follow(self._view_for(transform), transform, tuning, max_size):
                    break
            self._has_paid = search.best.score < before - tuning.progress

    def _is_due(self, generation: int, n_stalled: int) -> bool:
        """Take many detours on precise labels, and some where a law may lie under the noise."""
        search, tuning = self._search, self._tuning
        if self._is_precise or self._has_paid:
            return generation % tuning.detour_every[0] == 0
        residual = search.task.relative_residual(search.best.loss)
        if residual > tuning.promising or len(search.columns.varying) > tuning.law_columns:
            return False
        if n_stalled >= tuning.stall and search.best.size <= tuning.law_size:
            return generation % tuning.detour_every[1] == 0
        return generation in tuning.detours_at

    @property
    def _is_precise(self) -> bool:
        return self._search.task.relative_residual(self._search.best.loss) < self._tuning.precise

    def _view_for(self, transform: Transform) -> View:
        search, (low, high) = self._search, self._tuning.symmetry_tolerances
        residual = search.task.relative_residual(search.best.loss)
        low = min(max(low, self._tuning.slope_error * residual), high / 2)
        tolerance = low * (high / low) ** search.rng.random()
        # Without columns it is a power law, but for a detail that the tolerance has hidden.
        for share in 1, 1 / 3, 1 / 10, 0:
            view = reduced_view(
                search.best.formula,
                search.columns,
                search.rng,
                share * tolerance,
                not transform.is_angle,
            )
            if view.columns:
                break
        if transform.is_angle or not view.columns:
            return view
        # The slopes cannot tell which power of a remaining column belongs outside.
        power = search.rng.choice(self._tuning.outside_powers)
        return view._replace(outside=view.outside + raised(search.rng.choice(view.columns), power))

    def _follow(
        self,
        view: View,
        transform: Transform,
        tuning: Tuning,
        max_size: int,
        relative: bool = False,
    ) -> bool:
        """Search on a view and hand back what is found; return whether the view suits the rows."""
        derived = self._derived_rows(view, transform, relative)
        if not derived:
            return False
        rows, sign = derived
        shift: Sum = (Term(transform.shift),) if transform.shift else ()
        found = [
            (
                *shift,
                Term(sign, (*view.outside, Factor(transform.function, inner, transform.power))),
            )
            for inner in self._explore(rows, view, tuning)
        ]
        self._search.adopt(
            [scaled(formula, 1 / self._y_unit) for formula in found],
            max_size,
            transform.power == 0.5,
        )
        return True

    @np.errstate(all="ignore")
    def _derived_rows(
        self, view: View, transform: Transform, relative: bool
    ) -> tuple[Rows, float] | None:
        """Return the rows as a detour sees them, and the sign that was taken out of the labels.

        With `relative`, and at times on precise labels, small labels count as much as large ones.
        """
        search, task, tuning = self._search, self._search.task, self._tuning
        parts = [task.values((Term(1.0, product),)) for product in (view.outside, *view.columns)]
        defined = [part[: task.n_rows] for part in parts if part is not None]
        if len(defined) < len(parts) or not view.columns:
            return None
        outside, *columns = defined
        y = task.objective.y_true * self._y_unit / outside
        sign = -1.0 if np.median(y) < 0 and not transform.is_angle else 1.0
        inner = transform.undo(sign * y)
        usable = np.isfinite(inner) & ((sign * y > 0) | (transform == _PLAIN) | transform.is_angle)
        # These weights give a residual of `inner` the size that it has in the labels.
        step = 1e-6 * np.where(y, y, abs(y).mean())
        weight = (outside * step / (transform.undo(sign * (y - step)) - inner)) ** 2
        is_precise = self._is_precise
        if relative or (is_precise and search.rng.getrandbits(1)):
            weight = np.ones(len(y))
        usable &= np.isfinite(weight) & (weight > 0)
        if usable.mean() < MIN_USABLE:
            return None
        weight = np.minimum(weight / np.quantile(weight[usable], tuning.weight_cap), 1)
        chosen = np.flatnonzero(usable).tolist()
        chosen = search.rng.sample(chosen, min(len(chosen), tuning.detour_rows[not is_precise]))
        rows = Rows(np.column_stack(columns), inner, weight * task.objective.weight)
        return rows.take(np.array(chosen)), sign

    def _explore(self, rows: Rows, view: View, tuning: Tuning) -> list[Sum]:
        """Search on derived rows, and return the best formulas in the main search's columns."""
        unit, usable = typical_size(rows.X), list(range(len(view.columns)))
        y_unit = float(np.average(abs(rows.y), weights=rows.weight)) or 1.0
        objective = make_objective(rows._replace(y=rows.y / y_unit), 0, "squared_error", 1.0)
        task = Task(rows.X, objective, data_box(rows.X), unit, usable, tuning)
        columns = Columns(rows.X / unit, unit, usable, tuning)
        detour = Search(task, columns, self._search.allowed, self._search.rng.getrandbits(32))
        detour.open(tuning.detour_sizes[1])
        lengths = tuning.detour_generations if self._is_precise else tuning.detour_generations[:1]
        for size in np.linspace(*tuning.detour_sizes, detour.rng.choice(lengths)):
            was_exact = detour.is_exact
            detour.step(int(size))
            if was_exact:
                break
        originals: list[Sum] = [
            (Term(1 / scale, product),)
            for scale, product in zip(unit.tolist(), view.columns, strict=True)
        ]
        return [
            scaled(_substituted(candidate.formula, originals), y_unit)
            for candidate in detour.ranked[: tuning.detour_results]
        ]


def _substituted(formula: Sum, columns: list[Sum]) -> Sum:
    """Put a formula in place of each column."""

    def product(factors: Product) -> Product:
        return tuple(
            Factor(GROUP, columns[argument], power)
            if kind == COLUMN
            else Factor(kind, _substituted(argument, columns), power)
            for kind, argument, power in factors
        )

    return tuple(Term(coefficient, product(factors)) for coefficient, factors, _ in formula)
