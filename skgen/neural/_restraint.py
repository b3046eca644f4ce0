"""What keeps the built-in network from fitting noise through rare or useless features."""

from typing import NamedTuple, Self

import numpy as np

# Over the root of the number of rows, as a gradient's noise is. On the tuning tables, more helps
# those with many weak columns, and 0.8 begins to hurt the clean ones.
LASSO = 0.4


class Restraint(NamedTuple):
    """Acts on the first kernel, whose rows are the features.

    Standardized, a column that marks one row in 400 reaches 20, and the network would learn that
    row by heart first. `pace` shrinks such a feature's first weights and its steps, as if its
    unusual values were about 1. `lasso` is the penalty on the norm of each row of the kernel.
    """

    pace: np.ndarray  # (n_features, 1)
    lasso: np.ndarray  # (n_features,)

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        """Measure the training rows, in which the indicators of categories have kept their size."""
        measures = [(np.mean(column != np.median(column)), column.std()) for column in X.T]
        unusual, spread = np.transpose(measures)
        pace = np.divide(unusual**0.5, spread, out=np.ones(len(spread)), where=unusual > 0)
        return cls(np.minimum(pace, 1)[:, None], LASSO * spread / len(X) ** 0.5)
