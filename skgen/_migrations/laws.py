"""The named constants of a formula's front, which format 1 lacks."""

import math

from .._core.saving import State, upgrades
from ..symbolic.formula._regressor import CorrectedFormulaRegressor
from ..symbolic.law._form import with_named_constants


@upgrades(CorrectedFormulaRegressor, from_version=1)
def name_constants(state: State) -> None:
    """Name each formula's constants. Their errors are unknown, and so are the rivals."""
    if "front_" not in state:
        return
    unknown = dict.fromkeys(("standard_error", "low", "high"), math.nan) | {"unit": None}
    state["_laws"] = []
    for entry in state["front_"]:
        # A name that occurs in the formula's text may be a column's.
        form, names, values = with_named_constants(entry["program"], entry["formula"])
        pairs = zip(names, values.tolist(), strict=True)
        constants = [{"name": name, "value": value, **unknown} for name, value in pairs]
        state["_laws"].append(
            {"form": form, "constants": constants, "errors": None, "length": math.nan}
        )
    picked = state["_laws"][state["front_index_"]]
    state["constants_"] = [dict(constant) for constant in picked["constants"]]
