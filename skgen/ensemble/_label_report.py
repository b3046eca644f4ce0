"""The list of suspect labels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._core.unwrapping import final_step
from .._core.validation import check_target
from ._regressor import interval_ends, labels_digest


def label_report(model: Any, X: Any, y: ArrayLike, coverage: float = 0.9) -> pd.DataFrame:
    """List the training labels beside what the other rows expect of them, worst first.

    Parameters
    ----------
    model : estimator
        A fitted :class:`CorrectedEnsembleRegressor`, or a pipeline or search that ends in one.
    X, y : array-like
        The rows that it was fitted on, in the same order.
    coverage : float, default=0.9
        The share of the labels that should lie between ``low`` and ``high``, or as large a share
        as the number of rows supports.

    Returns
    -------
    pandas.DataFrame
        With the index of `X`, or else the rows' positions, and these columns: ``label``;
        ``expected``, the prediction of the member that never saw the row; ``low`` and ``high``,
        the ends of its interval; and ``quality``, the probability that the label is right.

    Examples
    --------
    >>> from skgen import CorrectedEnsembleRegressor
    >>> X = np.arange(200.0).reshape(-1, 1)
    >>> y = 100 + X[:, 0] + np.random.default_rng(0).normal(size=200)
    >>> y[42] *= 10
    >>> report = label_report(CorrectedEnsembleRegressor(random_state=0).fit(X, y), X, y)
    >>> report[report["quality"] < 0.5].index.tolist()
    [42]
    """
    ensemble, table = final_step(model, "label_quality_", X)
    labels, cells = check_target(y), ensemble._read(table)
    expected, quality = ensemble.oof_prediction_, ensemble.label_quality_
    if not len(labels) == len(cells.codes) == len(expected):
        raise ValueError(
            f"The model was fitted on {len(expected):,} rows, but X has {len(cells.codes):,} and y "
            f"has {len(labels):,}. Pass the X and y that were given to fit."
        )
    if ensemble._labels_digest not in (None, labels_digest(labels)):
        raise ValueError(
            "y differs from the labels that the model was fitted on, or is in another order. "
            "Pass the X and y that were given to fit, or fit again."
        )
    fitted = ensemble._model
    wanted = np.clip(interval_ends(coverage), *fitted.calibration.probabilities[[0, -1]])
    ends = fitted.quantiles(ensemble._numbers, cells, wanted, expected)
    columns = {"label": labels, "expected": expected, "low": ends[:, 0], "high": ends[:, 1]}
    index = X.index if isinstance(X, pd.DataFrame) else None
    report = pd.DataFrame(columns | {"quality": quality}, index)
    return report.iloc[np.lexsort([-abs(labels - expected), quality])]
