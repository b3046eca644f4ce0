"""What the formula search finds: on few rows, at any scale, and among the harder kinds of law."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgen import CorrectedFormulaRegressor
from skgen.symbolic._program import evaluate
from skgen.symbolic.formula._expression import COLUMN, COS, Factor, Term
from skgen.symbolic.formula._features import Columns
from skgen.symbolic.formula._finishing import as_program
from skgen.symbolic.formula._symmetries import reduced_view
from skgen.symbolic.formula._tuning import Tuning

pytestmark = pytest.mark.filterwarnings("error")


def fitted(X, y, seed=0, **params):
    return CorrectedFormulaRegressor(random_state=seed, **params).fit(np.c_[X], y)


def operators(model):
    return [token for token in model.program_ if isinstance(token, str)]


@pytest.mark.parametrize(("n", "noise"), [(4, 0.1), (5, 0.2), (8, 0.5), (12, 0.5), (30, 0.5)])
def test_few_noisy_points_on_a_line_give_a_line(n, noise):
    x = np.linspace(0, 10, n)
    model = fitted(x, 2 * x + 1 + noise * np.random.default_rng(n).normal(size=n), generations=20)
    predicted = model.predict(np.c_[np.linspace(0, 20, 9)])
    assert model.size_ <= 5
    assert_allclose(np.diff(predicted), 5, rtol=0.1)
    assert_allclose(np.diff(predicted, 2), 0, atol=1e-9)


def test_one_wild_label_gets_no_term_of_its_own():
    x = np.linspace(1, 10, 12)
    y = 2 * x + 5 + 0.2 * np.random.default_rng(0).normal(size=12) + 15 * (x == x[7])
    assert_allclose(fitted(x, y).predict(np.c_[x]), 2 * x + 5, atol=0.5)


def test_growth_in_years_has_two_constants():
    year = np.arange(1990.0, 2020)
    model = fitted(year, np.exp(0.2 * (year - 1990)))
    constants = [token for token in model.program_ if isinstance(token, float)]
    assert sorted(constants) == pytest.approx([0.2, 398])


def test_the_planets_give_keplers_law():
    axis = [0.387, 0.723, 1.0, 1.524, 5.203, 9.537, 19.19, 30.07]
    years = [0.241, 0.615, 1.0, 1.881, 11.86, 29.45, 84.02, 164.8]
    model = fitted(axis, years)
    assert model.formula_.endswith("x0**1.5")
    assert model.size_ <= 5


@pytest.mark.parametrize("seed", range(3))
def test_a_narrow_peak_far_from_zero_is_a_gaussian(seed):
    x = np.linspace(400, 500, 100)
    peak = np.exp(-(((x - 451) / 4) ** 2) / 2)
    model = fitted(
        x, peak + 0.01 * np.random.default_rng(seed).normal(size=100), seed, generations=20
    )
    assert set(operators(model)) <= {"mul", "exp", "power", "sub"}
    assert model.size_ <= 10
    assert_allclose(model.predict(np.c_[x]), peak, atol=0.02)


@pytest.mark.parametrize("kind", ["counts", "bell"])
def test_finite_where_a_column_is_positive_by_chance(kind):
    rng = np.random.default_rng(0)
    column = rng.poisson(4, 400) if kind == "counts" else rng.normal(4, 1.5, 400)
    x = column[column >= 0.5][:100]
    model = fitted(x, 6 / np.sqrt(x) + 0.05 * rng.normal(size=100), generations=10)
    assert_allclose(model.predict([[1], [4]]), [6, 3], rtol=0.05)
    for entry in model.front_:
        assert np.isfinite(evaluate(entry["program"], np.array([[0.0], [-0.1]]))).all()


def test_an_exact_law_of_counts_needs_no_guard():
    x = 1 + np.random.default_rng(0).poisson(2, 100)
    assert fitted(x, 6 / x).formula_ == "6/x0"


def test_a_product_of_exponentials_over_many_decades():
    X = np.random.default_rng(0).integers(1, 9, size=(300, 4))
    y = np.prod(np.array([2.0, 3, 5, 7]) ** X, axis=1)
    model = fitted(X, y)
    assert model.size_ <= 18
    assert_allclose(model.predict(X), y, rtol=1e-6)


@pytest.mark.parametrize(
    ("law", "n_columns", "size"),
    [
        (lambda a, b: np.cos(a - b), 2, 4),
        (lambda a, b, c, d: (a - b) ** 2 + (c - d) ** 2, 4, 11),
        (lambda x: x / (np.exp(x) - 1), 1, 6),
        (lambda a, b: np.arcsin(a * b / 16), 2, 6),
        (lambda a, b: 3 * np.arctan(a / b), 2, 8),  # or as its complement
    ],
)
def test_finds_exact_laws(law, n_columns, size):
    X, new = np.random.default_rng(0).uniform(0.5, 4, size=(2, 200, n_columns))
    model = fitted(X, law(*X.T))
    assert model.size_ <= size
    assert_allclose(model.predict(new), law(*new.T), atol=1e-8)


@pytest.mark.parametrize(
    ("law", "functions"),
    [
        (lambda x: 5 * np.exp(-((x - 3) ** 2)) + 3 * np.exp(-2 * (x - 7) ** 2), {"exp"}),
        (lambda x: 5 * np.exp(-2 * x) + 3 * np.exp(-0.3 * x), {"exp"}),
        (lambda x: 2 * np.sin(3.1 * x + 1) + np.sin(11.7 * x), {"sin", "cos"}),
    ],
)
def test_finds_sums_of_like_terms(law, functions):
    x, beyond = np.linspace(0, 10, 150), np.linspace(0, 15, 200)
    model = fitted(x, law(x))
    assert sum(name in functions for name in operators(model)) == 2
    assert_allclose(model.predict(np.c_[beyond]), law(beyond), atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_slopes_reveal_differences_and_factors(seed):
    X, unit = np.random.default_rng(0).uniform(1, 2, size=(100, 4)), np.array([2.0, 5, 1, 3])
    a, b, c, d = ((Factor(COLUMN, j),) for j in range(4))
    formula = (Term(1.0, (*c, *d, Factor(COS, (Term(2.0, a), Term(-5.0, b))))),)
    columns = Columns(X / unit, unit, [0, 1, 2, 3], Tuning())
    view = reduced_view(formula, columns, Random(seed), 0.01, True)
    outside, difference = (
        evaluate(as_program((Term(1.0, product),), None), X / unit)
        for product in (view.outside, *view.columns)
    )
    assert_allclose(outside, X[:, 2] * X[:, 3])
    assert_allclose(abs(difference), abs(X[:, 0] - X[:, 1]))


decades = st.integers(-30, 30).map(lambda power: 10.0**power)
offsets = st.sampled_from([0, 0, 3, -3, 100, 1e4, -1e6, 1e9])
SHAPES = [
    lambda z: z.sum(axis=1),
    lambda z: np.exp(-8 * z[:, 0] ** 2),
    lambda z: np.exp(5 * z[:, 0]),
    lambda z: np.sin(3 * z[:, 0]) * z[:, -1],
    lambda z: np.maximum(z[:, 0] - 1, 0),
    lambda z: 0 * z[:, 0],
]


@settings(max_examples=25)
@given(
    n=st.sampled_from([4, 5, 7, 12, 30, 80]),
    columns=st.lists(st.tuples(decades, offsets, st.booleans()), min_size=1, max_size=3),
    target=st.tuples(decades, offsets),
    shape=st.sampled_from(SHAPES),
    noise=st.sampled_from([0, 0.01, 1]),
    seed=st.integers(0, 1000),
)
def test_any_offsets_and_scales_give_a_formula_that_fits(n, columns, target, shape, noise, seed):
    rng, (scale, offset, is_whole) = np.random.default_rng(seed), np.array(columns).T
    z = rng.normal(size=(n, len(columns)))
    z = np.where(is_whole, z.round(), z)
    X, y = scale * (offset + z), target[0] * (target[1] + shape(z) + noise * rng.normal(size=n))
    model = fitted(X, y, seed, generations=6, k_neighbors=0)
    slack = 1e-11 * abs(y).max()
    assert abs(model.predict(X) - y).mean() <= 1.01 * abs(y - np.median(y)).mean() + slack
    between = (X[1:] + X[:-1]) / 2
    for entry in model.front_:
        assert np.isfinite(evaluate(entry["program"], between)).all()
