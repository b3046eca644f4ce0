import pickle
import subprocess
import sys

import numpy as np
import pytest
from gplearn.functions import make_function
from gplearn.genetic import SymbolicRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import scale

from skgen import CorrectedSymbolicRegressor, corrected_loss
from skgen.symbolic._operators import GPLEARN_OPERATORS
from skgen.symbolic.genetic._evolution import evolve
from skgen.symbolic.genetic._population import Population

from .. import literal
from ..estimators import make_table

X, y = map(scale, make_table(100, 4, noise=0.3))
SMALL = {"population_size": 120, "generations": 5, "random_state": 1}
both_engines = pytest.mark.parametrize("engine", ["compiled", "gplearn"])
MUTATION = {"p_subtree_mutation": 0.2, "p_hoist_mutation": 0.2, "p_point_mutation": 0.3}


def fitted(X=X, y=y, **params):
    return CorrectedSymbolicRegressor(**(SMALL | params)).fit(X, y)


@both_engines
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"function_set": GPLEARN_OPERATORS, "p_crossover": 0.2, "p_point_replace": 0.3, **MUTATION},
        {"init_method": "full", "init_depth": (8, 8), "const_range": None, "generations": 3},
        {"init_method": "grow", "init_depth": (0, 3), "const_range": (2, 5), "tournament_size": 3},
        {"parsimony_coefficient": "auto", "tournament_size": 2, "function_set": ("mul", "add")},
    ],
)
def test_without_neighbours_it_is_gplearn(engine, params):
    reference = SymbolicRegressor(**(SMALL | params)).fit(X, y).run_details_
    history = fitted(engine=engine, k_neighbors=0, **params).history_
    assert len(set(reference["average_length"])) > 1
    assert_allclose(history["loss"], reference["best_fitness"], rtol=1e-9)
    assert_allclose(history["mean_length"], reference["average_length"])


@both_engines
def test_row_samples_are_drawn_without_replacement(engine):
    """One program's loss on half of the rows has the mean and variance of a simple sample."""
    params = {"population_size": 1, "generations": 1, "function_set": ("add", "sub", "max")}
    deviations = []
    for seed in range(300):
        model = fitted(engine=engine, k_neighbors=0, max_samples=0.5, random_state=seed, **params)
        errors = abs(model.predict(X) - y)
        standard_error = np.sqrt(errors.var(ddof=1) / 50 * (1 - 0.5))
        deviations.append((model.history_["loss"][0] - errors.mean()) / standard_error)
    # Three standard errors each. All rows would give a spread of 0, and replacement one of 1.41.
    assert np.mean(deviations) == pytest.approx(0, abs=3 / np.sqrt(300))
    assert np.std(deviations) == pytest.approx(1, abs=3 / np.sqrt(600))


@both_engines
@pytest.mark.parametrize("loss", literal.POWER)
def test_result_is_the_best_seen_under_the_literal_loss(engine, loss):
    raw_X, raw_y, weight = 5 + 3 * X, 7 * y - 2, np.linspace(0.5, 2, len(y))
    model = CorrectedSymbolicRegressor(engine=engine, loss=loss, k_neighbors=5, **SMALL)
    predicted = model.fit(raw_X, raw_y, sample_weight=weight).predict(raw_X)
    expected = literal.corrected_loss(raw_X, raw_y, predicted, 5, 4.0, loss, weight)
    assert model.history_["loss"].min() == pytest.approx(expected, rel=1e-9)


def test_best_seen_survives_a_drifting_population():
    model = fitted(population_size=50, generations=100, tournament_size=1)
    loss = model.history_["loss"]
    assert loss[-1] > loss.min() == pytest.approx(corrected_loss(X, y, model.predict(X)))


@pytest.mark.parametrize(
    "params", [{}, {"max_samples": 0.5}, {"engine": "gplearn", "generations": 2}]
)
def test_jobs_do_not_change_the_result(params):
    big = make_table(100 if "engine" in params else 3000)
    one, two = (fitted(*big, n_jobs=n_jobs, population_size=300, **params) for n_jobs in (1, 2))
    assert one.program_ == two.program_
    assert_array_equal(one.history_["loss"], two.history_["loss"])


def test_gplearn_engine_leaves_the_global_generator_alone():
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    fitted(engine="gplearn", max_samples=0.5, generations=2)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@both_engines
@pytest.mark.parametrize("second", [3, 6])
def test_warm_start_goes_on(engine, second):
    model = pickle.loads(pickle.dumps(fitted(engine=engine, generations=3, warm_start=True)))
    model.set_params(generations=second).fit(X, y)
    whole = fitted(engine=engine, generations=6)
    assert_array_equal(model.history_["mean_length"], whole.history_["mean_length"])
    assert model.program_ == whole.program_


def test_stopping_criteria_is_in_the_targets_units():
    losses = fitted(y=100 * y).history_["loss"]
    assert losses[0] > losses.min()
    stopped = fitted(y=100 * y, stopping_criteria=losses.min() * 1.000001)
    assert len(stopped.history_["loss"]) == losses.argmin() + 1


def test_noise_leaves_no_population_in_the_pickle():
    noise = np.random.default_rng(5).normal(size=len(y))
    model = fitted(
        y=noise, parsimony_coefficient=0, generations=500, population_size=50, reference_size=0
    )
    saved = len(pickle.dumps(model))
    assert saved < 20_000 + 12 * model.size_ + len(model.formula_)
    assert np.isfinite(model.predict(X)).all()


def test_nan_never_wins_selection():
    class Engine:
        def next_generation(self, parents, fitness, seeds):
            return Population.of([[0], [1], ["neg", 0]], GPLEARN_OPERATORS), np.r_[np.nan, 2, 1]

    generation = next(evolve(Engine(), None, None, iter([None]), "auto"))
    assert generation.fitness.argmin() == 2


def test_operator_defined_in_main_fits_and_pickles(tmp_path):
    save = (
        "import pickle, sys, numpy as np\n"
        "from gplearn.functions import make_function\n"
        "from skgen import CorrectedSymbolicRegressor\n"
        "def bump(a): return np.exp(-a * a)\n"
        "op = make_function(function=bump, name='bump', arity=1)\n"
        "X = np.linspace(-2, 2, 50)[:, None]\n"
        "m = CorrectedSymbolicRegressor(function_set=('add', op), population_size=100,\n"
        "    generations=3, random_state=0).fit(X, bump(X[:, 0]))\n"
        "pickle.dump((m, X, m.predict(X)), open(sys.argv[1], 'wb'))"
    )
    subprocess.run([sys.executable, "-c", save, tmp_path / "model"], check=True)
    model, rows, expected = pickle.loads((tmp_path / "model").read_bytes())
    assert "bump(" in model.formula_
    assert_array_equal(model.predict(rows), expected)


CUBE = make_function(function=lambda a: a**3, name="cube", arity=1)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"function_set": ("add", "exp")}, "function_set has 'exp'"),
        ({"function_set": ()}, "function_set is empty"),
        ({"function_set": (CUBE,), "engine": "compiled"}, "Python operators"),
        ({"init_depth": (5, 2)}, "init_depth"),
        ({"init_depth": (2, 60)}, "init_depth"),
        ({"const_range": (1,)}, "const_range"),
        ({"p_point_mutation": 0.5}, "more than 1"),
        ({"feature_names": ["a"]}, "feature_names"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_parameters_are_named(params, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(**params)
