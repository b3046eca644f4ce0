"""From the caller's rows to a finished front of formulas, and the pick among them."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core.loss import BASE_LOSSES, Objective
from ..._core.scaling import Scaling
from ..._core.validation import Rows
from ..._estimator import hold_out
from ..._neighbors.neighborhoods import make_objective
from ..._neighbors.search import row_fingerprints
from .._program import Program, evaluate
from ._expression import GROUP, Factor, Sum, Term, scaled, used_columns
from ._features import Columns
from ._finishing import as_program, in_units, with_unit_coefficients
from ._intervals import data_box
from ._search import Candidate, Search
from ._tape import Recorder
from ._task import Task

HELD_OUT = 0.2
MIN_ROWS_TO_HOLD_OUT = 25
SEARCH_ROWS = 4000
HELD_OUT_ROWS = 10_000
WILD = 10  # standard deviations
POLISH_WORK = 100_000  # steps times rows, for each stage of one formula's last fit
PLAUSIBLE = 5  # the stretch of a box that nearly all new rows fall in
LEVEL_ROWS = 10
NEAR_ONE = 0.02
UNIT_WORTH = 10  # the deviance that may be lost to make a coefficient 1
ROUND_DIGITS = 12
HELD_OUT_VOTES = 3  # of a held-out row in the pick, against one for a row that the search saw
PICK_CAUTION = 2.0  # times the search's own cost of a formula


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
    ) -> None:
        rows = rows.take(np.flatnonzero(rows.weight))
        scaling, k = Scaling.of(rows), min(k, len(rows.y) - 1)
        train, self._X = scaling.rows(rows), rows.X
        self._y_scale, self._shift = scaling.y_scale, scaling.y_mean / scaling.y_scale
        self.loss_unit = BASE_LOSSES[loss].unit(scaling.y_scale)
        self._box, self._safe_box = data_box(self._X), data_box(self._X, PLAUSIBLE)
        self._objective = self._uncentred(make_objective(train, k, loss, max_ratio))
        distinct, weight = _without_copies(train)
        train = train._replace(weight=weight)
        seen, held_out, n = distinct, distinct[:0], len(distinct)
        if n >= MIN_ROWS_TO_HOLD_OUT:
            parts = hold_out(n, max(HELD_OUT, 1 - SEARCH_ROWS / n), seed)
            seen, held_out = (distinct[part] for part in parts)
            held_out = held_out[:: -(-len(held_out) // HELD_OUT_ROWS)]
        # A wild label adds the same huge loss to every formula, which would hide their differences.
        tame = train.weight / np.maximum(abs(train.y) / WILD, 1) ** 3
        self._seen, self._held_out = (
            Rows(self._X[rows], self._objective.y_true[rows], tame[rows])
            for rows in (seen, held_out)
        )
        self._held_out_weight = train.weight[held_out]
        objective = make_objective(train.take(seen), min(k, len(seen) - 1), loss, max_ratio)
        objective = self._uncentred(objective._replace(weight=tame[seen] / tame[seen].mean()))
        self._unit = _typical_size(self._seen.X)
        usable = np.flatnonzero(np.isfinite(scaling.x_scale)).tolist()
        self._task = Task(self._seen.X, objective, self._box, self._unit, usable)
        columns = Columns(self._seen.X / self._unit, self._unit, usable)
        self.search = Search(self._task, columns, allowed, seed)

    def draft(self, formula: Sum) -> Program:
        """Write a formula of the search in the caller's units, as it is."""
        return as_program(self._in_units(formula), self._safe_box)

    def finish(self, max_size: int, map_threads: Callable[..., Iterator[Any]]) -> Front:
        """Return the front, with constants fitted on all rows."""
        front = self.search.front
        caution = PICK_CAUTION * self._unevenness(self.search.best)
        used = sorted({j for candidate in front for j in used_columns(candidate.formula)})
        scaled_task, raw_task = (
            Task(self._X, self._objective, self._box, unit, used)
            for unit in (self._unit, np.ones_like(self._unit))
        )
        finished = map_threads(partial(self._entry, scaled_task, raw_task, caution), front)
        entries = [entry for entry in finished if entry and len(entry.program) <= max_size]
        pick = min(entries, key=lambda entry: entry.score)
        kept: list[Entry] = []
        for entry in sorted(entries, key=lambda e: (len(e.program), e is not pick, e.loss)):
            last = kept[-1] if kept else Entry([], np.inf, np.inf, np.inf)
            if entry is pick or (len(entry.program) > len(last.program) and entry.loss < last.loss):
                kept.append(entry)
        return Front(kept, next(i for i, entry in enumerate(kept) if entry is pick))

    def _entry(
        self, scaled_task: Task, raw_task: Task, caution: float, candidate: Candidate
    ) -> Entry | None:
        steps = int(np.clip(POLISH_WORK // scaled_task.n_rows, 2, 20))
        try:
            val_mae, score = self._judge(candidate, caution)
            loss, formula = scaled_task.polish(candidate.formula, steps)
            if not self.search.probes.find_calm(formula, loss):
                return None
            formula = self._plainer(self._in_units(formula), loss, raw_task, steps)
        except (ArithmeticError, ValueError):  # a constant overflows in the caller's units
            return None
        exact = as_program(formula, self._safe_box)
        rounded = [float(f"{t:.{ROUND_DIGITS}g}") if isinstance(t, float) else t for t in exact]
        for program in rounded, exact:
            with np.errstate(all="ignore"):
                final = self._objective.mean_loss(evaluate(program, self._X) / self._y_scale)
            if final <= max(loss * (1 + 1e-9), scaled_task.floor):
                break
        entry = Entry(program, final * self.loss_unit, float(val_mae * self._y_scale), score)
        return entry if np.isfinite(final + score) else None

    def _judge(self, candidate: Candidate, caution: float) -> tuple[float, float]:
        """Return the held-out error, and the score for the pick.

        The score uses the plain error: on dense rows, the corrected loss rewards wiggles that
        follow the noise in the centroids.
        """
        program = self.draft(candidate.formula)
        val_mae, score = np.nan, caution * candidate.cost
        floor = self._task.floor ** (1 / self._task.power)
        for rows, votes in (self._seen, 1), (self._held_out, HELD_OUT_VOTES):
            if len(rows.y):
                error = abs(evaluate(program, rows.X) / self._y_scale - rows.y)
                mean_error = np.maximum(np.average(error, weights=rows.weight), floor)
                score += votes * 2 * len(error) * np.log(mean_error)
                if rows is self._held_out:
                    val_mae = np.average(error, weights=self._held_out_weight)
        return val_mae, score

    def _unevenness(self, candidate: Candidate) -> float:
        """Return how much the noise gathers in a few rows, where chance gains are then larger.

        It is 1 for the same noise at every level of the prediction.
        """
        X, y, _ = self._seen
        predicted = evaluate(self.draft(candidate.formula), X) / self._y_scale
        error = abs(predicted - y)[np.argsort(predicted)] + self._task.floor
        n_levels = int(np.clip(len(y) // LEVEL_ROWS, 1, LEVEL_ROWS))
        noise = np.array([np.median(part) for part in np.array_split(error, n_levels)])
        return float(np.mean(noise**2) / np.mean(noise) ** 2)

    def _plainer(self, formula: Sum, loss: float, raw_task: Task, steps: int) -> Sum:
        """Drop coefficients that are nearly 1, if the fit barely suffers."""
        plain = with_unit_coefficients(formula, NEAR_ONE)
        n_dropped = len(Recorder(formula).tape.fitted) - len(Recorder(plain).tape.fitted)
        if n_dropped:
            fixed = Fraction(1 / self._y_scale)
            plain_loss, (term,) = raw_task.polish((Term(fixed, (Factor(GROUP, plain),)),), steps)
            if raw_task.deviance(plain_loss) <= raw_task.deviance(loss) + UNIT_WORTH * n_dropped:
                return term.factors[0].argument
        return formula

    def _in_units(self, formula: Sum) -> Sum:
        return scaled(in_units(formula, self._unit.tolist()), self._y_scale)

    def _uncentred(self, objective: Objective) -> Objective:
        return objective._replace(
            y_true=objective.y_true + self._shift, centroid=objective.centroid + self._shift
        )


def _without_copies(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the distinct rows, and weights in which they stand for their copies.

    A copy is no new evidence, and would leak into the held-out rows. But where equal features come
    with different labels, equal rows are repeated measurements, and all stay.
    """
    features = row_fingerprints(rows.X)
    _, first, group = np.unique(features, return_index=True, return_inverse=True)
    if (rows.y != rows.y[first][group]).any():
        return np.arange(len(group)), rows.weight
    return np.sort(first), np.bincount(group, rows.weight)[group]


def _typical_size(X: np.ndarray) -> np.ndarray:
    """Return each column's geometric mean if it is positive, and its mean magnitude if not."""
    size = abs(X).mean(axis=0)
    positive = X.min(axis=0) > 0
    size[positive] = np.exp(np.log(X[:, positive]).mean(axis=0))
    return np.where(size > 0, size, 1.0)
