"""From rows, and perhaps a template and units, to a front of laws."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core.loss import BASE_LOSSES
from ..._core.validation import Rows
from ..._neighbors.copies import distinct_rows
from .._program import Program, evaluate
from ._descent import Goal
from ._fitting import EFFORT, fit_form
from ._form import Form, with_named_constants
from ._front import Law, as_form, as_law
from ._groups import WAYS
from ._parts import EFFORTS, Filling
from ._template import Template
from ._units import Balance, Units

if TYPE_CHECKING:
    from ..formula._driver import Settings

# Is told each step's leading program, its loss in the target's units and its size; True stops.
Watch = Callable[[Program, float, int], bool]


class Request(NamedTuple):
    """What is asked of a fit."""

    rows: Rows  # in the caller's units, with positive weights
    columns: list[str]
    template: Template | None
    units: Units | None
    params: dict[str, Any]  # the estimator's, and the seed

    @property
    def steps(self) -> tuple[int, str]:
        """The most steps that the fit will report, and their name."""
        if self.template and not self.template.parts:
            return EFFORT.rounds, "round"
        efforts = EFFORTS * len(self.template.parts) if self.template else (1.0,)
        generations = sum(max(1, int(effort * self.params["generations"])) for effort in efforts)
        return generations * (1 + WAYS if self.units else 1), "generation"


class Candidate(NamedTuple):
    """A fitted form, and its errors in the target's units."""

    form: Form
    loss: float
    val_mae: float = np.nan


class Result(NamedTuple):
    """A formula of the front."""

    program: Program
    loss: float
    val_mae: float
    law: Law


def find_laws(request: Request, watch: Watch) -> tuple[list[Result], int]:
    """Return the formulas that beat all smaller ones, and the position of the pick."""
    rows, _, template, units, params = request
    if template or units:
        goal = Goal.of(rows, params["k_neighbors"], params["loss"], params["max_ratio"])
        candidates, pick = (_from_template if template else _from_groups)(request, goal, watch)
    else:
        candidates, pick = _from_search(request, watch)
    distinct, loss = distinct_rows(rows)[0], BASE_LOSSES[params["loss"]]
    evidence = rows.take(distinct) if len(distinct) < len(rows.y) else rows
    results = []
    for form, mean_loss, val_mae in candidates:
        law = as_law(form, evidence, loss, params["k_neighbors"] > 0, _balance(form, request))
        results.append(Result(as_form(law).numeric, mean_loss, val_mae, law))
    return _improving(results, results[pick])


def _from_search(request: Request, watch: Watch) -> tuple[list[Candidate], int]:
    from ..formula._driver import find_formulas

    entries, pick = find_formulas(request.rows, _settings(request), lambda leader: watch(*leader))
    forms = [with_named_constants(entry.program, request.columns) for entry in entries]
    return [Candidate(f, e.loss, e.val_mae) for f, e in zip(forms, entries, strict=True)], pick


def _from_groups(request: Request, goal: Goal, watch: Watch) -> tuple[list[Candidate], int]:
    from ._searches import Searches

    programs, val_maes, pick = Searches(_settings(request), watch).run(request.rows, request.units)
    forms = [with_named_constants(program, request.columns) for program in programs]
    return [Candidate(f, _loss(f, goal), mae) for f, mae in zip(forms, val_maes, strict=True)], pick


def _from_template(request: Request, goal: Goal, watch: Watch) -> tuple[list[Candidate], int]:
    template, seed = request.template, request.params["seed"]
    assert template is not None
    part_units = _units_of_parts(template, request.units, request.columns)

    def report(form: Form) -> bool:
        return watch(form.numeric, _loss(form, goal), len(form.program))

    if template.parts:
        from ._searches import Searches

        filling = Filling(template, goal, request.columns, seed)
        forms = filling.run(Searches(_settings(request), watch), part_units)
    else:
        forms = [fit_form(template.program, template.names, goal, seed, report)]
    candidates = [Candidate(form, _loss(form, goal)) for form in forms]
    if not np.isfinite(candidates[0].loss):
        raise ValueError(
            "No constants were found that give the template a finite value on every row. Does it "
            "divide by a column that holds 0, or take a root or a logarithm of a negative one?"
        )
    return candidates, 0


def _units_of_parts(
    template: Template, units: Units | None, columns: Sequence[str]
) -> list[Units | None]:
    """Check that the template agrees with the units; return those of each part's search."""
    if units is None:
        return [None] * len(template.parts)
    # A fitted power can be any number, so the units must agree at one that is nothing special.
    values = np.log(2 + np.arange(len(template.names))) / np.pi
    balance = Balance(Form(template.program, template.names, values), units, columns, mend=False)
    targets = balance.constant_units[template.n_constants :]
    return [
        units._replace(columns=np.array(list(map(balance.unit_of, arguments))), target=target)
        for arguments, target in zip(template.parts, targets, strict=True)
    ]


def _balance(form: Form, request: Request) -> Balance | None:
    """Find the constants' units; what the search added must adapt to those of the template."""
    _, columns, template, units, _ = request
    if units is None:
        return None
    given = {}
    if template:
        values = np.pad(form.values[: template.n_constants], (0, len(template.parts)))
        stated = Form(template.program, template.names, values)
        given = Balance(stated, units, columns, mend=False).settled(template.n_constants)
    return Balance(form, units, columns, mend=True, given=given)


def _improving(results: list[Result], picked: Result) -> tuple[list[Result], int]:
    kept: list[Result] = []
    for result in sorted(results, key=lambda r: (len(r.program), r is not picked, r.loss)):
        size, loss = (len(kept[-1].program), kept[-1].loss) if kept else (0, np.inf)
        if result is picked or (len(result.program) > size and result.loss < loss):
            kept.append(result)
    return kept, next(i for i, result in enumerate(kept) if result is picked)


def _settings(request: Request) -> "Settings":
    from ..formula._driver import Settings

    return Settings(*(request.params[name] for name in Settings._fields))


def _loss(form: Form, goal: Goal) -> float:
    standardized = goal.loss(evaluate(form.numeric, goal.rows.X))
    return float(standardized * goal.objective.loss.unit(goal.scaling.y_scale))
