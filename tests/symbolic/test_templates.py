import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from skgen import CorrectedFormulaRegressor, corrected_loss, export_sympy
from skgen.symbolic._operators import GPLEARN_OPERATORS, OPERATORS
from skgen.symbolic._program import evaluate
from skgen.symbolic.law._form import linearize
from skgen.symbolic.law._template import parse_template

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.uniform([0, 1, 1], [5, 3, 3], (120, 3)), columns=["t", "x", "z"])
t, x, z = TABLE.to_numpy().T
NOISE = rng.normal(size=120)
LEAST_SQUARES = {"loss": "squared_error", "k_neighbors": 0}


def fitted(template, y, X=TABLE, **params):
    params = {"random_state": 0, "generations": 20, **params}
    return CorrectedFormulaRegressor(template=template, **params).fit(X, y)


def values(model):
    return {constant["name"]: constant["value"] for constant in model.constants_}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x**2 + 2^t*3", -(x**2) + 2**t * 3),
        ("1e-1*x - -2.E0/z", 0.1 * x + 2 / z),
        ("log10(x) + log2(z) + ln(x) + log(z)", np.log10(x) + np.log2(z) + np.log(x * z)),
        ("sqrt(x)*\n  arctan(t)/pi", np.sqrt(x) * np.arctan(t) / np.pi),
        ("max(x, z) - min(abs(-t), 1) + pow(x, z)", np.maximum(x, z) - np.minimum(t, 1) + x**z),
        ("acos(1/x) + sinh(t) + erf(z)", np.arccos(1 / x) + np.sinh(t) + list(map(math.erf, z))),
    ],
)
def test_text_means_what_it_does_in_mathematics(text, expected):
    model = fitted(text, expected + NOISE)
    assert model.constants_ == []
    assert_allclose(model.predict(TABLE), expected)
    assert_allclose(sympy.lambdify(list(TABLE), export_sympy(model))(t[0], x[0], z[0]), expected[0])


def test_any_name_can_be_a_column_or_a_constant():
    table = TABLE.set_axis(["mass (kg)", "lambda", "a`b^2"], axis=1)
    model = fitted("in*`mass (kg)` + µ*lambda + e*`a``b^2`", 2 * t + 3 * x + 4 * z, table)
    assert values(model) == pytest.approx({"in": 2, "µ": 3, "e": 4})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = a*x", "right-hand side"),
        ("2 x", "every product"),
        ("a*X + b", "names no column.*'t', 'x', 'z'"),
        ("a*`time`", "'time', which is no column"),
        ("a*exp(x, 2)", "takes 1"),
        ("x(t + 1)", r"Is a \* missing"),
        ("x + f(a)", "must hold a column"),
        ("f(x) - f(z)", "same arguments"),
        ("f*f(x)", "'f' twice"),
        ("f(x)*f", "both as a constant"),
        ("f(g(x))", "inside the part"),
        ("x.real", "'x.real', but may hold only"),
        ("__import__('os').getcwd() + x", "may hold only"),
        ("x[0] % 2", "may hold only"),
        ("x" + "+x" * 300, "400 nodes"),
        ("-" * 9000 + "x", "too deeply"),
        ("x" + " " * 10_000, "10,000 characters"),
        ("a*log(-x)", "finite value on every row"),
        ("x + 0*f(t)", "does not depend on its part 'f'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_template_names_its_fault(text, message):
    with pytest.raises(ValueError, match=message):
        fitted(text, t)


@pytest.mark.parametrize(
    "name",
    [n for n in OPERATORS if n not in GPLEARN_OPERATORS or "protected" not in OPERATORS[n].text],
)
def test_derivatives_match_differences(name):
    program = [name, "mul", ~0, 0, *["add", ~1, ~0] * (OPERATORS[name].arity - 1)]
    X, at = np.linspace(0.1, 1.9, 7)[:, None], np.array([0.5, 0.1])
    ahead, behind = (
        [linearize(program, X, at + step)[0] for step in sign * 1e-6 * np.eye(2)]
        for sign in (1, -1)
    )
    expected = np.subtract(ahead, behind) / 2e-6
    assert_allclose(linearize(program, X, at, [0, 1])[1], expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("template", "truth", "bounds"),
    [
        ("a*exp(-e/(8.314*x0))", [2e11, 85e3], (290, 380)),
        ("a/(1 + ((x0 - m)/g)**2) + c", [30, 9.19e9, 2e3, 4], (9.18995e9, 9.19008e9)),
        ("a*exp(-x0/s)*cos(2*pi*f*x0 + p)", [5, 2e-3, 3100, -0.7], (0, 5e-3)),
        ("a*exp(-b*x0) + c*exp(-d*x0)", [9, 3e-3, -7, 0.02], (0, 1500)),
        ("a*exp(-((x0 - b)/c)**2) + d*exp(-((x0 - e)/f)**2)", [9, 540, 9, 6, 556, 8], (480, 620)),
        ("(a + b*x0 + c*x0**2)/(1 + d*x0 + e*x0**2)", [4, 0.9, -0.05, 0.03, 0.012], (-25, 40)),
        ("lo + hi/(1 + (k/x0)**n)", [5, 95, 3e-8, 2.5], (0, 2e-7)),
    ],
)
def test_least_squares_without_starts_equals_scipy_from_the_truth(template, truth, bounds, seed):
    X, program = np.linspace(*bounds, len(NOISE))[:, None], parse_template(template, ["x0"]).program

    def law(_, *factors):
        return linearize(program, X, np.multiply(truth, factors))[0]

    y = law(X, 1)
    y = y + 0.01 * y.std() * NOISE
    factors, covariance = curve_fit(law, X, y, np.ones(len(truth)), ftol=1e-14, xtol=1e-14)
    model = fitted(template, y, X, random_state=seed, **LEAST_SQUARES)
    errors = np.sqrt(np.diag(covariance)) * np.abs(truth)
    assert_allclose([c["standard_error"] for c in model.constants_], errors, rtol=0.01)
    assert (abs(list(values(model).values()) - factors * truth) < 0.01 * errors).all()


def test_a_polynomial_of_years_keeps_its_digits():
    years = np.linspace(1990, 2020, 31)
    y = (years - 2000) ** 3 / 100 + NOISE[:31]
    model = fitted("a + b*x0 + c*x0**2 + d*x0**3", y, years[:, None], **LEAST_SQUARES)
    assert_allclose(
        model.predict(years[:, None]), np.polynomial.Polynomial.fit(years, y, 3)(years), atol=1e-5
    )


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error", "huber"])
def test_constants_minimize_the_corrected_loss(loss):
    y, weight = 4 * np.exp(-0.7 * t) + x + 0.3 * NOISE, z
    model = fitted("a*exp(-b*t) + c*x", y, loss=loss).fit(TABLE, y, sample_weight=weight)

    def loss_of(program):
        predicted = evaluate(program, TABLE.to_numpy())
        return corrected_loss(TABLE, y, predicted, loss=loss, sample_weight=weight)

    best = loss_of(model.program_)
    assert model.front_[0]["loss"] == pytest.approx(best)
    for value in values(model).values():
        for factor in 0.999, 1.001:
            assert loss_of([v * factor if v == value else v for v in model.program_]) > best


def test_wild_labels_do_not_capture_a_peak():
    y = 3 * np.exp(-(((t - 2) / 0.4) ** 2)) + 0.02 * NOISE
    y[[3, 50]] = 1e6, 40
    model = fitted("a*exp(-((t - m)/w)**2)", y)
    assert values(model) == pytest.approx({"a": 3, "m": 2, "w": 0.4}, rel=0.02)
    assert max(constant["standard_error"] for constant in model.constants_) < 0.03


def test_a_misspelled_column_is_noticed():
    with pytest.warns(UserWarning, match=r"do not determine .*\['b', 'Z'\].*misspelled"):
        model = fitted("a*x + b*Z", 2 * x + 1 + 0.1 * NOISE)
    assert [np.isinf(c["standard_error"]) for c in model.constants_] == [False, True, True]
    assert np.isfinite(model.predict_interval(TABLE)).all()


@pytest.mark.parametrize(
    ("template", "y", "constants", "size"),
    [
        ("a*exp(-b*t) + f(x, z)", 4 * np.exp(-0.7 * t) + x**2 / z, {"a": 4, "b": 0.7}, 13),
        ("a*sin(w*t)*f(x/z)", 4 * np.sin(3 * t) * np.sqrt(x / z), {"a": 4, "w": 3}, 11),
        ("b + f(x) + t*g(z)", 5 + np.log(x) + t / z, {"b": 5}, 8),
    ],
)
def test_the_search_fills_in_parts(template, y, constants, size):
    model = fitted(template, y)
    assert values(model) == pytest.approx(constants)
    assert model.size_ <= size
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(TABLE), y, atol=1e-8)


def test_a_part_reads_only_its_arguments_and_follows_select():
    y = 4 * np.exp(-0.7 * t) + np.sin(2 * x) + 0.1 * z + 0.02 * NOISE
    model = fitted("a*exp(-b*t) + f(x)", y)
    assert values(model)["b"] == pytest.approx(0.7, rel=0.05)
    assert len(model.front_) > 1
    for entry in model.front_:
        assert "z" not in entry["formula"]
        assert list(values(model.select(entry["size"])))[:2] == ["a", "b"]


def test_a_mixed_table():
    table = TABLE.assign(batch=np.tile(["p", "q"], 60), t=np.where(z > 2.5, np.nan, t))
    y = 4 * np.exp(-0.7 * t) + 2 * (table["batch"] == "q") + 0.01 * NOISE
    model = fitted("a*exp(-b*t) + c*batch_q", y, table)
    assert values(model) == pytest.approx({"a": 4, "b": 0.7, "c": 2}, rel=0.01)
    low, high = model.predict_interval(table).T
    assert (high - low)[z <= 2.5].max() < 0.05
    assert ((low < y) & (y < high))[z > 2.5].mean() >= 0.8
    with pytest.raises(ValueError, match=r"'batch', which is not one number.*'batch_q'"):
        fitted("a*t + batch", y, table)


def test_tenfold_doses():
    dose = 10.0 ** np.arange(-3, 4)[:, None]
    model = fitted("v*x0/(k + x0)", 5 * dose[:, 0] / (0.2 + dose[:, 0]), dose)
    assert values(model) == pytest.approx({"v": 5, "k": 0.2})
    assert model.predict([[1e6]]) == pytest.approx(5, rel=1e-6)
