"""Fitted formulas as SymPy expressions."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._core.unwrapping import steps_of
from .._tables.standardizer import Standardizer
from ._base import ProgramRegressor
from ._program import on_standardized_columns


def export_sympy(model: Any) -> Any:
    """Export a fitted symbolic model as a SymPy expression that evaluates to its ``predict``.

    Parameters
    ----------
    model : estimator
        A fitted :class:`CorrectedSymbolicRegressor` or :class:`CorrectedFormulaRegressor`: alone,
        in the standardized pipeline, or as the best model of a search.

    Returns
    -------
    sympy.Expr
        The formula in the caller's units and column names (``x0``, ``x1``, ... for an array), at
        full precision. An encoded category is a 0/1 symbol named ``column_value``, and a date is
        in days since 1970. It holds no training rows, and does not fill in missing values.

    Examples
    --------
    >>> import pandas as pd
    >>> from skgen import CorrectedFormulaRegressor
    >>> table = pd.DataFrame({"speed": range(1, 41)})
    >>> model = CorrectedFormulaRegressor(random_state=0).fit(table, 0.75 * table["speed"] ** 2)
    >>> export_sympy(model)
    0.75*speed**2
    """
    from ._sympy import as_expression  # SymPy takes half a second to import

    *before, last = steps_of(model)
    if not isinstance(last, ProgramRegressor):
        raise TypeError(f"export_sympy needs a symbolic estimator, not {type(last).__name__}.")
    check_is_fitted(last)
    program, names = last.program_, last._column_names()
    if before and not (last._origin and len(before) == 1):
        step = before[0]
        if len(before) > 1 or not isinstance(step, Standardizer):
            raise TypeError(
                f"export_sympy cannot write {before} as a formula. Use "
                "make_standardized_pipeline, or export the pipeline's last step alone."
            )
        program = on_standardized_columns(program, step.mean_, step.scale_)
        names = step.get_feature_names_out().tolist()
    return as_expression(program, names, last._operators)
