import numpy as np
import pandas as pd
import pint
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgen import CorrectedFormulaRegressor
from skgen._core.validation import Rows
from skgen.symbolic._operators import OPERATORS
from skgen.symbolic._program import as_text, evaluate, fold
from skgen.symbolic.law._form import with_named_constants
from skgen.symbolic.law._groups import groups_of_differences
from skgen.symbolic.law._products import shortened
from skgen.symbolic.law._template import parse_template
from skgen.symbolic.law._units import Balance, read_units

Quantity = pint.UnitRegistry().Quantity
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.uniform(1, 3, (100, 3)), columns=["u", "v", "w"])
u, v, w = TABLE.to_numpy().T
NOISE = rng.normal(size=100)


def fitted(y, X_units, y_units, X=TABLE, **params):
    params = {"random_state": 0, "generations": 12, **params}
    return CorrectedFormulaRegressor(X_units=X_units, y_units=y_units, **params).fit(X, y)


def units(model):
    return {constant["name"]: constant["unit"] for constant in model.constants_}


def in_base_units(value, unit):
    base = Quantity(value, unit).to_base_units()
    return base.magnitude, np.array(
        [base.dimensionality[f"[{d}]"] for d in ("length", "time", "mass")]
    )


def checked_value(form, row, X_units, constants):
    """Evaluate in base units, and check the dimensions at each operator."""

    def leaf(j):
        return in_base_units(*((row[j], X_units[j]) if j >= 0 else constants[~j]))

    def apply(name, arguments):
        (a, first), (b, last) = arguments[0], arguments[-1]
        value = OPERATORS[name].function(*[a, b][: len(arguments)])
        free = {"mul": first + last, "quotient": first - last, "root": first / 2}
        if name in free:
            return value, free[name]
        alike = name in ("add", "sub", "neg", "abs", "max", "min")
        assert_allclose(last, first if alike else 0, atol=1e-8)
        return value, first * (b if name == "power" else 1)

    return fold(form, leaf, lambda number: in_base_units(number, ""), apply)


def programs(unary):
    leaves = st.integers(0, 2).map(lambda j: [j]) | st.sampled_from([[1.0], [2.5], [-0.75]])

    def larger(smaller):
        binary = st.sampled_from(["add", "sub", "mul", "quotient"])
        return (
            st.tuples(binary, smaller, smaller).map(lambda p: [p[0], *p[1], *p[2]])
            | st.tuples(st.sampled_from(unary), smaller).map(lambda p: [p[0], *p[1]])
            | st.tuples(smaller, st.sampled_from([2.0, 1.5, -1.0])).map(
                lambda p: ["power", *p[0], p[1]]
            )
        )

    return st.recursive(leaves, larger, max_leaves=8)


@given(programs(["root", "sin", "abs", "exp"]))
def test_any_program_is_made_consistent(program):
    X_units, row = ["km", "m/s", "degree"], [1.3, 0.7, 0.4]
    (expected,) = evaluate(program, np.array([row]))
    assume(1e-6 < abs(expected) < 1e6)
    parsed = read_units(dict(enumerate(X_units)), "kN")
    balance = Balance(with_named_constants(program, ()), parsed, [], mend=True)
    constants = list(
        zip(balance.form.values, map(parsed.text, balance.constant_units), strict=True)
    )
    value, dimensions = checked_value(balance.form.program, row, X_units, constants)
    assert value == pytest.approx(1000 * expected)
    assert_allclose(dimensions, [1, -2, 1], atol=1e-8)


@given(programs(["root", "sin", "abs"]))
def test_shortening_keeps_values(program):
    X = TABLE.to_numpy() - [0, 0, 2]
    expected = evaluate(program, X)
    assume(np.isfinite(expected).any())
    defined = np.isfinite(expected)
    assert_allclose(evaluate(shortened(program, [0, 1]), X)[defined], expected[defined], 1e-6, 1e-9)


@pytest.mark.parametrize(
    ("long", "short"),
    [
        ("u*sqrt((v/u - 1)**2 + (w/u)**2)", "sqrt((v - u)**2 + w**2)"),
        ("1000*u*(1 + 0.001*v/u)", "1000*u + v"),
        ("u*w/sqrt(1 - (v/w)**2)/w + 0*v", "u/sqrt(1 - v**2/w**2)"),
    ],
)
def test_shortening_cancels_the_scale(long, short):
    names = list(TABLE)
    assert as_text(shortened(parse_template(long, names).program, [0, 1, 2]), names) == short


def test_units_alone_give_a_law_from_three_rows():
    model = fitted((2 * np.pi * np.sqrt(u / v))[:3], ["m", "m/s**2", "kg"], "s", TABLE[:3])
    assert model.formula_ == "6.28318530718*sqrt(u)/sqrt(v)"
    assert units(model) == {"c0": ""}


@pytest.mark.parametrize(
    ("approximation", "expected"),
    [
        ("w/(u - 1.05*v + 9)**2", ["w/(u - v)**2"]),
        ("w/(u + v)**2", ["w/(u + v)**2"]),
        ("w/(u*v)", []),
    ],
)
def test_columns_that_act_in_pairs(approximation, expected):
    names, X = list(TABLE), TABLE.to_numpy() + np.array([3, 0, 0])
    program = parse_template(approximation, names).program
    parsed = read_units({"u": "m", "v": "m", "w": "W"}, "W/m**2")
    ways = groups_of_differences(program, Rows(X, evaluate(program, X), np.ones(len(X))), parsed)
    assert [as_text(way.restore([1.0]), names) for way in ways] == expected


def test_groups_convert_units_of_one_dimension():
    y = 1000 * u * np.sin(np.radians(40 * w)) + v
    model = fitted(y, {"u": "km", "v": "m", "w": "degree"}, "m", TABLE * [1, 1, 40], generations=30)
    assert_allclose(model.predict(TABLE * [1, 1, 40]), y)
    constants = {c["unit"]: c["value"] for c in model.constants_}
    assert constants == pytest.approx({"m/km": 1000, "1/deg": np.pi / 180})


def test_a_law_with_a_hidden_constant_shows_its_unit():
    model = fitted(u * np.exp(-v / 0.8) + 0.002 * NOISE, ["V", "ms", "kg"], "V", generations=25)
    (rate,) = [constant for constant in model.constants_ if constant["unit"]]
    assert rate["unit"] == "1/ms"
    assert abs(rate["value"]) == pytest.approx(1.25, rel=0.01)


def test_every_formula_of_the_front_is_consistent():
    X_units = ["m", "s", "cm"]
    model = fitted(u + np.sin(3 * v) + np.log(w) + 0.05 * NOISE, X_units, "m/s")
    assert len(model.front_) > 3
    assert (np.diff([entry["size"] for entry in model.front_]) > 0).all()
    for entry, law in zip(model.front_, model._laws, strict=True):
        constants = [(c["value"], c["unit"]) for c in model.select(entry["size"]).constants_]
        value, dimensions = checked_value(law["form"], TABLE.iloc[0].tolist(), X_units, constants)
        assert value == pytest.approx(model.predict(TABLE)[0])
        assert_allclose(dimensions, [1, -1, 0], atol=1e-8)


@pytest.mark.parametrize(
    ("template", "y", "expected"),
    [
        ("G*u*v/w**2", u * v / w**2, {"G": "N*m**2/kg**2"}),
        ("a/b*exp(-((w - c)/b)**2)", np.exp(-((w - 2) ** 2)), {"a": "N*m", "b": "m", "c": "m"}),
        ("k*w**n", w**1.25, {"k": "N/m**1.25", "n": ""}),
        ("k*w*f(u, v)", 3 * w * u / (u + v), {"k": "N/m"}),
        ("k*w + f(u)", 3 * w + u, {"k": "N/m", "c0": "N/kg"}),
    ],
)
def test_units_of_a_template(template, y, expected):
    model = fitted(y, ["kg", "kg", "m"], "N", template=template)
    assert units(model) == expected
    assert_allclose(model.predict(TABLE), y)


@pytest.mark.parametrize(
    ("X_units", "y_units", "template", "message"),
    [
        (["m", "s"], "m", None, "2 units, but X has 3"),
        ({"U": "m"}, "m", None, "'U', which is not among"),
        (["m", "s", "furlongs per"], "m", None, "X_units for 'w' is 'furlongs per'"),
        (["m", "s", "kg"], "m/(s", None, "y_units is"),
        (["m", "s", "kg"], None, None, "together"),
        (["m", "s", "kg"], "m", "a*(u + v)", "v is in s, but its place needs m"),
        (["m", "km", "kg"], "m", "u + v", "v is in km, but its place needs m"),
        (["m", "s", "kg"], "m", "a*sin(v) + f(w)", "v is in s, but its place needs 1"),
    ],
)
def test_bad_units_name_their_fault(X_units, y_units, template, message):
    with pytest.raises(ValueError, match=message):
        fitted(u, X_units, y_units, template=template)


def test_units_of_encoded_columns():
    table = pd.DataFrame({"age": pd.to_timedelta(u, "D"), "site": np.tile(list("abcde"), 20)})
    y, template = 2 * u + np.tile(np.arange(5), 20), "a*age + b*site_effect + c*site_a"
    model = fitted(y, {}, "degC", table, template=template)
    assert units(model) == {"a": "°C/d", "b": "", "c": "°C"}
    with pytest.raises(ValueError, match="'age' must be 'day'"):
        fitted(y, ["s", None], "degC", table)
