import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from skgen import CorrectedFormulaRegressor, make_standardized_pipeline
from skgen.symbolic.law import _errors
from skgen.symbolic.law._form import with_named_constants
from skgen.symbolic.law._summary import rounded

from ..estimators import NAMES

rng = np.random.default_rng(0)
X = rng.uniform(1, 5, (4000, 1))
x, NOISE = X[:, 0], rng.normal(size=4000)
LEAST_SQUARES = {"loss": "squared_error", "k_neighbors": 0}


def line(X, y, sample_weight=None, template="a*x0 + b", **params):
    model = CorrectedFormulaRegressor(template=template, random_state=0, **params)
    return model.fit(X, y, sample_weight)


def errors(model):
    return np.array([constant["standard_error"] for constant in model.constants_])


def covered(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.9999])
def test_a_line_has_the_textbook_errors(coverage):
    y, new = 2 * x[:10] + 1 + 0.5 * NOISE[:10], np.array([3.0, 40.0])
    model, book = line(X[:10], y, **LEAST_SQUARES), stats.linregress(x[:10], y)
    assert_allclose(errors(model), [book.stderr, book.intercept_stderr])
    assert model.constants_[0]["high"] == pytest.approx(book.slope + 2.306004 * book.stderr)
    variance = np.sum((y - book.slope * x[:10] - book.intercept) ** 2) / 8
    spread = np.sqrt(1.1 * variance + (book.stderr * (new - x[:10].mean())) ** 2)
    expected = stats.t.interval(coverage, 8, book.slope * new + book.intercept, spread)
    assert_allclose(model.predict_interval(new[:, None], coverage).T, expected, rtol=1e-6)


def test_weights_are_inverse_variances():
    sigma = 0.1 * x[:30] ** 2
    y = 2 * x[:30] + 1 + sigma * NOISE[:30]
    _, covariance = np.polyfit(x[:30], y, 1, w=1 / sigma, cov=True)
    model = line(X[:30], y, sigma**-2, **LEAST_SQUARES)
    assert_allclose(errors(model), np.sqrt(np.diag(covariance)))


@pytest.mark.parametrize("n", [10, 60])
def test_coverage_at_the_defaults(n):
    constants, labels = [], []
    for seed in range(150):
        y = 2 * x[: n + 200] + 1 + np.random.default_rng(seed).normal(0, 0.5, n + 200)
        model = line(X[:n], y[:n])
        pairs = zip(model.constants_, (2, 1), strict=True)
        constants += [c["low"] <= true <= c["high"] for c, true in pairs]
        labels.append(covered(model, X[n : n + 200], y[n:]))
    assert np.mean(constants) == pytest.approx(0.95, abs=0.04)
    assert np.mean(labels) == pytest.approx(0.9, abs=0.04)


def test_intervals_follow_noise_that_grows():
    y = np.exp(x + 0.2 * NOISE)
    model = line(X[:1000], y[:1000], template="a*exp(b*x0)")
    inside = covered(model, X[1000:], y[1000:])[np.argsort(x[1000:])]
    assert_allclose(inside.reshape(5, -1).mean(axis=1), 0.9, atol=0.05)


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error"])
@pytest.mark.parametrize("share_of_zeros", [0, 0.8])
def test_costs_get_lopsided_intervals_that_stay_positive(loss, share_of_zeros):
    y = np.exp(NOISE) * (np.arange(len(x)) % 10 >= 10 * share_of_zeros)
    low, high = line(X[:1000], y[:1000], loss=loss).predict_interval(X[1000:]).T
    assert low.min() > -0.01
    assert np.mean(y[1000:] > high) == pytest.approx(0.05, abs=0.025)
    assert np.mean(y[1000:] < low - 1e-6) < 0.075


def test_copies_of_rows_are_no_evidence():
    y = 2 * x[:20] + NOISE[:20]
    once, twice = (line(np.tile(X[:20], (n, 1)), np.tile(y, n), **LEAST_SQUARES) for n in (1, 2))
    assert_allclose(errors(twice), errors(once))


def test_a_sample_of_many_rows_gives_their_errors(monkeypatch):
    whole = errors(line(X, x + NOISE, **LEAST_SQUARES))
    monkeypatch.setattr(_errors, "MAX_ROWS", 1000)
    model = line(X, x + NOISE, **LEAST_SQUARES)
    assert_allclose(errors(model), whole, rtol=0.1)
    assert covered(model, X, x + NOISE).mean() == pytest.approx(0.9, abs=0.03)


def test_only_fitted_numbers_are_constants():
    program = ["add", "mul", 2.0, "power", "max", 0, 0.5, 1.5, "quotient", 1.0, "power", 0, 0.7]
    form = with_named_constants(program, ["c0"])
    assert (form.names, form.values.tolist(), form.numeric) == (["c1", "c2"], [2.0, 0.7], program)


def test_no_more_rows_than_constants():
    with pytest.warns(UserWarning, match="do not determine"):
        model = line(X[:2], [1, 2])
    assert_array_equal(model.predict_interval(X[:1]), [[-np.inf, np.inf]])
    assert model.summary().count("not determined") == 2


@pytest.fixture(scope="module")
def searched():
    table = pd.DataFrame({"c0": x[:40]})
    model = CorrectedFormulaRegressor(generations=15, random_state=0)
    return model.fit(table, 3 * x[:40] ** 2 + 0.5 * NOISE[:40]), table


def test_errors_follow_select_also_after_saving(searched):
    model, table = pickle.loads(pickle.dumps(searched))
    (constant,) = model.select(5).constants_
    assert constant["name"] == "c1"
    assert constant["low"] < 3 < constant["high"] < 3.05
    narrow = np.ptp(model.predict_interval(table), axis=1)
    assert_allclose(narrow, 2 * 1.645 * 0.5, rtol=0.3)
    (constant,) = model.select(1).constants_
    assert constant["value"] == model.program_[0]
    assert (np.ptp(model.predict_interval(table), axis=1) > 20 * narrow).all()


def test_rivals_are_those_that_the_rows_leave_open(searched):
    model = copy.deepcopy(searched[0])
    assert " 5 nodes: 3.0" in model.select(3).summary().replace("2.9", "3.0")
    assert r"y &= 3.0" in model.summary("latex").replace("2.9", "3.0")
    assert not any(f" {size} nodes" in model.select(5).summary() for size in (1, 3, 5))


def test_summary():
    table = pd.DataFrame({"t_1 %": [0.0, 1, 2, 3]})
    units = {"X_units": ["ms**2"], "y_units": "percent"}
    y = [1e5, 4e5, 5e5, 8e5]
    model = line(table, y, template="k1*`t_1 %` + b*pi", **LEAST_SQUARES, **units)
    # The slope is 2.2e5 and the intercept 1.2e5, with residuals of 2e4, 6e4, 6e4 and 2e4.
    assert model.summary().splitlines() == [
        "y = k1*`t_1 %` + b*pi",
        "",
        "k1 = (2.20 +/- 0.28)e5 %/ms**2",
        "b  = (3.8 +/- 1.7)e4 %",
        "",
        "Errors are standard errors, given this form (2 degrees of freedom).",
    ]
    assert model.summary("latex").splitlines()[1:4] == [
        r"y &= \text{t\_1 \%} k_{1} + b \pi \\",
        r"k_{1} &= (2.20 \pm 0.28) \times 10^{5}\;\text{\%}/\text{ms}^{2} \\",
        r"b &= (3.8 \pm 1.7) \times 10^{4}\;\text{\%}",
    ]
    with pytest.raises(ValueError, match="'text' or 'latex'"):
        model.summary("html")
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(table, 90)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (9.80712, 0.0234, ("9.807", "0.023", 0)),
        (9.80712, 0.0999, ("9.81", "0.10", 0)),
        (-0.02, 3.1, ("0.0", "3.1", 0)),
        (2523.5, 297.2, ("2.52", "0.30", 3)),
        (6.6743e-11, 1.5e-15, ("6.67430", "0.00015", -11)),
        (0.5, 1e-17, ("0.5", "", 0)),
        (0.0, 0.0, ("0", "", 0)),
        (1 / 3, np.inf, ("0.333333", "", 0)),
    ],
)
def test_digits_follow_the_error(value, error, expected):
    assert rounded(value, error) == expected


def test_the_pipeline_gives_the_same_intervals():
    y = 2 * x[:50] + NOISE[:50]
    model = line(X[:50], y)
    pipeline = make_standardized_pipeline(copy.deepcopy(model)).fit(X[:50], y)
    assert_allclose(pipeline.predict_interval(X[:9], 0.8), model.predict_interval(X[:9], 0.8), 1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_format_1_has_constants_without_errors():
    saved = pickle.loads((Path(__file__).parents[1] / "saved" / "format_1.pkl").read_bytes())
    pipeline, _ = saved[NAMES.index("CorrectedFormulaRegressor")]
    (constant,) = pipeline[-1].select(1).constants_
    assert constant["value"] == pipeline[-1].program_[0]
    assert np.isnan(constant["standard_error"])
    assert "fit it again" in pipeline[-1].summary()
    with pytest.raises(ValueError, match="Fit it again"):
        pipeline.predict_interval(pd.DataFrame({"x": [1.0], "z": [0.0], "kind": ["a"]}))
