"""Fitted formulas as SymPy expressions."""

from typing import Any

import numpy as np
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
        full precision. Its symbols are columns of ``encoded_columns(X)``, such as ``city_Porto``.
        It holds no training rows, and does not fill in gaps.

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
    program, names = last._spelled_out(last.program_), last._column_names()
    before = [step for step in before if not getattr(step, "passthrough_", False)]
    if len(before) > 1 or not all(isinstance(step, Standardizer) for step in before):
        raise TypeError(
            f"export_sympy cannot write {before} as a formula. Use "
            "make_standardized_pipeline, or export the pipeline's last step alone."
        )
    if before and last._reader.saved_units is None:
        step = before[0]
        names = last._encoder.names(last._reader, step.get_feature_names_out())
        n_more = len(names) - len(step.mean_)
        mean, scale = np.r_[step.mean_, np.zeros(n_more)], np.r_[step.scale_, np.ones(n_more)]
        program = on_standardized_columns(program, mean, scale)
    return as_expression(program, names, last._operators)
