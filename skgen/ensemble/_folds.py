"""Which rows each member of the ensemble leaves out, and its batches of the others."""

from collections.abc import Mapping

import numpy as np
from sklearn.model_selection import GroupKFold

from ..neural._dense import in_blocks
from ._packed import block_rows, forward


class Folds:
    """Member ``i`` leaves out fold ``i``; with fewer folds than members, they are used again."""

    def __init__(
        self, n_rows: int, groups: np.ndarray | None, n_members: int, rng: np.random.Generator
    ) -> None:
        units = n_rows if groups is None else len(np.unique(groups))
        if units < 2:
            unit = "sample" if groups is None else "group of rows"
            raise ValueError(f"Cannot leave out a fold of 1 {unit}; at least 2 are needed.")
        n_folds = min(n_members, units)
        fold = rng.permutation(n_rows) % n_folds
        if groups is not None:  # GroupKFold evens out the folds' sizes; new names break its ties
            renamed = rng.permutation(groups.max() + 1)[groups]
            for number, (_, rows) in enumerate(GroupKFold(n_folds).split(fold, groups=renamed)):
                fold[rows] = number
        self._rng, self._n_rows = rng, n_rows
        left_out = [fold == member % n_folds for member in range(n_members)]
        self._kept = [np.flatnonzero(~rows).astype(np.int32) for rows in left_out]
        longest = np.bincount(fold).max()
        self._left_out = np.stack([np.resize(np.flatnonzero(rows), longest) for rows in left_out])

    def batches(self, n_rows: int) -> np.ndarray:
        """Return `n_rows` positions for each member, from shuffled passes over its rows."""
        passes = (np.tile(rows, (-(-n_rows // len(rows)), 1)) for rows in self._kept)
        return np.stack([self._rng.permuted(rows, axis=1).ravel()[:n_rows] for rows in passes])

    def predict(self, weights: Mapping[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
        """Predict each row by a member that never trained on it."""

        def predict(rows: np.ndarray) -> np.ndarray:
            return forward(np, weights, np.ascontiguousarray(inputs[rows.T].mT))

        predicted = np.empty(self._n_rows)
        predicted[self._left_out] = in_blocks(predict, self._left_out.T, block_rows(weights))
        return predicted
