"""Paired comparisons of two arms over the seeds that they share."""

from functools import cache

import numpy as np
from scipy import stats

ALPHA = 0.05
MAX_EXACT_PAIRS = 200


def paired_statistics(errors: np.ndarray, control: np.ndarray) -> dict[str, float]:
    """Compare an arm's errors with the control's, on the seeds where both are known."""
    both = ~np.isnan(errors + control)
    errors, control = errors[both], control[both]
    differences = errors - control
    names = ("median", "control_median", "difference", "ci_low", "ci_high", "ks_p", "wilcoxon_p")
    values = [np.nan] * len(names)
    if len(differences):
        values = [
            np.median(errors),
            np.median(control),
            *hodges_lehmann(differences),
            _normality_p(differences),
            stats.wilcoxon(differences).pvalue if differences.any() else 1.0,
        ]
    return {
        "pairs": len(differences),
        "median_difference": values[0] - values[1],
        **dict(zip(names, values, strict=True)),
    }


def hodges_lehmann(differences: np.ndarray) -> tuple[float, float, float]:
    """Return the shift that the signed-rank test is about, and its 95% confidence interval."""
    i, j = np.triu_indices(len(differences))
    averages = np.sort(differences[i] + differences[j]) / 2
    outside = _rejected_rank_sums(len(differences))
    low, high = (averages[outside - 1], averages[-outside]) if outside else (-np.inf, np.inf)
    return float(np.median(averages)), low, high


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust a family of p-values by Holm's step-down method; NaN is no member of the family."""
    n = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:n]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(n, 0, -1))
    return np.minimum(adjusted, 1)


def seeds_needed(n_comparisons: int) -> int:
    """Return the fewest pairs with which one of these comparisons alone can be significant."""
    return int(np.log2(2 * n_comparisons / ALPHA)) + 1


@cache
def _rejected_rank_sums(n: int) -> int:
    """Count the rank sums 0, 1, ... that lie in the lower tail of the two-sided test."""
    if n > MAX_EXACT_PAIRS:
        mean, variance = n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24
        return int(stats.norm.ppf(ALPHA / 2, mean, variance**0.5) + 0.5)
    chances = np.ones(1)
    for rank in range(1, n + 1):
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    return int(np.count_nonzero(chances.cumsum() <= ALPHA / 2))


def _normality_p(differences: np.ndarray) -> float:
    if len(differences) < 3 or not np.ptp(differences):
        return np.nan
    standardized = (differences - differences.mean()) / differences.std(ddof=1)
    return stats.ks_1samp(standardized, stats.norm.cdf).pvalue
