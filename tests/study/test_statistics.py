import numpy as np
import pytest
from scipy import stats

from skgen.study import _statistics
from skgen.study._statistics import hodges_lehmann, holm, paired_statistics, seeds_needed


def test_holm_by_hand():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6, 0.7]))
    np.testing.assert_allclose(adjusted, [0.12, np.nan, 0.05, 0.12, 1, 1])


@pytest.mark.parametrize("n", [6, 10, 30])
def test_interval_holds_the_shifts_that_wilcoxon_accepts(n):
    differences = np.random.default_rng(n).normal(size=n)
    _, low, high = hodges_lehmann(differences)
    shifts = [low - 1e-9, low + 1e-9, high - 1e-9, high + 1e-9]
    accepted = [stats.wilcoxon(differences - shift).pvalue > 0.05 for shift in shifts]
    assert accepted == [False, True, True, False]


def test_normal_approximation_continues_the_exact_interval(monkeypatch):
    count = _statistics._rejected_rank_sums.__wrapped__
    exact = count(200)
    monkeypatch.setattr(_statistics, "MAX_EXACT_PAIRS", 0)
    assert abs(count(200) - exact) <= 1


def test_pairs_by_hand():
    row = paired_statistics(np.array([2, 4, np.nan, 11]), np.array([1, 2, 5, 2.0]))
    # The differences 1, 2 and 9 have the pairwise means 1, 1.5, 2, 5, 5.5 and 9.
    assert (row["pairs"], row["median"], row["control_median"]) == (3, 4, 2)
    assert (row["median_difference"], row["difference"], row["wilcoxon_p"]) == (2, 3.5, 2 / 8)
    assert (row["ci_low"], row["ci_high"]) == (-np.inf, np.inf)
    assert row["ks_p"] == pytest.approx(stats.kstest([1, 2, 9], stats.norm(4, 19**0.5).cdf).pvalue)


@pytest.mark.filterwarnings("error")
def test_equal_arms_and_no_pairs():
    assert paired_statistics(np.ones(8), np.ones(8))["wilcoxon_p"] == 1
    assert np.isnan(paired_statistics(np.full(8, np.nan), np.ones(8))["wilcoxon_p"])


@pytest.mark.parametrize("n_comparisons", [1, 6, 11])
def test_seeds_needed(n_comparisons):
    n = seeds_needed(n_comparisons)
    fewer, enough = (stats.wilcoxon(np.arange(1, m + 1)).pvalue for m in (n - 1, n))
    assert enough * n_comparisons < 0.05 <= fewer * n_comparisons
