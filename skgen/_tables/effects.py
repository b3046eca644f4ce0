"""The effect of each level of a category on the label: a shrunk, adjusted target statistic.

The label is taken as a linear function of the numbers plus one random effect for each category
column, and the parts are fitted in turn. A level's plain mean would also hold the noise of every
other column, which drowns the effect of a level that has few rows.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._core.scaling import target_moments
from .columns import MOSTLY
from .levels import MIN_ROWS

FOLDS = 5
SWEEPS = 4
MAX_LABEL = 8  # standard deviations
MAX_COVARIATES = 100
ROWS_A_COVARIATE = 10
SLOPE_ROWS = 20_000
SLOPE_PENALTY = 1e-6  # what a larger one left of a slope, the effects would take
ENOUGH_ROWS = 5  # for a level to count half as much as a large one in the variance of the effects
MIN_EVIDENCE = 2  # standard errors by which that variance must be above 0
MAX_COPIES = 4  # of the average row; more are a law without noise, and not copies


class EffectModel:
    """Fits effects on all rows or on folds of them.

    An array of effects has one value a level, and a last one for the code -1.
    """

    def __init__(
        self,
        covariates: np.ndarray,
        codes: np.ndarray,
        n_levels: Sequence[int],
        y: np.ndarray,
        weight: np.ndarray,
    ) -> None:
        """Take standardized `covariates`; the label of a row of weight 0 is never used."""
        used = weight > 0
        mean, self._y_scale = target_moments(y[used], weight[used])
        self._y = np.clip((y - mean) / self._y_scale, -MAX_LABEL, MAX_LABEL)
        self._used, self._original = np.flatnonzero(used), _originals(covariates, codes, y, used)
        self._weight = weight = np.bincount(
            self._original, weight[used] / weight[used].mean(), len(y)
        )
        self._sizes = [n + 1 for n in n_levels]
        self._codes = [codes[:, j].astype(np.intp) % size for j, size in enumerate(self._sizes)]
        strength = abs(np.einsum("i,ij->j", weight * self._y, covariates))
        n_covariates = min(MAX_COVARIATES, used.sum() // ROWS_A_COVARIATE)
        self._covariates = covariates[:, np.sort(np.argsort(-strength)[:n_covariates])]
        self._penalties = np.zeros(len(self._sizes))
        self.effects = self._backfit(weight, choose_penalties=True)

    def cross_fitted(self, columns: Sequence[int]) -> list[tuple[np.ndarray, list[np.ndarray]]]:
        """Return the rows of each fold, and the `columns`' effects as the other folds give them."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self._weight))
        result = []
        for fold in range(FOLDS if len(rows) > 1 else 0):
            weight = self._weight.copy()
            weight[rows[fold::FOLDS]] = 0
            held_out = self._used[weight[self._original] == 0]
            effects = self._backfit(weight, choose_penalties=False)
            result.append((held_out, [effects[j] for j in columns]))
        return result

    def _backfit(self, weight: np.ndarray, *, choose_penalties: bool) -> list[np.ndarray]:
        totals = [np.bincount(c, weight, n) for c, n in zip(self._codes, self._sizes, strict=True)]
        effects = [np.zeros(size) for size in self._sizes]
        sample = slice(None, None, len(weight) // SLOPE_ROWS + 1)
        covariates = self._covariates[sample]
        weighted = covariates.T * weight[sample]
        gram = np.einsum("ji,ik->jk", weighted, covariates)
        gram += SLOPE_PENALTY * max(1, weight[sample].sum()) * np.eye(len(gram))
        residual = self._y.copy()
        for _ in range(SWEEPS):
            residual -= np.average(residual, weights=weight)
            slopes = np.linalg.solve(gram, np.einsum("ji,i->j", weighted, residual[sample]))
            residual -= np.einsum("ij,j->i", self._covariates, slopes)
            residual -= np.average(residual, weights=weight)
            # Columns of few levels go first, or one nested in them would take their effects.
            for j in np.argsort(self._sizes, kind="stable"):
                codes, total = self._codes[j], totals[j]
                if choose_penalties:
                    self._penalties[j] = _penalty(codes, residual + effects[j][codes], weight)
                sums = np.bincount(codes, weight * residual, len(total)) + total * effects[j]
                new = sums / (total + self._penalties[j])
                residual -= (new - effects[j])[codes]
                effects[j] = new
        if choose_penalties:  # these are saved, and one row's effect would give away its label
            for codes, effect in zip(self._codes, effects, strict=True):
                effect[np.bincount(codes, weight > 0, len(effect)) < MIN_ROWS] = 0
        return [effect * self._y_scale for effect in effects]


def _originals(
    covariates: np.ndarray, codes: np.ndarray, y: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Return the first row that each used row is a copy of, so that copies count as one row.

    Equal features with other labels show that rows can agree by chance, and then none is a copy.
    """
    rows = np.flatnonzero(used)
    hashes = pd.util.hash_pandas_object(pd.DataFrame(codes), index=False).to_numpy()
    for column in covariates.T:
        hashes = hashes * np.uint64(3) + pd.util.hash_array(column)
    groups, distinct = pd.factorize(hashes[rows])
    first = np.empty(len(distinct), dtype=np.intp)
    first[groups[::-1]] = rows[::-1]
    repeats = first[groups] != rows
    agree = y[first[groups]] == y[rows]
    if len(rows) > MAX_COPIES * len(first) or agree[repeats].sum() < MOSTLY * repeats.sum():
        return rows
    return np.where(agree, first[groups], rows)


def _penalty(codes: np.ndarray, residual: np.ndarray, weight: np.ndarray) -> float:
    """Estimate the variance within levels over that between them; infinity if that may be 0."""
    total = np.bincount(codes, weight)
    seen, n_rows = total > 0, np.count_nonzero(weight)
    total, sums = total[seen], np.bincount(codes, weight * residual)[seen]
    if not 1 < len(total) < n_rows:
        return np.inf
    means, rows = sums / total, total**2 / np.bincount(codes, weight**2)[seen]
    squares = np.sum(weight * residual**2) - np.sum(sums * means)
    within = max(squares, 0) / total.sum() * n_rows / (n_rows - len(total))
    share = rows / (rows + ENOUGH_ROWS)
    share /= share.sum()
    between = np.sum(share * (means**2 - within / rows))
    if between <= MIN_EVIDENCE * within * np.sqrt(2 * np.sum((share / rows) ** 2)) + 1e-12:
        return np.inf
    return max(within / between, 1e-3)
