"""What the two symbolic estimators share once they are fitted."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import CorrectedRegressor
from ._operators import OPERATORS, Operator
from ._program import Program, as_text, evaluate


class ProgramRegressor(CorrectedRegressor):
    """An estimator whose result is one program of the caller's columns, in their units."""

    program_: Program

    @property
    def _operators(self) -> dict[str, Operator]:
        return OPERATORS

    def _column_names(self) -> Sequence[str]:
        return getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])

    def _describe(self, program: Program) -> dict[str, Any]:
        """Return the fitted attributes that make `program` the model."""
        formula = as_text(program, self._column_names(), self._operators)
        return {"program_": program, "formula_": formula, "size_": len(program)}

    def _predict(self, X: np.ndarray) -> np.ndarray:
        result = evaluate(self.program_, X, self._operators)
        undefined = np.flatnonzero(~np.isfinite(result))
        if len(undefined):
            warnings.warn(
                f"The formula has no finite value for {len(undefined)} of the rows, which lie "
                f"outside the training rows' range; the first is row {undefined[0]}.",
                RuntimeWarning,
                stacklevel=3,
            )
        return result
