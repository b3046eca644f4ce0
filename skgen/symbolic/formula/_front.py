"""From the caller's rows to a finished front of formulas, and the pick among them."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._core.loss import BASE_LOSSES, Objective
from ..._core.scaling import Scaling
from ..._core.validation import Rows
from ..._estimator import hold_out
from ..._neighbors.copies import distinct_rows
from ..._neighbors.neighborhoods import make_objective
from .._program import Program, evaluate
from ._expression import GROUP, Factor, Sum, Term, measure, scaled, used_columns
from ._features import Columns, typical_size
from ._finishing import as_program, in_units, with_floors, with_unit_coefficients
from ._intervals import data_box, may_reach_zero
from ._judge import Judge, noise_width
from ._search import Candidate, Search, ThreadMap
from ._tape import record
from ._task import Task
from ._tuning import Tuning

ROUND_DIGITS = 12


class Entry(NamedTuple):
    """A finished formula, with its errors in the caller's units."""

    program: Program
    loss: float
    val_mae: float
    score: float  # on the scale of -2 log-likelihood; the lowest is picked


class Front(NamedTuple):
    """The best formula of each size, from the smallest up, and the position of the pick."""

    entries: list[Entry]
    pick: int


class Workbench:
    """Sets up the search on part of the rows, and finishes its formulas on all of them.

    The search sees columns and a target that are scaled but not centred, so that a product stays
    a product.
    """

    def __init__(
        self,
        rows: Rows,
        k: int,
        loss: str,
        max_ratio: float,
        allowed: Callable[[Sum], bool],
        seed: int,
        tuning: Tuning,
    ) -> None:
        rows = rows.take(np.flatnonzero(rows.weight))
        scaling, k = Scaling.of(rows), min(k, len(rows.y) - 1)
        train, self._X, self._tuning = scaling.rows(rows), rows.X, tuning
        self.y_scale, self._shift = scaling.y_scale, scaling.y_mean / scaling.y_scale
        self.loss_unit = BASE_LOSSES[loss].unit(scaling.y_scale)
        self._box, self._safe_box = data_box(self._X), data_box(self._X, tuning.plausible)
        self._objective = self._uncentred(make_objective(train, k, loss, max_ratio))
        distinct, weight = distinct_rows(train)
        train = train._replace(weight=weight)
        seen, held_out, n = distinct, distinct[:0], len(distinct)
        if n >= tuning.min_rows_to_hold_out:
            parts = hold_out(n, max(tuning.held_out, 1 - tuning.search_rows / n), seed)
            seen, held_out = (distinct[part] for part in parts)
            held_out = held_out[:: -(-len(held_out) // tuning.held_out_rows)]
        # A wild label adds the same huge loss to every formula, which would hide their differences.
        tame = train.weight / np.maximum(abs(train.y) / tuning.wild, 1) ** 3
        usable = np.flatnonzero(np.isfinite(scaling.x_scale)).tolist()
        # On a curve, a centroid lies inside of every bend, which would favour a distorted form.
        search_k = min(k, len(seen) - 1) if len(usable) > tuning.curve_columns else 0
        objective = make_objective(train.take(seen), search_k, loss, max_ratio)
        objective = self._uncentred(objective._replace(weight=tame[seen] / tame[seen].mean()))
        self._unit = unit = typical_size(self._X[seen])
        task = Task(self._X[seen], objective, self._box, unit, usable, tuning)
        columns = Columns(self._X[seen] / unit, unit, usable, tuning)
        self.search = Search(task, columns, allowed, seed)
        self._held_out = Rows(
            self._X[held_out] / unit, self._objective.y_true[held_out], tame[held_out]
        )
        self._held_out_weight = train.weight[held_out]

    def draft(self, formula: Sum) -> Program:
        """Write a formula of the search in the caller's units, as it is."""
        return as_program(self._in_units(formula), self._safe_box)

    def finish(self, max_size: int, map_threads: ThreadMap) -> Front:
        """Return the front, with constants fitted on all rows."""
        judge = Judge(self.search, self._held_out)
        finalists = judge.finalists()
        used = sorted({j for candidate in finalists for j in used_columns(candidate.formula)})
        scaled_task, raw_task = (
            Task(self._X, self._objective, self._box, unit, used, self._tuning)
            for unit in (self._unit, np.ones_like(self._unit))
        )
        floors = {j: self._X[:, j].min() / 2 for j in used if may_reach_zero(self._X[:, j])}
        entry_of = partial(self._entry, judge, scaled_task, raw_task, floors)
        finished = map_threads(entry_of, finalists)
        entries = [entry for entry in finished if entry and len(entry.program) <= max_size]
        pick = min(entries, key=lambda entry: entry.score)
        kept: list[Entry] = []
        for entry in sorted(entries, key=lambda e: (len(e.program), e is not pick, e.loss)):
            last = kept[-1] if kept else None
            better = not last or (len(entry.program) > len(last.program) and entry.loss < last.loss)
            if entry is pick or better:
                kept.append(entry)
        return Front(kept, next(i for i, entry in enumerate(kept) if entry is pick))

    def _entry(
        self,
        judge: Judge,
        scaled_task: Task,
        raw_task: Task,
        floors: dict[int, float],
        candidate: Candidate,
    ) -> Entry | None:
        loss, formula = scaled_task.polish(candidate.formula)
        if not self.search.probes.find_calm(record(formula), candidate.size, loss):
            return None
        try:
            formula, price = self._plainer(self._in_units(formula), raw_task)
        except (ArithmeticError, ValueError):  # a constant overflows in the caller's units
            return None
        guarded = with_floors(as_program(formula, self._safe_box), formula, self._box, floors)
        # An exact law needs no guards: where it has no value, there is no label.
        forms = [as_program(formula, None), guarded] if loss <= scaled_task.floor else [guarded]
        for program in (version for form in forms for version in (_rounded(form), form)):
            with np.errstate(all="ignore"):
                final = self._objective.mean_loss(evaluate(program, self._X) / self.y_scale)
            if final <= max(loss * (1 + 1e-9), scaled_task.floor):
                break
        measures = measure(candidate.formula)
        n_constants = min(measures.constants, len(record(formula).fitted))
        score = judge.score(candidate, measures._replace(size=len(program), constants=n_constants))
        score += price
        # A constant that underflows in the caller's units leaves a formula that no longer fits.
        if not (
            final <= 2 * max(loss, scaled_task.floor) + 1e-9 * scaled_task.spread
            and math.isfinite(score)
        ):
            return None
        val_mae = np.nan
        if len(self._held_out.y):
            val_mae = np.average(abs(judge.errors(candidate)[1]), weights=self._held_out_weight)
        return Entry(program, final * self.loss_unit, float(val_mae * self.y_scale), score)

    def _plainer(self, formula: Sum, raw_task: Task) -> tuple[Sum, float]:
        """Drop coefficients that are nearly 1, if the fit barely suffers; also give the price."""

        def standardized(formula: Sum) -> Sum:
            return (Term(1 / self.y_scale, (Factor(GROUP, formula),), fixed=True),)

        def deviance(formula: Sum) -> float:
            errors, weight = raw_task.residuals(standardized(formula)), self._objective.weight
            return 2 * len(errors) * math.log(noise_width(errors, weight, raw_task.round_off))

        tuning, n_fitted = self._tuning, len(record(formula).fitted)
        for plain in dict.fromkeys(with_unit_coefficients(formula, r) for r in tuning.near_one):
            if n_dropped := n_fitted - len(record(plain).fitted):
                _, (term,) = raw_task.polish(standardized(plain))
                lost = deviance(term.factors[0].argument) - deviance(formula)
                if lost <= tuning.unit_worth * n_dropped:
                    return term.factors[0].argument, max(lost, 0) + tuning.unit_cost * n_dropped
        return formula, 0.0

    def _in_units(self, formula: Sum) -> Sum:
        return in_units(scaled(formula, self.y_scale), self._unit.tolist())

    def _uncentred(self, objective: Objective) -> Objective:
        return objective._replace(
            y_true=objective.y_true + self._shift, centroid=objective.centroid + self._shift
        )


def _rounded(program: Program) -> Program:
    return [float(f"{t:.{ROUND_DIGITS}g}") if isinstance(t, float) else t for t in program]
