"""The tree members: gradient boosting of oblivious trees, whose every level has one split.

Such trees overfit little, and NumPy can predict them without a loop over the nodes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._folds import Folds, Members
from ._loss import Targets
from ._predictors import bins_of, summary_bins
from ._settings import TreeSettings
from ._tree_kernels import Forest, boost, center

N_EDGES = 255
EDGE_ROWS = 20_000


class TreeFit(NamedTuple):
    """All tree members."""

    members: Members
    gains: np.ndarray  # (members, d): how much of the loss each column removed


def bin_edges(numbers: np.ndarray) -> np.ndarray:
    """Return ``(p, N_EDGES)`` cuts between distinct values, with about equal counts between."""
    edges = np.full((numbers.shape[1], N_EDGES), np.inf)
    for j, column in enumerate(np.sort(numbers[:: -(-len(numbers) // EDGE_ROWS)].T)):
        rises = np.flatnonzero(np.diff(column) > 1e-9)
        if len(rises) > N_EDGES:
            wanted = np.arange(1, N_EDGES + 1) * len(column) / (N_EDGES + 1)
            rises = np.unique(rises[np.minimum(rises.searchsorted(wanted), len(rises) - 1)])
        edges[j, : len(rises)] = (column[rises] + column[rises + 1]) / 2
    return edges


class TreeMembers:
    """Boosts all members side by side, until their out-of-fold error stops falling."""

    def __init__(self, numbers: np.ndarray, folds: Folds, rng: np.random.Generator) -> None:
        self._folds, self._rngs = folds, rng.spawn(len(folds))
        self.edges = bin_edges(numbers)
        self._bins = bins_of(self.edges, numbers)

    def fit(
        self,
        summaries: list[np.ndarray],
        targets: Targets,
        settings: TreeSettings,
        error: Callable[[np.ndarray], float],
        gains: np.ndarray | None = None,
    ) -> TreeFit:
        """Grow trees on the numbers and `summaries`; `error` judges out-of-fold scores."""
        folds = self._folds

        def begin(member: int) -> _Booster:
            rows = np.concatenate([folds.kept[member], folds.left_out[member]])
            bins = np.concatenate([self._bins, summary_bins(summaries[member])])
            known = np.zeros(len(bins)) if gains is None else gains[member]
            n_kept, rng = len(folds.kept[member]), self._rngs[member]
            return _Booster(
                bins.take(rows, axis=1), targets.take(rows), n_kept, settings, known, rng
            )

        boosters = folds.each(begin)

        def scores() -> tuple[np.ndarray, np.ndarray]:
            return folds.join(booster.score[booster.n_kept :] for booster in boosters)

        best = scores()
        lowest, n_best, n_useful = error(best[0]), 0, 0
        for number in range(1, settings.n_rounds + 1):
            folds.each(lambda member: boosters[member].grow())
            oof, second = scores()
            if (now := error(oof)) < lowest:
                n_useful = number if now < lowest * (1 - settings.min_gain) else n_useful
                best, lowest, n_best = (oof, second), now, number
            if number - n_useful >= settings.patience:
                break
        state = {
            name: np.stack([booster.trees(name, n_best) for booster in boosters])
            for name in ("features", "thresholds", "leaves")
        }
        state["start"] = np.array([booster.start for booster in boosters])
        return TreeFit(Members(state, *best), np.stack([booster.gains for booster in boosters]))


class _Booster:
    """One member. Its rows are shuffled, and those that it leaves out come last."""

    def __init__(
        self,
        bins: np.ndarray,
        targets: Targets,
        n_kept: int,
        settings: TreeSettings,
        gains: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._bins, self._targets, self.n_kept = bins, targets, n_kept
        self._settings, self._rng, self.gains = settings, rng, gains.copy()
        self._low, self._high = bins.min(axis=1), bins.max(axis=1)
        self._window = min(
            max(round(settings.row_share * n_kept), min(n_kept, 20)), settings.max_rows
        )
        self._forests: list[Forest] = []
        self.score = np.zeros(bins.shape[1], np.float32)
        self.start = center(targets, self.score, n_kept)

    def grow(self) -> None:
        """Add a round of trees."""
        settings, rng = self._settings, self._rng
        shape = settings.round_size, settings.depth
        # Columns that have helped this member are tried more often.
        liking = (self.gains + 1e-12) ** settings.focus * (self._high > self._low)
        chances = np.cumsum(liking + 0.2 * liking.mean() * (self._high > self._low))
        n_tried = min(settings.n_candidates, max(2, round(settings.column_share * len(chances))))
        draws = np.sort(rng.uniform(0, chances[-1], (*shape, n_tried)))
        forest = Forest(
            np.minimum(chances.searchsorted(draws, side="right"), len(chances) - 1),
            rng.integers(self.n_kept, size=settings.round_size),
            np.zeros(shape, np.int32),
            np.zeros(shape, np.uint8),
            np.zeros((settings.round_size, 2**settings.depth), np.float32),
        )
        boost(
            self._bins, self._low, self._high, self._targets, self.score, self.n_kept,
            self._window, settings.rate, settings.penalty, forest, self.gains,
        )  # fmt: skip
        self._forests.append(forest)

    def trees(self, name: str, n_rounds: int) -> np.ndarray:
        """Return one field of the trees of the first rounds."""
        joined = np.concatenate([getattr(forest, name) for forest in self._forests])
        return joined[: n_rounds * self._settings.round_size]
