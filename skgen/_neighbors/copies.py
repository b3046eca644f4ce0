"""Copies of a row, which must stay on one side of any split."""

import numpy as np
import pandas as pd

from .._core.validation import Rows
from .search import row_fingerprints

MAX_COPY_SHARE = 0.08  # of the rows; a larger set of equal rows is a common case, not a copy
HEAD_ROWS = 1_000
CHANCE = 0.1  # of a set of equal rows, that independent features and labels may account for


def number_copies(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Give each row a number from 0, and its copies the same one.

    Equal rows are copies unless chance explains them, as it does where few distinct features meet
    few distinct labels. New rows then have their equals among the training rows too.
    """
    n, head = len(y), features[:HEAD_ROWS]
    # A row number tells copies apart, but does not make them new.
    counting = (head == np.rint(head)).all(axis=0) & np.diff(np.sort(head, axis=0), axis=0).all(
        axis=0
    )
    if counting.any() and not counting.all():
        features = features[:, ~counting]
    place, label = pd.factorize(row_fingerprints(features))[0], pd.factorize(y)[0]
    row = pd.factorize(place * n + label)[0]
    n_place, n_label, n_equal = (np.bincount(key)[key] for key in (place, label, row))
    unexplained = (n_equal == n_place) | (n_place * n_label / n < CHANCE * n_equal)
    copy = unexplained & (n_equal <= max(2, MAX_COPY_SHARE * n)) & (n_equal < n)
    return pd.factorize(np.where(copy, row, n + np.arange(n)))[0]


def distinct_rows(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the distinct rows, and weights in which they stand for their copies.

    A copy is no new evidence, and would leak into the held-out rows. But where equal features come
    with different labels, equal rows are repeated measurements, and all stay.
    """
    features = row_fingerprints(rows.X)
    _, first, group = np.unique(features, return_index=True, return_inverse=True)
    if (rows.y != rows.y[first][group]).any():
        return np.arange(len(group)), rows.weight
    return np.sort(first), np.bincount(group, rows.weight)[group]
