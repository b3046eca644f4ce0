"""The sample of training rows that a fitted step keeps for the scorer."""

import numpy as np

from .validation import Rows


def reference_sample(rows: Rows, size: int) -> dict[str, np.ndarray] | None:
    """Copy up to `size` rows, as plain arrays; the same table always gives the same sample."""
    if size == 0:
        return None
    n = len(rows.y)
    index = np.arange(n) if n <= size else np.random.default_rng(0).choice(n, size, replace=False)
    return rows.take(index)._asdict()
