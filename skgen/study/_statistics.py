"""Tests of paired differences in test error, whose intervals agree with their verdicts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

ALPHA = 0.05
MAX_EXACT_PAIRS = 200
# The published correction allows for the luck of the test rows. A model that memorizes has that of
# its training rows too: without this, a nearest neighbour got 7 to 9% of false verdicts.
OVERLAP_MARGIN = 4 / 3
ROUND_OFF = 1e-9  # in standard deviations of the target


class CorrectedT(NamedTuple):
    """The t-test of Nadeau and Bengio (2003), for splits that share their rows.

    More splits average out the luck of the split, but not that of the table. So the variance of
    the mean of ``J`` differences is ``1/J + overlap`` times theirs, and not ``1/J`` times.

    Splits forward in time share out the test rows among them, which divides the overlap by ``J``.
    But neighbouring periods are alike, so they count as fewer, as in a first-order autoregression.
    """

    overlap: float  # the test rows over the training rows
    n_units: int  # independent rows or groups; a few of them allow only a few different splits
    forward: bool = False

    def estimate(self, differences: np.ndarray) -> float:
        """Return their mean."""
        return differences.mean()

    def p_value(self, differences: np.ndarray) -> float:
        """Test that the mean is 0, on both sides."""
        if len(differences) < 2 or not differences.any():
            return 1.0
        error, freedom = self._standard_error(differences)
        return 2 * stats.t.sf(abs(differences.mean()) / error, freedom) if error else 0.0

    def interval(self, differences: np.ndarray, alpha: float = ALPHA) -> tuple[float, float]:
        """Return the means that the test accepts at this level."""
        if len(differences) < 2:
            return -np.inf, np.inf
        error, freedom = self._standard_error(differences)
        margin = error * stats.t.isf(alpha / 2, freedom)
        return differences.mean() - margin, differences.mean() + margin

    def pairs_needed(self, n_comparisons: int) -> int:
        """Return the fewest pairs that allow a verdict."""
        return 2

    def _standard_error(self, differences: np.ndarray) -> tuple[float, int]:
        n, centred = len(differences), differences - differences.mean()
        share = 1 / n + OVERLAP_MARGIN * self.overlap
        if self.forward and centred.any():
            likeness = max(0.0, centred[1:] @ centred[:-1] / (centred @ centred))
            share = ((1 + likeness) / (1 - likeness) + self.overlap) / n
        return differences.std(ddof=1) * np.sqrt(share), min(n, self.n_units) - 1


class SignedRank:
    """Wilcoxon's test, as in the thesis. It takes the splits for independent."""

    def estimate(self, differences: np.ndarray) -> float:
        """Return the Hodges-Lehmann estimate of their shift."""
        return float(np.median(_pairwise_means(differences)))

    def p_value(self, differences: np.ndarray) -> float:
        """Test that the shift is 0, on both sides; exactly, even with zeros and equal sizes."""
        differences = differences[differences != 0]
        if len(differences) > MAX_EXACT_PAIRS:
            return stats.wilcoxon(differences).pvalue
        ranks = (2 * stats.rankdata(abs(differences))).astype(int)  # tied ranks are halves
        smaller = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
        return min(1.0, 2 * _rank_sum_cdf(tuple(np.sort(ranks)))[smaller])

    def interval(self, differences: np.ndarray, alpha: float = ALPHA) -> tuple[float, float]:
        """Return the shifts that the test accepts at this level."""
        n = len(differences)
        if n > MAX_EXACT_PAIRS:
            mean, variance = n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24
            outside = int(stats.norm.ppf(alpha / 2, mean, variance**0.5) + 0.5)
        else:
            outside = int((_rank_sum_cdf(tuple(range(1, n + 1))) < alpha / 2).sum())
        means = _pairwise_means(differences)
        return (means[outside - 1], means[-outside]) if outside else (-np.inf, np.inf)

    def pairs_needed(self, n_comparisons: int) -> int:
        """Return the fewest pairs with which one of these comparisons alone gets a verdict."""
        return int(np.log2(2 * n_comparisons / ALPHA)) + 1


def paired_differences(errors: np.ndarray, others: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Subtract on the seeds where both are known. Round-off, given the target's scale, is a tie."""
    differences = (errors - others)[~np.isnan(errors + others)]
    return np.where(abs(differences) > ROUND_OFF * scale, differences, 0.0)


def judge(test: CorrectedT | SignedRank, family: Sequence[np.ndarray]) -> pd.DataFrame:
    """Give each set of differences a verdict, with a chance of `ALPHA` that any is false.

    Each interval has the level at which Holm's method tests its comparison, 95% or more. So it
    excludes 0 exactly where there is a verdict.
    """
    p = np.array([test.p_value(d) if len(d) else np.nan for d in family])
    adjusted = holm(p)
    rows = []
    for differences, own, own_adjusted in zip(family, p, adjusted, strict=True):
        rivals = (p >= own).sum() if own_adjusted < ALPHA else (adjusted >= ALPHA).sum()
        rows.append(
            (test.estimate(differences), *test.interval(differences, ALPHA / rivals))
            if len(differences)
            else (np.nan,) * 3
        )
    result = pd.DataFrame(rows, columns=["difference", "ci_low", "ci_high"], dtype=float)
    verdict = np.select([result.ci_high < 0, result.ci_low > 0], ["better", "worse"], "unclear")
    return result.assign(verdict=verdict, p=p, holm_p=adjusted)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust a family of p-values by Holm's step-down method; NaN is no member of the family."""
    n = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:n]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(n, 0, -1))
    return np.minimum(adjusted, 1)


def normality_p(differences: np.ndarray) -> float:
    """Test by Kolmogorov and Smirnov that the differences are normal."""
    if len(differences) < 3 or not np.ptp(differences):
        return np.nan
    standardized = (differences - differences.mean()) / differences.std(ddof=1)
    return stats.ks_1samp(standardized, stats.norm.cdf).pvalue


def _pairwise_means(differences: np.ndarray) -> np.ndarray:
    i, j = np.triu_indices(len(differences))
    return np.sort(differences[i] + differences[j]) / 2


@lru_cache(maxsize=32)
def _rank_sum_cdf(ranks: tuple[int, ...]) -> np.ndarray:
    """Return the chance that a random half of the ranks sums to at most 0, 1, and so on."""
    chances = np.ones(1)
    for rank in ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return chances.cumsum()
