"""The compiled evaluator against gplearn's own programs."""

import numpy as np
import pytest
from gplearn._program import _Program
from gplearn.functions import _function_map
from numpy.testing import assert_allclose, assert_array_equal

from skgen._core.scaling import Scaling
from skgen._core.validation import Rows
from skgen._neighbors.neighborhoods import make_objective
from skgen.symbolic import _machine as machine
from skgen.symbolic._operators import GPLEARN_OPERATORS, OPERATORS
from skgen.symbolic._program import evaluate
from skgen.symbolic.genetic._fitness import add_losses, fingerprints, translate
from skgen.symbolic.genetic._population import Population

from .. import literal
from ..estimators import make_table

ARITY = np.array([OPERATORS[name].arity for name in GPLEARN_OPERATORS], dtype=np.int32)


def random_programs(count, n_features):
    functions, rng = list(_function_map.values()), np.random.RandomState(0)
    for _ in range(count):
        program = _Program(
            functions, None, (1, 4), "half and half", n_features, (-1, 1), None, 0, 0, rng
        )
        yield program, [getattr(node, "name", node) for node in program.program]


def compiled(programs, n_features):
    population = Population.of(programs, GPLEARN_OPERATORS)
    return translate(population, np.arange(len(programs)), ARITY, n_features)


def test_any_program_has_gplearns_outputs():
    X = np.random.default_rng(0).normal(size=(64, 3))
    X[:4] = [[0, 0, 0], [5e-4, -1e-3, 1e-3], [-1, -1, 1], [2e-3, 1, 1]]
    for reference, program in random_programs(500, 3):
        code, constants, starts, results, registers = compiled([program], 3)
        machine.execute(code[: starts[-1]], constants, X.T.copy(), 0, len(X), registers)
        assert_allclose(evaluate(program, X), reference.execute(X), rtol=1e-12)
        assert_allclose(registers[results[0], :64], reference.execute(X), rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("loss", literal.POWER)
def test_fused_loss_is_the_literal_one(loss):
    X, y = make_table(270)
    weight = np.random.default_rng(0).uniform(0.2, 2, len(y))
    rows = Rows(X, y, weight / weight.mean())
    rows = Scaling.of(rows).rows(rows)
    table = machine.Table.of(rows.X, make_objective(rows, 5, loss, 3.0))
    references, programs = zip(*random_programs(4, 3), strict=True)
    sums = np.zeros((3, len(programs)))
    add_losses(compiled(programs, 3), table, 0, table.columns.shape[1], np.arange(0), sums)
    expected = [
        literal.corrected_loss(rows.X, rows.y, p.execute(rows.X), 5, 3.0, loss, weight)
        for p in references
    ]
    assert_allclose(sums[0] / len(y), expected, rtol=1e-9)


def test_sharing_subtrees_changes_no_loss():
    X, y = make_table(64)
    table = machine.Table.of(X, make_objective(Rows(X, y, np.ones(64)), 3, "huber", 4.0))
    parts = [program for _, program in random_programs(12, 3)]
    programs = [["sub", *a, *b] for a in parts for b in parts] + parts + [[1], [0.5]]

    def losses(batch):
        sums = np.zeros((3, len(batch.results)))
        add_losses(batch, table, 0, 64, np.arange(0), sums)
        return sums[0]

    together = compiled(programs, 3)
    assert len(together.code) < sum(map(len, parts)) + len(programs)
    assert_array_equal(losses(together), [losses(compiled([p], 3))[0] for p in programs])


def test_sample_of_rows_has_the_asked_size_and_no_favourites():
    y = np.linspace(0, 1, 300)
    rows = Rows(y[:, None], y, np.ones(300))
    table = machine.Table.of(rows.X, make_objective(rows, 0, "absolute_error", 4.0))
    sums = np.zeros((3, 400))
    sums[2] = 90
    add_losses(compiled([[0.0]] * 400, 1), table, 0, 320, np.arange(400), sums)
    assert_array_equal(sums[1], 90)
    assert np.mean(sums[0] / 90) == pytest.approx(0.5, abs=0.005)
    assert np.std(sums[0] / 90) == pytest.approx(y.std() * np.sqrt(0.7 / 90), rel=0.15)


@pytest.mark.parametrize(
    ("op", "function", "values"),
    [
        (machine.EXP, np.exp, np.r_[np.linspace(-700, 700, 252), 0, 800, np.inf, np.nan]),
        (machine.LN, np.log, np.r_[np.geomspace(1e-300, 1e300, 251), 1, 1.001, -1, np.inf, np.nan]),
        (machine.TANH, np.tanh, np.r_[np.linspace(-30, 30, 252), 1e-9, 1e9, -1e9, np.nan]),
        (machine.SIN, np.sin, np.r_[np.geomspace(1e-9, 1e18, 253), -4, np.inf, np.nan]),
        (machine.COS, np.cos, np.r_[np.geomspace(1e-9, 1e18, 253), -4, np.inf, np.nan]),
        (machine.TAN, np.tan, np.r_[np.geomspace(1e-9, 1e18, 253), -4, np.inf, np.nan]),
    ],
)
def test_vector_functions_match_numpy(op, function, values):
    code = np.array([[machine.LOAD, 0, 0, 0], [op, 1, 0, 0]], dtype=np.int32)
    registers = machine.aligned(2, machine.STRIDE)
    machine.execute(code, np.zeros(2), values[None], 0, 256, registers)
    with np.errstate(all="ignore"):
        assert_allclose(registers[1, :256], function(values), rtol=1e-13)


def test_fingerprints_tell_programs_apart():
    programs = [["sub", 0, 1], ["sub", 1, 0], ["sub", 0, 1.0], ["sub", 0, 2.0], ["sub", 0, 1]]
    keys = fingerprints(Population.of(programs, GPLEARN_OPERATORS))
    assert len(set(keys)) == 4
    assert keys[0] == keys[4]
