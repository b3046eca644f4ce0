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
    unusual values were about 1. `lasso` is a penalty on the sum of the norms of the kernel's rows.
    """

    pace: np.ndarray  # (n_features, 1)
    lasso: float

    @classmethod
    def of(cls, X: np.ndarray) -> Self:
        """Measure the standardized training rows."""
        unusual = [np.count_nonzero(column != np.median(column)) for column in X.T]
        return cls(np.sqrt(np.maximum(unusual, 1) / len(X))[:, None], LASSO / len(X) ** 0.5)
