"""Filling in a template's unknown parts.

At first a parabola in each argument stands in for a part. Then, part by part, the rest of the
formula is held still, which turns each label into a label for that part, and a search fits these.
Each formula that it finds goes into the template, and all constants are fitted together.
"""

from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._core.loss import BASE_LOSSES
from ..._core.validation import Rows
from .._program import Program, evaluate
from ._descent import Goal, polished
from ._errors import description_length, is_exact, measure_errors
from ._fitting import fit_form
from ._form import Form, Node, as_tree, fresh_names, linearize, substituted, with_named_constants
from ._products import shortened
from ._template import Template
from ._units import Units

if TYPE_CHECKING:
    from ._searches import Searches

EFFORTS = (0.2, 0.3, 1.0)  # of each round's search; the first ones only sharpen the constants
ROWS_PER_CONSTANT = 5  # of the stand-ins, or they are mere numbers
MAX_STAND_IN_CONSTANTS = 24
DRAFT_ROWS = 4000
MAX_GROWTH = 30  # of a constant's effect, in one fit
PRUNED = 3  # of the best formulas of a round
TRIES = 6  # at dropping a constant, before a formula is taken to need them all
UNSEEN = 1e-9  # a change of the predictions that is round-off, as a share of the labels
SPARE_WITHIN = 3  # standard errors of a plain value


class Draft(NamedTuple):
    """The values of the template's own constants, and each part as a program of its arguments."""

    values: np.ndarray
    pieces: list[Program]


class Filling:
    """A template with parts, and the rows to fit it to."""

    def __init__(self, template: Template, goal: Goal, taken: list[str], seed: int) -> None:
        self._template, self._goal, self._seed = template, goal, seed
        self._taken = [*taken, *template.names]
        self._n_own = template.n_constants
        order = np.random.default_rng(seed).permutation(len(goal.rows.y))
        self._sample = goal.plain(np.sort(order[:DRAFT_ROWS]))

    def run(self, searches: "Searches", units: list[Units | None]) -> list[Form]:
        """Return fitted forms of many sizes, the best first."""
        draft, n_parts = self._with_stand_ins(), len(self._template.parts)
        efforts = EFFORTS[-1:] if self._template.program == [~0] else EFFORTS
        for step, (effort, part) in enumerate(product(efforts, range(n_parts)), start=1):
            drafts, picked = self._fill(draft, part, searches, units[part], effort)
            trusted = sorted(map(self._fitted, drafts[: picked + 1]), key=self._length)
            best = min(map(self._without_spare_constants, trusted[:PRUNED]), key=self._length)
            rivals = [best, self._with_constants_found_anew(best)]
            # A search that saw exact labels has found the shortest formula that it can.
            settled = step > n_parts and self._is_exact(draft)
            draft = min([draft, *rivals] if step > n_parts else rivals, key=self._length)
            if step >= n_parts and (settled or searches.over):
                break
        others = (self._without_spare_constants(self._fitted(other)) for other in drafts)
        forms = [self._form(kept) for kept in (draft, *others)]
        most = len(forms[0].program) if self._is_exact(draft) else np.inf
        return [polished(form, self._goal) for form in forms if len(form.program) <= most]

    def _with_stand_ins(self) -> Draft:
        counts = [len(arguments) for arguments in self._template.parts]
        n_constants = self._n_own + len(counts) + 2 * sum(counts)
        curved = n_constants <= min(
            MAX_STAND_IN_CONSTANTS, len(self._sample.rows.y) / ROWS_PER_CONSTANT
        )
        pieces = []
        for count in counts:
            piece: Program = [0.5]  # any number but 1 becomes a constant
            for j in range(count * curved):
                piece = ["add", "add", *piece, "mul", 0.5, j, "mul", 0.5, "power", j, 2.0]
            pieces.append(piece)
        draft = Draft(np.zeros(self._n_own), pieces)
        program, names, _ = self._form(draft)
        return self._with_values(draft, fit_form(program, names, self._sample, self._seed).values)

    def _fill(
        self, draft: Draft, part: int, searches: "Searches", units: Units | None, effort: float
    ) -> tuple[list[Draft], int]:
        """Search for one part; return drafts, smallest first, and the position of its pick."""

        def with_piece(piece: Program) -> Draft:
            return draft._replace(pieces=[*draft.pieces[:part], piece, *draft.pieces[part + 1 :]])

        rows = self._rows_of_part(draft, part)
        found = searches.run(rows, units, effort, lambda p: self._form(with_piece(p)).numeric)
        pieces = sorted(found.programs, key=len)
        return list(map(with_piece, pieces)), pieces.index(found.programs[found.pick])

    def _rows_of_part(self, draft: Draft, part: int) -> Rows:
        """Return the part's arguments, with labels and weights that give it the whole's loss."""
        X, y, weight = self._goal.rows
        arguments = [
            np.column_stack([linearize(argument, X, draft.values)[0] for argument in programs])
            for programs in self._template.parts
        ]
        now = list(map(evaluate, draft.pieces, arguments))
        by = [self._n_own + part]
        predicted, (slope,) = linearize(self._template.program, X, [*draft.values, *now], by)
        with np.errstate(all="ignore"):
            labels = now[part] + (y - predicted) / slope
            weight = weight * abs(slope) ** self._goal.objective.loss.power
        usable = np.isfinite(labels + weight + arguments[part].sum(axis=1)) & (weight > 0)
        if not usable.any():
            name = self._template.names[by[0]]
            raise ValueError(f"On these rows, the template does not depend on its part {name!r}.")
        return Rows(arguments[part][usable], labels[usable], weight[usable])

    def _without_spare_constants(self, draft: Draft) -> Draft:
        """Drop the parts' constants that may as well be 0, 1 or a round power.

        The search saw labels from imperfect constants, and may have fitted their error. It also
        gives a part a factor where the template has one already, as in ``a*f(x)``.
        """
        draft = draft._replace(pieces=[shortened(piece, ()) for piece in draft.pieces])
        form, rows = self._form(draft), self._sample.rows
        errors = measure_errors(form, rows, BASE_LOSSES["squared_error"], False)["standard_errors"]
        slopes = linearize(form.program, rows.X, form.values, range(len(form.names)))[1]
        with np.errstate(all="ignore"):
            reach = SPARE_WITHIN * errors + UNSEEN * abs(rows.y).mean() / abs(slopes).mean(axis=1)
        doubts = [
            (abs(value - plain) / reach[k], k, plain)
            for k, value in enumerate(form.values)
            for plain in {0.0, 1.0, np.round(2 * value) / 2}
            if k >= self._n_own and abs(value - plain) < reach[k]
        ]
        for _, k, plain in sorted(doubts)[:TRIES]:
            values = form.values.copy()
            values[k] = plain
            with suppress(ArithmeticError):
                pieces = [shortened(piece, ()) for piece in self._with_values(draft, values).pieces]
                plainer = draft._replace(pieces=pieces)
                if len(self._form(plainer).names) < len(values):
                    plainer = self._fitted(plainer)
                    if self._length(plainer) < self._length(draft):
                        return self._without_spare_constants(plainer)
        return draft

    def _with_constants_found_anew(self, draft: Draft) -> Draft:
        """Look for the template's own constants again, as a stand-in may have misled them."""
        names = self._template.names[: self._n_own]
        program = substituted(self._template.program, self._placed(draft.pieces))
        values = fit_form(program, names, self._sample, self._seed).values
        return self._fitted(draft._replace(values=values))

    def _fitted(self, draft: Draft) -> Draft:
        """Fit all constants, unless they run off to a limit, as ``(x**p - 1)/p`` does to a log.

        Huge terms that cancel would leave only round-off in the next search's labels.
        """
        X, y, _ = self._sample.rows

        def largest_effect(form: Form) -> float:
            slopes = linearize(form.program, X, form.values, range(len(form.names)))[1]
            return abs(form.values[:, None] * slopes).max(initial=abs(y).max())

        form = self._form(draft)
        fit = polished(form, self._sample, rough=True)
        ran_off = largest_effect(fit) > MAX_GROWTH * largest_effect(form)
        return draft if ran_off else self._with_values(draft, fit.values)

    def _is_exact(self, draft: Draft) -> bool:
        X, y, _ = self._sample.rows
        return is_exact(evaluate(self._form(draft).numeric, X), y)

    def _length(self, draft: Draft) -> float:
        return description_length(self._form(draft), self._sample.rows, self._goal.objective.loss)

    def _form(self, draft: Draft) -> Form:
        """Put the pieces into the template; their constants follow its own."""
        values, pieces = list(draft.values), []
        for piece in draft.pieces:
            named, _, found = with_named_constants(piece, ())
            pieces.append(substituted(named, {~k: [~(len(values) + k)] for k in range(len(found))}))
            values += found.tolist()
        fresh = fresh_names(self._taken)
        names = self._template.names[: self._n_own] + [next(fresh) for _ in values[self._n_own :]]
        program = substituted(self._template.program, self._placed(pieces))
        return Form(_ungrouped(as_tree(program)).program, names, np.array(values))

    def _placed(self, pieces: list[Program]) -> dict[int, Program]:
        """Return what stands for each part: its piece, with the arguments for its columns."""
        pairs = enumerate(zip(pieces, self._template.parts, strict=True), start=self._n_own)
        return {~k: substituted(piece, dict(enumerate(args))) for k, (piece, args) in pairs}

    def _with_values(self, draft: Draft, values: np.ndarray) -> Draft:
        """Hand the values of `_form`'s constants back to the template and the pieces."""
        forms = [with_named_constants(piece, ()) for piece in draft.pieces]
        own, *shares = np.split(
            values, np.cumsum([self._n_own, *(len(f.names) for f in forms[:-1])])
        )
        return Draft(
            own, [f._replace(values=v).numeric for f, v in zip(forms, shares, strict=True)]
        )


def _ungrouped(node: Node) -> Node:
    """Write ``a + (b - c)`` as ``a + b - c``, products likewise, and ``a*1`` as ``a``."""
    node = Node(node.token, tuple(map(_ungrouped, node.children)))
    if node.token == "mul" and repr(node.children[1].token) == "1.0":  # not the column 1
        return node.children[0]
    inverse = {"add": "sub", "mul": "quotient"}.get(node.token)
    if inverse and (inner := node.children[1]).token in (node.token, inverse):
        left = _ungrouped(Node(node.token, (node.children[0], inner.children[0])))
        return Node(inner.token, (left, inner.children[1]))
    return node
