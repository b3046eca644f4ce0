from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skgen.study import Study, _statistics
from skgen.study._runs import Outcome
from skgen.study._splits import plan_splits
from skgen.study._statistics import CorrectedT, SignedRank, holm, judge, paired_differences

WILCOXON = SignedRank()


def study_of(errors, protocol="default", split="rows", units=300):
    """A study with the given errors, a list for each (model, arm), on a target of scale 1."""
    entries, outcomes = [], {}
    for (model, arm), values in errors.items():
        for seed, value in enumerate(values):
            key = len(entries)
            entries.append({"table": "t", "model": model, "arm": arm, "seed": seed, "key": key})
            outcomes[key] = Outcome(value, 1.0, seconds=seed, formula=f"x + {seed}")
    tables = {"t": {"units": units, "split": split}}
    return Study(
        {"runs": entries, "protocol": protocol, "test_size": 0.3, "tables": tables}, outcomes
    )


def test_holm_by_hand():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03, 0.6, 0.7]))
    np.testing.assert_allclose(adjusted, [0.12, np.nan, 0.05, 0.12, 1, 1])


def test_without_overlap_the_corrected_test_is_students():
    differences = np.random.default_rng(0).normal(0.5, 1, 10)
    test, expected = CorrectedT(0, 100), stats.ttest_1samp(differences, 0)
    assert test.p_value(differences) == pytest.approx(expected.pvalue)
    assert test.interval(differences) == pytest.approx(tuple(expected.confidence_interval()))


@pytest.mark.parametrize(
    ("options", "share", "freedom"),
    [
        ({}, 1 / 4 + 4 / 7, 3),
        ({"split": "groups", "units": 3}, 1 / 4 + 2 / 3, 2),
        # The differences less their mean have the autocorrelation (2 + 0 + 0) / 14 = 1/7.
        ({"split": "time"}, (8 / 6 + 3 / 7) / 4, 3),
    ],
)
def test_the_corrected_test_by_hand(options, share, freedom):
    errors = {("m", "a"): [1, 1, 1, 1], ("m", "b"): [2, 3, 4, 7]}
    row = study_of(errors, **options).compare().iloc[0]
    error = np.sqrt(14 / 3 * share)
    assert row.difference == 3
    assert row.p == pytest.approx(2 * stats.t.sf(3 / error, freedom))
    assert row.ci_high == pytest.approx(3 + error * stats.t.ppf(0.975, freedom))


@pytest.mark.parametrize(("slope", "lowest", "highest"), [(1, 0, 0.07), (0, 0.8, 1)])
def test_verdicts_over_300_tables(slope, lowest, highest):
    """One line is fitted to x0 and one to x1, which at a slope of 1 tell as much."""
    splits = [split.rows() for split in plan_splits(np.arange(300), 0.3, list(range(10)), False)]
    train, test = (np.array(rows) for rows in zip(*splits, strict=True))
    corrected, plain = [], []
    for seed in range(300):
        *X, noise = np.random.default_rng(seed).normal(size=(3, 300))
        y, errors = X[0] + slope * X[1] + noise, []
        for x in X:
            fitted = (x * y)[train].sum(axis=1) / (x * x)[train].sum(axis=1)
            errors.append(abs(fitted[:, None] * x[test] - y[test]).mean(axis=1))
        corrected.append(judge(CorrectedT(3 / 7, 300), [errors[1] - errors[0]]).verdict[0])
        plain.append(WILCOXON.p_value(errors[1] - errors[0]) < 0.05)
    assert lowest <= np.mean(np.array(corrected) != "unclear") <= highest
    assert np.mean(plain) > 0.2


@pytest.mark.parametrize("test", [CorrectedT(3 / 7, 300), WILCOXON], ids=["t", "wilcoxon"])
@given(st.lists(st.floats(-3, 3), min_size=1, max_size=8), st.integers(2, 14), st.integers(0, 99))
def test_intervals_verdicts_and_adjusted_p_agree(test, shifts, n, seed):
    result = judge(test, np.random.default_rng(seed).normal(shifts, 1, (n, len(shifts))).T)
    excludes_zero = (result.ci_low > 0) | (result.ci_high < 0)
    assert excludes_zero.equals(result.verdict != "unclear")
    assert excludes_zero.equals(result.holm_p < 0.05)


@pytest.mark.parametrize("n", [6, 10, 30])
def test_interval_holds_the_shifts_that_wilcoxon_accepts(n):
    differences = np.random.default_rng(n).normal(size=n)
    low, high = WILCOXON.interval(differences)
    shifts = [low - 1e-9, low + 1e-9, high - 1e-9, high + 1e-9]
    accepted = [stats.wilcoxon(differences - shift).pvalue > 0.05 for shift in shifts]
    assert accepted == [False, True, True, False]
    assert WILCOXON.p_value(differences) == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_nine_ties_and_five_wins():
    errors = {("m", "a"): [9] * 14, ("m", "b"): [9] * 9 + [8, 7, 6, 5, 4]}
    row = study_of(errors, "thesis").compare().iloc[0]
    assert (row.wilcoxon_p, row.verdict) == (0.0625, "unclear")


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=9))
def test_wilcoxon_counts_every_choice_of_signs(values):
    differences = np.array([value for value in values if value], dtype=float)
    ranks = stats.rankdata(abs(differences))
    sums = [abs(ranks @ signs) for signs in product([-1, 1], repeat=len(ranks))]
    expected = np.mean(np.array(sums) >= abs(ranks @ np.sign(differences)))
    assert WILCOXON.p_value(np.array(values, dtype=float)) == pytest.approx(expected)


def test_normal_approximation_continues_the_exact_test(monkeypatch):
    differences = np.random.default_rng(0).normal(0.1, 1, 200)
    exact = WILCOXON.p_value(differences), *WILCOXON.interval(differences)
    monkeypatch.setattr(_statistics, "MAX_EXACT_PAIRS", 0)
    approximate = WILCOXON.p_value(differences), *WILCOXON.interval(differences)
    assert approximate == pytest.approx(exact, abs=1e-3)


def test_the_thesis_tests_by_hand():
    errors = {("m", "a"): [1, 2, 5, 2], ("m", "b"): [2, 4, np.nan, 11]}
    row = study_of(errors, "thesis").compare().iloc[0]
    # The differences 1, 2 and 9 have the pairwise means 1, 1.5, 2, 5, 5.5 and 9.
    assert (row.pairs, row.lost, row["median"], row.control_median) == (3, 1, 4, 2)
    assert (row.median_difference, row.difference, row.wilcoxon_p, row.p) == (2, 3.5, 1 / 4, 1 / 4)
    assert (row.ci_low, row.ci_high) == (-np.inf, np.inf)
    assert row.ks_p == pytest.approx(stats.kstest([1, 2, 9], stats.norm(4, 19**0.5).cdf).pvalue)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", ["default", "thesis"])
def test_equal_arms_round_off_and_no_pairs(protocol):
    arms = {"a": 1e-15, "same": 1e-15, "round-off": 2e-15, "failed": np.nan}
    result = study_of({("m", arm): [x] * 8 for arm, x in arms.items()}, protocol).compare()
    np.testing.assert_array_equal(result.p, [1, 1, np.nan])
    assert set(result.verdict) == {"unclear"}
    assert paired_differences(np.array([2e-15]), np.array([1e-15]), scale=1e-14) > 0


@pytest.mark.parametrize("n_comparisons", [1, 6, 11])
def test_pairs_needed(n_comparisons):
    n = WILCOXON.pairs_needed(n_comparisons)
    fewer, enough = (stats.wilcoxon(np.arange(1, m + 1)).pvalue for m in (n - 1, n))
    assert enough * n_comparisons < 0.05 <= fewer * n_comparisons


def test_ranking_by_hand():
    errors = {
        ("frail", "a"): [0.5, np.nan, np.nan],
        ("far", "a"): [11, 14.1, 11.9],
        ("good", "a"): [2, 5, 3],
        ("good", "b"): [1, 4, 2],
        ("near", "a"): [3, 3, 4],
        ("broken", "a"): [np.nan] * 3,
    }
    ranking = study_of(errors).ranking().set_index("model")
    assert ranking.verdict.to_dict() == {
        "good": "best", "near": "unclear", "far": "worse", "frail": "unclear"
    }  # fmt: skip
    assert list(ranking.index) == ["good", "near", "far", "frail"]
    assert ranking.behind.tolist() == pytest.approx([0, 1, 10, -0.5])
    best = ranking.loc["good"]
    assert (best.arm, best.seconds, best.formula, best.formula_mae) == ("b", 1, "x + 2", 2)
    margin = stats.t.ppf(0.975, 2) * np.sqrt(7 / 3 * (1 / 3 + 4 / 7))
    assert (best.ci_low, best.ci_high) == pytest.approx((0, 7 / 3 + margin))
