"""What the two symbolic estimators share once they are fitted."""

import warnings
from typing import Any

import numpy as np

from .._estimator import CorrectedRegressor
from .._tables.numeric import View
from .._tables.reader import Cells
from ._operators import OPERATORS, Operator
from ._program import Program, as_text, evaluate


class ProgramRegressor(CorrectedRegressor):
    """An estimator whose result is one program of the encoded columns, in the caller's units."""

    program_: Program
    _view = View(raw=True, logs=False)

    @property
    def _operators(self) -> dict[str, Operator]:
        return OPERATORS

    def _spelled_out(self, program: Program) -> Program:
        """Write the logarithms that the encoder added in terms of the caller's columns."""
        numbers, result = self._encoder.numbers, Program()
        pairs = zip(numbers.logged.tolist(), numbers.log_units.tolist(), strict=True)
        logs = dict(enumerate((["ln", "add", "abs", *pair] for pair in pairs), len(numbers.kept)))
        for token in program:
            result += logs.get(token, [token]) if isinstance(token, int) else [token]
        return result

    def _describe(self, program: Program) -> dict[str, Any]:
        """Return the fitted attributes that make `program` the model."""
        formula = as_text(self._spelled_out(program), self._column_names(), self._operators)
        return {"program_": program, "formula_": formula, "size_": len(program)}

    def _predict(self, cells: Cells) -> np.ndarray:
        result = evaluate(self.program_, self._encode(cells), self._operators)
        undefined = np.flatnonzero(~np.isfinite(result))
        if len(undefined):
            warnings.warn(
                f"The formula has no finite value for {len(undefined)} of the rows, which lie "
                f"outside the training rows' range; the first is row {undefined[0]}.",
                RuntimeWarning,
                stacklevel=3,
            )
        return result
