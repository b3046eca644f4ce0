import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from gplearn.functions import make_function
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skgen import Standardizer, export_sympy, make_standardized_pipeline
from skgen.symbolic import _operators
from skgen.symbolic._operators import GPLEARN_OPERATORS, OPERATORS
from skgen.symbolic._program import as_text, evaluate
from skgen.symbolic._sympy import as_expression

from ..estimators import make_table, quick

SYMBOLIC, FORMULA = "CorrectedSymbolicRegressor", "CorrectedFormulaRegressor"
both = pytest.mark.parametrize("name", [SYMBOLIC, FORMULA])
X, y = make_table()
X, y = X * [1, 100, 1e-3] + [5, -40, 0], 3 * y + 70
PROBES = np.array([[-1, 0], [0, 5e-4], [5e-4, -1], [0.7, 2.3], [-1.9, 0.4]])


def values(expression, table):
    table = pd.DataFrame(table).rename(columns=lambda c: c if isinstance(c, str) else f"x{c}")
    function = sympy.lambdify([sympy.Symbol(name) for name in table], expression)
    return np.broadcast_to(function(*table.to_numpy(dtype=float).T), len(table))


def trees(names):
    def join(children):
        return st.one_of(
            st.tuples(*[children] * OPERATORS[name].arity).map(
                lambda parts, name=name: [name, *(token for part in parts for token in part)]
            )
            for name in names
        )

    leaves = st.sampled_from([[0], [1], [0], [1], [2.0], [-0.3], [1 / 3]])
    return join(st.recursive(leaves, join, max_leaves=6))


@given(trees(GPLEARN_OPERATORS))
def test_any_program_equals_its_export(program):
    expression, expected = (
        as_expression(program, ["x0", "x1"], OPERATORS),
        evaluate(program, PROBES),
    )
    assert_allclose(values(expression, PROBES), expected, rtol=1e-9, atol=1e-12)
    row = {"x0": PROBES[2, 0], "x1": PROBES[2, 1]}
    for form in expression, expression.rewrite(sympy.Piecewise, sympy.Function):
        assert float(form.subs(row)) == pytest.approx(expected[2], rel=1e-9, abs=1e-12)


@given(trees(["add", "sub", "mul", "neg", "quotient", "power", "div", "inv"]))
def test_text_reads_as_the_program(program):
    text = as_text(
        [np.float64(t).item() if isinstance(t, float) else t for t in program], ["a", "b"]
    )
    names = {"a": np.array([0.7]), "b": np.array([2.3]), **vars(_operators)}
    with np.errstate(all="ignore"):
        expected = evaluate(program, PROBES[3:4])
        if np.isfinite(expected).all():
            assert_allclose(eval(text, names), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("program", "text"),
    [
        (["power", "power", 0, 2.0, 3.0], "(a**2)**3"),
        (["power", -2.0, 0], "(-2)**a"),
        (["quotient", 0, "mul", 1, 2.0], "a/(b*2)"),
        (["sub", "mul", -2.5, 0, "sub", 1, -1.0], "-2.5*a - (b - (-1))"),
    ],
)
def test_brackets(program, text):
    assert as_text(program, ["a", "b"]) == text


def test_protected_operators_become_code():
    program = ["div", "log", 0, "add", "inv", 1, "sqrt", 0]
    expression = as_expression(program, ["a", "b"], OPERATORS)
    code = sympy.pycode(expression)
    found = [eval(code, {"math": math, "a": a, "b": b}) for a, b in PROBES.tolist()]
    assert_allclose(found, evaluate(program, PROBES))
    assert "?" in sympy.ccode(expression)


@both
def test_export_is_in_the_callers_units(name):
    search = GridSearchCV(
        make_standardized_pipeline(quick(name)), {"regressor__k_neighbors": [5]}, cv=2
    )
    for model in quick(name), search:
        expression = export_sympy(model.fit(X, y))
        assert expression.free_symbols
        for rows in X, np.repeat([[-1.0], [0.0], [5e-4]], 3, axis=1):
            assert_allclose(values(expression, rows), model.predict(rows), rtol=1e-9)


@both
def test_categories_are_indicator_symbols(name):
    frame = pd.DataFrame({"size": X[:, 0], "flat": 1.0, "city": np.where(X[:, 1] > -40, "a", "b")})
    target = frame["size"] + 4 * (frame["city"] == "a")
    model = make_standardized_pipeline(quick(name)).fit(frame, target)
    expression = export_sympy(model)
    assert {"city_a", "city_b"} & set(map(str, expression.free_symbols))
    assert_allclose(values(expression, pd.get_dummies(frame)), model.predict(frame), rtol=1e-9)


@pytest.mark.parametrize(
    ("column", "text", "latex"),
    [
        ("mass kg", "`mass kg`", r"\text{mass kg}"),
        ("lambda", "lambda", r"\lambda"),
        ("E", "E", "E"),
        ("I", "I", "I"),
        ("a_b%", "`a_b%`", r"\text{a\_b\%}"),
        ("exit(1)", "`exit(1)`", r"\text{exit(1)}"),
    ],
)
def test_names_stay_names(column, text, latex):
    frame = pd.DataFrame({column: X[:, 0]})
    model = quick(FORMULA).fit(frame, 2.5 * X[:, 0])
    expression = pickle.loads(pickle.dumps(export_sympy(model)))
    assert model.formula_ == f"2.5*{text}"
    assert expression.free_symbols == {sympy.Symbol(column)}
    assert sympy.latex(expression) == f"2.5 {latex}"
    assert float(expression.subs(sympy.Symbol(column), 2)) == 5
    assert_allclose(values(expression, frame), model.predict(frame))


def test_custom_operator_is_exported():
    soft = make_function(function=lambda a, b: np.hypot(a, b), name="my {op}", arity=2)
    model = quick(SYMBOLIC, function_set=(soft,), generations=2, population_size=20).fit(X, y)
    assert "`my {op}`(" in model.formula_
    assert_allclose(values(export_sympy(model), X), model.predict(X))


def test_other_models_are_refused():
    with pytest.raises(TypeError, match="Ridge"):
        export_sympy(make_standardized_pipeline(Ridge()).fit(X, y))
    with pytest.raises(TypeError, match="PCA"):
        export_sympy(make_pipeline(PCA(), quick(SYMBOLIC)).fit(X, y))
    with pytest.raises(NotFittedError):
        export_sympy(quick(SYMBOLIC))


def test_pipeline_formulas_are_in_the_callers_names_and_units():
    frame = pd.DataFrame({"city": ["a", "b"] * 60, "x1": X[:, 0], "x0": 1 + abs(y)})
    target = 9.81 * frame["x1"] / frame["x0"] ** 2
    pipeline = make_standardized_pipeline(quick(FORMULA)).fit(frame, target)
    assert pipeline[-1].formula_ == str(export_sympy(pipeline).evalf(3)) == "9.81*x1/x0**2"
    pipeline = make_standardized_pipeline(quick(SYMBOLIC)).fit(frame, 3 * frame["x1"])
    assert_allclose(eval(pipeline[-1].formula_, dict(frame)), pipeline.predict(frame))
    plain = make_pipeline(Standardizer(), quick(SYMBOLIC)).fit(X, y)
    assert_allclose(values(export_sympy(plain), X), plain.predict(X))
