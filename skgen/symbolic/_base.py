"""What the two symbolic estimators share once they are fitted."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._estimator import CorrectedRegressor
from ._operators import OPERATORS, Operator
from ._program import Program, as_text, evaluate

ROUND_OFF = 1e-15


class ProgramRegressor(CorrectedRegressor):
    """An estimator whose result is one program of the caller's columns, in their units.

    The standardized pipeline sets `_upstream` to its Standardizer for the time of a fit. The
    program is then one of the columns as they were before that step, which `_origin` describes.
    """

    program_: Program
    _upstream: Any = None
    _origin: dict[str, Any] | None

    @property
    def _operators(self) -> dict[str, Operator]:
        return OPERATORS

    def _note_origin(self) -> None:
        self._origin, step = None, self._upstream
        if step is not None:
            scale = np.where(np.isinf(step.scale_), 0.0, step.scale_)
            names = step.get_feature_names_out().tolist()
            self._origin = {"names": names, "mean": step.mean_, "scale": scale}

    def _callers_columns(self, X: np.ndarray) -> np.ndarray:
        if self._origin is None:
            return X
        X = X * self._origin["scale"] + self._origin["mean"]
        X[abs(X) < ROUND_OFF * abs(self._origin["mean"])] = 0  # or a 0 could come back positive
        return X

    def _column_names(self) -> Sequence[str]:
        if self._origin is not None:
            return self._origin["names"]
        return getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])

    def _describe(self, program: Program) -> dict[str, Any]:
        """Return the fitted attributes that make `program` the model."""
        formula = as_text(program, self._column_names(), self._operators)
        return {"program_": program, "formula_": formula, "size_": len(program)}

    def _predict(self, X: np.ndarray) -> np.ndarray:
        result = evaluate(self.program_, self._callers_columns(X), self._operators)
        undefined = np.flatnonzero(~np.isfinite(result))
        if len(undefined):
            warnings.warn(
                f"The formula has no finite value for {len(undefined)} of the rows, which lie "
                f"outside the training rows' range; the first is row {undefined[0]}.",
                RuntimeWarning,
                stacklevel=3,
            )
        return result
