import copy

import numpy as np
import pytest
import sympy
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgen import CorrectedFormulaRegressor, corrected_loss, export_sympy
from skgen._core.validation import Rows
from skgen._neighbors.neighborhoods import make_objective
from skgen.symbolic._program import evaluate
from skgen.symbolic.formula import _expression as expression
from skgen.symbolic.formula._expression import Factor, Term, simplify
from skgen.symbolic.formula._finishing import as_program, in_units
from skgen.symbolic.formula._intervals import Proof, is_defined
from skgen.symbolic.formula._screening import directions
from skgen.symbolic.formula._tape import record, run_tape, with_fitted
from skgen.symbolic.formula._task import Task
from skgen.symbolic.formula._tuning import Tuning

from .. import literal

x0, x1 = sympy.symbols("x0 x1")
rng = np.random.default_rng(0)
X = rng.uniform(1, 3, size=(200, 2))
NOISY = X[:, 0] ** 1.7 + np.sin(3 * X[:, 1]) + 0.2 * rng.standard_t(4, len(X))
LINE = np.linspace(0, 1, 200)[:, None]


def fitted(X, y, **params):
    return CorrectedFormulaRegressor(**{"random_state": 0, "generations": 12, **params}).fit(X, y)


@pytest.mark.parametrize(
    ("X", "truth"),
    [
        (10 * LINE, 5.426 + 3.266 * x0),
        (10 * LINE, 1990 + 7 * x0 + 23 * x0**2),
        (1e-5 + 4.9e-4 * LINE, 1 / x0),
        (X, 1e-4 * x0 * x1),
        (X - 2, 3 * x0 * x1 - 2 * x0),
        (X * [1e24, 1e7], 6.674e-11 * x0 / x1**2),
    ],
)
def test_finds_the_constants(X, truth):
    y = sympy.lambdify([x0, x1][: X.shape[1]], truth)(*X.T)
    found = sympy.expand(export_sympy(fitted(X, y))).as_coefficients_dict()
    expected = {term: float(c) for term, c in truth.as_coefficients_dict().items()}
    assert {term: float(c) for term, c in found.items()} == pytest.approx(expected, rel=1e-7, abs=0)


def test_finds_a_law_under_noise():
    rows = rng.uniform(1, 5, size=(500, 3))
    y = rows[:, 0] * np.sin(rows[:, 1]) / rows[:, 2]
    model = fitted(rows, y + 0.01 * y.std() * rng.normal(size=500), generations=30)
    assert model.size_ <= 8
    assert_allclose(model.predict(rows), y, rtol=0.01)


@pytest.mark.filterwarnings("error")
def test_huge_exponential():
    y = np.exp(100 * LINE[:, 0])
    model = fitted(100 * LINE, y, function_set=("add", "mul", "exp", "pow"))
    assert np.isfinite(model.history_["loss"]).all()
    assert_allclose(model.predict(100 * LINE), y, rtol=1e-6)


@pytest.mark.parametrize("loss", literal.POWER)
def test_front_reports_true_losses_at_local_optima(loss):
    weight = np.linspace(0.5, 2, len(X))
    model = CorrectedFormulaRegressor(loss=loss, generations=8, random_state=0)
    model.fit(X, NOISY, sample_weight=weight)

    def loss_of(program):
        return corrected_loss(X, NOISY, evaluate(program, X), loss=loss, sample_weight=weight)

    picked, best = model.program_, model.front_[model.front_index_]["loss"]
    expected = literal.corrected_loss(X, NOISY, model.predict(X), loss=loss, weight=weight)
    assert best == pytest.approx(expected, rel=1e-9)
    for at, token in enumerate(picked):
        if isinstance(token, float) and not (2 * token).is_integer():
            for step in 1e-2, -1e-2, 1e-4, -1e-4:
                nudged = [*picked[:at], token * (1 + step), *picked[at + 1 :]]
                assert loss_of(nudged) > best * (1 - 1e-5)
    assert len(model.front_) > 3
    assert (np.diff([entry["size"] for entry in model.front_]) > 0).all()
    for entry in model.front_:
        assert model.select(entry["size"]).formula_ == entry["formula"]
        assert entry["loss"] == pytest.approx(loss_of(model.program_), rel=1e-9)
    with pytest.raises(ValueError, match="size=0"):
        model.select(0)


def test_pure_noise_stays_small():
    noise = rng.normal(size=len(X))
    model = fitted(X, noise, generations=40, max_size=15)
    assert max(entry["size"] for entry in model.front_) <= 15
    assert model.size_ == 1
    assert len(model.history_["loss"]) == 30  # it has run out of patience


def test_no_pole_between_the_rows():
    x = np.r_[np.linspace(-2, -0.2, 80), np.linspace(0.2, 2, 80)][:, None]
    model = fitted(x, 1 / x[:, 0])
    assert model.score(x, 1 / x[:, 0]) > 0.9
    between = np.linspace(-2, 2, 400_001)[:, None]
    for entry in model.front_:
        values = model.select(entry["size"]).predict(between)
        assert abs(values).max() < 100


def test_function_set_limits_the_operators():
    model = fitted(X, NOISY, function_set=["add", "mul", "tanh"])
    used = {t for entry in model.front_ for t in entry["program"] if isinstance(t, str)}
    assert "tanh" in used <= {"add", "sub", "mul", "tanh"}
    with pytest.raises(ValueError, match="function_set has 'erf'"):
        fitted(X, NOISY, function_set=["erf"])


def test_jobs_do_not_change_the_result():
    assert (
        fitted(X, NOISY, generations=5).front_ == fitted(X, NOISY, generations=5, n_jobs=2).front_
    )


def test_max_time_ends_the_search():
    assert len(fitted(X, NOISY, generations=10_000, max_time=1e-9).history_["loss"]) == 1


def test_undefined_rows_are_reported():
    model = fitted(X, np.sqrt(X[:, 0]))
    assert model.formula_ == "sqrt(x0)"
    with pytest.warns(RuntimeWarning, match="row 1"):
        copy.copy(model).predict([[1.0, 1.0], [-1.0, 1.0]])


def test_no_explosion_just_beyond_a_heavy_tail():
    generator = np.random.default_rng(2)
    x = generator.lognormal(0, 1, (2100, 1))
    y = x[:, 0] ** 1.5 * generator.lognormal(0, 0.3, 2100)
    model = fitted(x[:100], y[:100], generations=100)
    assert np.mean(abs(model.predict(x[100:]) - y[100:])) < 0.5 * np.mean(abs(y - np.median(y)))


def test_copies_of_rows_are_no_evidence():
    y = X[:40, 0] + np.random.default_rng(1).normal(0, 0.3, 40)
    assert fitted(np.repeat(X[:40], 30, axis=0), np.repeat(y, 30), generations=20).size_ <= 5


def test_max_size_counts_the_finished_formula():
    assert fitted(X, X[:, 0] * X[:, 1], max_size=3).formula_ == "x0*x1"


coefficients = st.sampled_from([0.3, 0.7, 1.0, 2.0, -0.4, -1.1])
powers = st.sampled_from([1.0, 1.0, 2.0, -1.0, 0.5, 3.0, -1.5, 0.7])
columns = st.builds(Factor, st.just(expression.COLUMN), st.integers(0, 1), powers)


def sums_of(factors):
    terms = st.builds(Term, coefficients, st.lists(factors, max_size=2).map(tuple))
    return st.lists(terms, min_size=1, max_size=3).map(tuple)


kinds = st.sampled_from(list(expression.FUNCTIONS))
formulas = sums_of(columns | st.builds(Factor, kinds, sums_of(columns), powers))
BOX = np.array([[1.0, 3.0], [1.0, 3.0]])


def values_of(formula, X=X):
    return evaluate(as_program(formula, BOX), X)


def assume_tame(formula):
    """Keep to formulas whose every inner sum is defined and moderate, and return the tape."""
    tape = record(formula)
    assume(is_defined(tape.code, tape.constants, BOX, Proof()))
    for factor in expression.all_factors(formula):
        if factor.kind == expression.ASIN:
            assume(abs(values_of(factor.argument)).max() < 0.99)
    assume(abs(values_of(formula)).max() < 1e6)
    return tape


@given(formulas)
def test_simplifying_and_changing_units_keep_the_value(formula):
    tape, expected = assume_tame(formula), values_of(formula)
    assert_allclose(run_tape(tape, X.T.copy()), expected, rtol=1e-8, atol=1e-9)
    simple = simplify(formula)
    assert_allclose(values_of(simple), expected, rtol=1e-8, atol=1e-9)
    assert_allclose(values_of(in_units(simple, [2.0, 1e3]), X * [2, 1e3]), expected, 1e-8, 1e-9)


@given(formulas)
def test_derivatives_match_differences(formula):
    tape = assume_tame(formula)
    objective = make_objective(Rows(X, NOISY, np.ones(len(X))), 0, "squared_error", 4.0)
    task = Task(X, objective, BOX, np.ones(2), [0, 1], Tuning())
    system, _ = directions(tape, task.table, 0.1, np.arange(0), np.zeros(0, dtype=bool))
    start = tape.constants[tape.fitted]
    for row, step in zip(system[:-1], 1e-7 * np.eye(len(start)), strict=True):
        tape.constants[tape.fitted] = start + step
        up = values_of(with_fitted(formula, tape))
        tape.constants[tape.fitted] = start - step
        down = values_of(with_fitted(formula, tape))
        tolerance = 1e-6 * (1 + abs(up).max())
        assert_allclose(row[: len(X)] / np.sqrt(2), (up - down) / 2e-7, rtol=1e-4, atol=tolerance)


@given(formulas, st.floats(0.01, 1), st.sampled_from([1, 400]))
def test_no_root_of_a_negative_number_passes(formula, share, cells):
    assume_tame(formula)
    values = values_of(formula)
    assume(np.ptp(values) > 1e-6)
    dipping = (*formula, Term(-float(values.min() + share * np.ptp(values))))
    tape = record((Term(1.0, (Factor(expression.GROUP, dipping, 0.5),)),))
    assert not is_defined(tape.code, tape.constants, BOX, Proof(cells))


def test_cutting_the_box_proves_what_one_bound_cannot():
    x, square = (Factor(expression.COLUMN, 0),), (Factor(expression.COLUMN, 0, 2.0),)

    def is_proved(constant, cells):
        parabola = Term(constant), Term(-4.0, x), Term(1.0, square)  # its least is constant - 4
        tape = record((Term(1.0, (Factor(expression.GROUP, parabola, -1.0),)),))
        return is_defined(tape.code, tape.constants, BOX, Proof(cells))

    assert [is_proved(4.5, 1), is_proved(4.5, 400), is_proved(3.999, 400)] == [False, True, False]


def test_powers_of_minus_one_and_two_are_both_tried():
    formulas = [(Term(1.0, (Factor(expression.COLUMN, 0, power),)),) for power in (-1.0, -2.0)]
    formulas += [(Term(coefficient),) for coefficient in (-1.0, -2.0)]
    assert len({record(formula).fingerprint() for formula in formulas}) == 4
    assert len({expression.measure(formula).shape for formula in formulas[:2]}) == 2


def test_a_fixed_coefficient_stays():
    formula = Term(0.5), Term(1.0, (Factor(expression.COLUMN, 0),), fixed=True)
    objective = make_objective(Rows(X, 3 * X[:, 0], np.ones(len(X))), 0, "squared_error", 4.0)
    _, (intercept, slope) = Task(X, objective, BOX, np.ones(2), [0, 1], Tuning()).polish(formula)
    assert slope == formula[1]
    assert intercept.coefficient == pytest.approx(2 * X[:, 0].mean())
