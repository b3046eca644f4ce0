"""Which rows each member of the ensemble leaves out."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold

LARGE_GROUP = 0.1  # of a fold; the folds of such groups need evening out
PROBE_SHARE, MIN_PROBES, MAX_PROBES = 0.3, 15, 500


class Members(NamedTuple):
    """All members of one kind, as they are at some point of their training."""

    state: dict[str, np.ndarray]
    oof: np.ndarray  # each row's score by the member that left out its fold
    second: np.ndarray  # each probe's score by the other member that left it out


class Folds:
    """Member ``i`` leaves out fold ``i``; with fewer folds than members, they are used again.

    It also leaves out a few rows of the next fold. Two members have not seen such a probe, so
    it shows how much they differ on new rows, and thus what averaging them gains.

    Attributes
    ----------
    fold : ndarray of shape (n_rows,)
        Each row's fold.
    probes : ndarray
        The positions of the probes.
    kept, left_out : list of ndarray
        For each member, the positions of the rows that it trains on, shuffled, and of the others.
    """

    def __init__(
        self,
        groups: np.ndarray,
        n_members: int,
        rng: np.random.Generator,
        map_threads: Callable[..., Iterator[Any]] = map,
    ) -> None:
        n_rows, n_groups = len(groups), groups.max() + 1
        self.n_folds, self._map = min(n_members, n_groups), map_threads
        groups = rng.permutation(n_groups)[groups]
        self.fold, sizes = groups % self.n_folds, np.bincount(groups)
        if sizes.max() > LARGE_GROUP * n_rows / n_members:
            splits = GroupKFold(self.n_folds).split(groups, groups=groups)
            for number, (_, rows) in enumerate(splits):
                self.fold[rows] = number
        probe = (np.cumsum(sizes) <= min(PROBE_SHARE * n_rows, MAX_PROBES))[groups]
        probe &= probe.sum() >= MIN_PROBES and self.n_folds > 3
        self.probes = np.flatnonzero(probe)
        self.kept, self.left_out = [], []
        for member in range(n_members):
            behind = (self.fold - member) % self.n_folds
            out = (behind == 0) | (probe & (behind == 1))
            self.kept.append(rng.permutation(np.flatnonzero(~out).astype(np.int32)))
            self.left_out.append(np.flatnonzero(out).astype(np.int32))

    def __len__(self) -> int:
        return len(self.kept)

    def each(self, work: Callable[[int], Any]) -> list[Any]:
        """Call `work` with each member's number, on the fit's threads."""
        return list(self._map(work, range(len(self))))

    def join(self, scores: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Sort each member's scores for its `left_out` rows into the arrays of `Members`."""
        result = np.empty((2, len(self.fold)))
        for member, (rows, part) in enumerate(zip(self.left_out, scores, strict=True)):
            result[(self.fold[rows] - member) % self.n_folds, rows] = part
        return result[0], result[1, self.probes]
