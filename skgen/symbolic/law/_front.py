"""The laws of a front: each formula with its constants, their units and their errors.

A law is a plain dict, as it is saved with the model.
"""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..._core.loss import BaseLoss
from ..._core.validation import Rows
from ._errors import description_length, measure_errors
from ._form import Form
from ._units import Balance

Law = dict[str, Any]

CONFIDENCE = 0.95


def as_law(form: Form, rows: Rows, loss: BaseLoss, corrected: bool, balance: Balance | None) -> Law:
    """Measure a fitted form; the balance of its units may add constants that only carry one."""
    errors, length = (
        measure_errors(form, rows, loss, corrected),
        description_length(form, rows, loss),
    )
    form, texts = (balance.form, balance.texts) if balance else (form, [None] * len(form.names))
    fitted = errors.pop("standard_errors")
    standard_errors = np.pad(fitted, (0, len(form.names) - len(fitted))).tolist()
    score = float(stdtrit(max(errors["dof"], 1), (1 + CONFIDENCE) / 2))
    described = zip(form.names, form.values.tolist(), standard_errors, texts, strict=True)
    constants = [
        {
            "name": name,
            "value": value,
            "standard_error": error,
            "low": value - score * error,
            "high": value + score * error,
            "unit": unit,
        }
        for name, value, error, unit in described
    ]
    return {"form": form.program, "constants": constants, "errors": errors, "length": length}


def as_form(law: Law) -> Form:
    """Return a law's form."""
    names, values = ([constant[key] for constant in law["constants"]] for key in ("name", "value"))
    return Form(law["form"], names, np.array(values))
