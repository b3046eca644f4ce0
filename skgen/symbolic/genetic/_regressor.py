"""The thesis' symbolic regressor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..._core.loss import Objective
from ..._core.threads import thread_map
from ..._core.validation import MAX_RATIO, N_JOBS, Interval, StrOptions, integer
from ..._estimator import Problem
from ..._neighbors.neighborhoods import make_objective
from ..._tables.numeric import View
from .._base import ProgramRegressor
from .._operators import CUSTOM, GPLEARN_OPERATORS, Operator, with_custom
from .._program import Program, evaluate, on_standardized_columns
from ._evolution import Generation, evolve
from ._population import INIT_METHODS, Breeding, Engine, Population

MAX_INIT_DEPTH = 20
_CHANCE = [Interval(Real, 0, 1, closed="both")]


class CorrectedSymbolicRegressor(ProgramRegressor):
    """gplearn's genetic programming, with the neighbourhood-corrected loss as its fitness.

    The search runs on standardized rows. It returns the best program seen in any generation,
    written in the caller's units. :class:`CorrectedFormulaRegressor` is usually more accurate.

    Parameters
    ----------
    k_neighbors : int, default=20
        Neighbours of each row; 0 turns the correction off.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss.
    max_ratio : float, default=4.0
        Cap on the correction; ``inf`` gives the thesis' formula.
    engine : {"auto", "compiled", "gplearn"}, default="auto"
        Both engines run the same algorithm from the same random numbers. ``"auto"`` takes the
        compiled one unless `function_set` has an operator written in Python.
    population_size : int, default=1000
        Programs in each generation.
    generations : int, default=20
        Generations to evolve.
    tournament_size : int, default=20
        Programs that compete to be a parent.
    stopping_criteria : float, default=0.0
        Stop at this loss, in the target's units.
    const_range : (float, float) or None, default=(-1.0, 1.0)
        The range of constants, in standardized units; None allows none.
    init_depth : (int, int), default=(2, 6)
        The range of the first programs' depths, up to 20.
    init_method : {"half and half", "grow", "full"}, default="half and half"
        How the first programs are built.
    function_set : sequence, default=("add", "sub", "mul", "div")
        Any of these and ``"sqrt"``, ``"log"``, ``"abs"``, ``"neg"``, ``"inv"``, ``"max"``,
        ``"min"``, ``"sin"``, ``"cos"`` and ``"tan"``, or operators from gplearn's
        ``make_function``.
    parsimony_coefficient : float or "auto", default=0.001
        What a node adds to the standardized loss during selection.
    p_crossover, p_subtree_mutation, p_hoist_mutation, p_point_mutation : float
        The chance of each variation, 0.9 for the first and 0.01 for the others. The rest is the
        chance of a plain copy.
    p_point_replace : float, default=0.05
        The chance that point mutation replaces a node.
    max_samples : float, default=1.0
        The share of the rows that each program is evaluated on.
    feature_names : sequence of str, default=None
        Names for the formula, in place of the columns' own.
    warm_start : bool, default=False
        Keep the population, and go on from it in the next ``fit``: up to `generations` in all, as
        in gplearn, or for `generations` more if that many have run already.
    low_memory : bool, default=False
        Accepted as in gplearn, without effect: ancestors are never kept.
    n_jobs : int, default=1
        Threads (processes, for gplearn's engine). The result does not depend on it.
    reference_size : int, default=10_000
        Training rows kept for :class:`GeneralizationScorer`; 0 keeps none.
    save_reference : bool, default=False
        Whether a pickle holds those rows, so that the scorer works on the loaded model.
    verbose : int, default=0
        1 prints progress about once a second, and 2 after each generation.
    random_state : int, RandomState or None, default=None
        Seeds the search.

    Attributes
    ----------
    formula_ : str
        The model in the caller's names and units; see also :func:`export_sympy`.
    size_ : int
        The columns, constants and operators in `formula_`, the standardization included.
    program_ : list
        The formula in prefix order: operator names, column positions and float constants.
    history_ : dict of ndarray
        For each generation, the ``"loss"`` and ``"length"`` of its best program, the population's
        ``"mean_length"`` and, with ``X_val``, that program's ``"val_mae"``.
    k_neighbors_ : int
        The neighbours used, which are fewer than the training rows.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = CorrectedSymbolicRegressor(random_state=0).fit(X, X[:, 0] * X[:, 1])
    >>> model.score(X, X[:, 0] * X[:, 1]) > 0.95
    True
    """

    _parameter_constraints = {
        **ProgramRegressor._parameter_constraints,
        "max_ratio": MAX_RATIO,
        "engine": [StrOptions({"auto", "compiled", "gplearn"})],
        "population_size": [integer(1)],
        "generations": [integer(1)],
        "tournament_size": [integer(1)],
        "stopping_criteria": [Real],
        "const_range": ["array-like", None],
        "init_depth": ["array-like"],
        "init_method": [StrOptions(set(INIT_METHODS))],
        "function_set": ["array-like"],
        "parsimony_coefficient": [
            Interval(Real, None, None, closed="neither"),
            StrOptions({"auto"}),
        ],
        "p_crossover": _CHANCE,
        "p_subtree_mutation": _CHANCE,
        "p_hoist_mutation": _CHANCE,
        "p_point_mutation": _CHANCE,
        "p_point_replace": _CHANCE,
        "max_samples": [Interval(Real, 0, 1, closed="right")],
        "feature_names": ["array-like", None],
        "warm_start": ["boolean"],
        "low_memory": ["boolean"],
        "n_jobs": N_JOBS,
    }
    # The default operators have no logarithm, and a blind search gets lost among many columns.
    _view = View(raw=True, scale_flags=True, max_categories=8)

    def __init__(
        self,
        *,
        k_neighbors: int = 20,
        loss: str = "absolute_error",
        max_ratio: float = 4.0,
        engine: str = "auto",
        population_size: int = 1000,
        generations: int = 20,
        tournament_size: int = 20,
        stopping_criteria: float = 0.0,
        const_range: Sequence[float] | None = (-1.0, 1.0),
        init_depth: Sequence[int] = (2, 6),
        init_method: str = "half and half",
        function_set: Sequence[Any] = ("add", "sub", "mul", "div"),
        parsimony_coefficient: float | str = 0.001,
        p_crossover: float = 0.9,
        p_subtree_mutation: float = 0.01,
        p_hoist_mutation: float = 0.01,
        p_point_mutation: float = 0.01,
        p_point_replace: float = 0.05,
        max_samples: float = 1.0,
        feature_names: Sequence[str] | None = None,
        warm_start: bool = False,
        low_memory: bool = False,
        n_jobs: int | None = 1,
        reference_size: int = 10_000,
        save_reference: bool = False,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.k_neighbors = k_neighbors
        self.loss = loss
        self.max_ratio = max_ratio
        self.engine = engine
        self.population_size = population_size
        self.generations = generations
        self.tournament_size = tournament_size
        self.stopping_criteria = stopping_criteria
        self.const_range = const_range
        self.init_depth = init_depth
        self.init_method = init_method
        self.function_set = function_set
        self.parsimony_coefficient = parsimony_coefficient
        self.p_crossover = p_crossover
        self.p_subtree_mutation = p_subtree_mutation
        self.p_hoist_mutation = p_hoist_mutation
        self.p_point_mutation = p_point_mutation
        self.p_point_replace = p_point_replace
        self.max_samples = max_samples
        self.feature_names = feature_names
        self.warm_start = warm_start
        self.low_memory = low_memory
        self.n_jobs = n_jobs
        self.reference_size = reference_size
        self.save_reference = save_reference
        self.verbose = verbose
        self.random_state = random_state

    @property
    def _operators(self) -> dict[str, Operator]:
        return with_custom(self._custom)

    def _input_names(self) -> list[str]:
        return self._given_names or super()._input_names()

    def _can_continue(self) -> bool:
        return bool(self.warm_start) and getattr(self, "_resume", None) is not None

    def _train(self, problem: Problem, **fit_params: Any) -> None:
        functions = self._read_function_set(problem.warm)
        self._given_names = self._read_feature_names()
        names = [*GPLEARN_OPERATORS, *self._custom]
        objective = make_objective(problem.train, problem.k_neighbors, self.loss, self.max_ratio)
        with self._engine(self._breeding(functions, names), problem, objective, names) as engine:
            best, last = self._search(engine, problem, objective, names)
        self.__dict__.update(self._describe_standardized(best))
        self._resume: dict[str, Any] | None = None
        if self.warm_start:
            self._resume = {
                "population": last.population._asdict(),
                "fitness": last.fitness,
                "best": best,
                "functions": functions,
            }

    def _search(
        self, engine: Engine, problem: Problem, objective: Objective, names: list[str]
    ) -> tuple[Program, Generation]:
        """Run the generations, and return the best program seen and the last generation."""
        operators, val = self._operators, problem.val

        def rank(program: Program, loss: float | None = None) -> tuple[float, int]:
            if loss is None:
                with np.errstate(all="ignore"):
                    loss = objective.mean_loss(evaluate(program, problem.train.X, operators))
            return (loss if loss == loss else np.inf), len(program)

        @lru_cache(maxsize=1, typed=True)  # the leader often stays; column 1 is not constant 1.0
        def val_scores(*program: Any) -> dict[str, float]:
            if val is None:
                return {}
            return {"val_mae": np.mean(abs(evaluate(list(program), val.X, operators) - val.y))}

        parents, fitness, done = Population.of([], names), np.empty(0), 0
        best: Program = [0.0]
        best_rank = np.inf, 0
        if problem.warm and self._resume:
            parents, fitness = Population(**self._resume["population"]), self._resume["fitness"]
            best, done = self._resume["best"], len(self.history_["loss"])
            best_rank = rank(best)
        n_more = self.generations - done if self.generations > done else self.generations
        seeds = islice(_seed_stream(problem.seed, self.population_size), done, done + n_more)
        good_enough = self.stopping_criteria / self._loss_unit
        problem.progress.start(n_more, "generation")
        for generation in evolve(engine, parents, fitness, seeds, self.parsimony_coefficient):
            index = int(generation.loss.argmin())
            leader, loss = generation.population.program(index, names), generation.loss[index]
            # A loss on a sample of the rows may be lucky, so it does not choose the result.
            leader_rank = rank(leader, loss if self.max_samples == 1 else None)
            if leader_rank < best_rank:
                best, best_rank = leader, leader_rank
            stop = problem.progress.record(
                partial(self._describe_standardized, best),
                loss=loss,
                length=len(leader),
                mean_length=len(generation.population.codes) / self.population_size,
                **val_scores(*leader),
            )
            if stop or loss <= good_enough:
                break
        return best, generation

    def _describe_standardized(self, program: Program) -> dict[str, Any]:
        x_mean, x_scale, y_mean, y_scale = self._scaling
        program = on_standardized_columns(program, x_mean, x_scale)
        restore: Program = [] if (y_mean, y_scale) == (0, 1) else ["add", y_mean, "mul", y_scale]
        return self._describe(restore + program)

    @contextmanager
    def _engine(
        self, breeding: Breeding, problem: Problem, objective: Objective, names: list[str]
    ) -> Iterator[Engine]:
        X = problem.train.X
        if self.engine == "gplearn" or self._custom:
            from ._gplearn_engine import GplearnEngine

            yield GplearnEngine(breeding, X, objective, names, self._custom, self.n_jobs)
        else:
            from ._compiled_engine import CompiledEngine

            with thread_map(self.n_jobs) as threads:
                yield CompiledEngine(breeding, X, objective, *threads)

    def _read_function_set(self, warm: bool) -> list[str]:
        """Store the user's own operators, and return the names of all."""
        from ._gplearn_engine import is_operator

        functions, custom = [], dict[str, Any]()
        for function in self.function_set:
            if is_operator(function):
                functions.append(CUSTOM + function.name)
                if custom.setdefault(functions[-1], function) is not function:
                    raise ValueError(f"function_set has two operators named {function.name!r}.")
            elif isinstance(function, str) and function in GPLEARN_OPERATORS:
                functions.append(str(function))
            else:
                raise ValueError(
                    f"function_set has {function!r}, which is neither one of {GPLEARN_OPERATORS} "
                    "nor an operator from gplearn.functions.make_function."
                )
        if not functions:
            raise ValueError("function_set is empty.")
        if custom and self.engine == "compiled":
            raise ValueError("engine='compiled' cannot run Python operators; use engine='auto'.")
        if warm and self._resume and functions != self._resume["functions"]:
            raise ValueError("function_set cannot change between fits with warm_start=True.")
        self._custom = custom
        return functions

    def _read_feature_names(self) -> list[str] | None:
        if self.feature_names is None:
            return None
        names = list(map(str, self.feature_names))
        if not len(names) == len(set(names)) == self.n_features_in_:
            raise ValueError(f"feature_names needs {self.n_features_in_} different names.")
        return names

    def _breeding(self, functions: list[str], names: list[str]) -> Breeding:
        shallowest, deepest = _ordered_pair("init_depth", self.init_depth, Integral)
        if shallowest < 0 or deepest > MAX_INIT_DEPTH:
            raise ValueError(f"init_depth must be within 0 and {MAX_INIT_DEPTH}.")
        has_constants = self.const_range is not None
        low, high = (
            _ordered_pair("const_range", self.const_range, Real) if has_constants else (0, 0)
        )
        chances = self.p_crossover, self.p_subtree_mutation, self.p_hoist_mutation
        cumulative = np.cumsum([*chances, self.p_point_mutation], dtype=np.float64)
        if cumulative[-1] > 1 + 1e-12:
            raise ValueError("p_crossover and the three mutations' chances add up to more than 1.")
        operators = self._operators
        codes = np.array([names.index(name) for name in functions], dtype=np.int32)
        arity = np.array([operators[name].arity for name in names], dtype=np.int32)
        return Breeding(
            functions=codes,
            unary=codes[arity[codes] == 1],
            binary=codes[arity[codes] == 2],
            arity=arity,
            n_features=self._encoder.width,
            has_constants=has_constants,
            const_range=(float(low), float(high)),
            init_depth=(int(shallowest), int(deepest)),
            init_method=INIT_METHODS.index(self.init_method),
            tournament_size=int(self.tournament_size),
            method_probs=tuple(cumulative.tolist()),
            p_point_replace=float(self.p_point_replace),
            max_samples=float(self.max_samples),
        )


def _ordered_pair(name: str, pair: Any, kind: type) -> Any:
    numbers = len(pair) == 2 and all(isinstance(v, kind) for v in pair) and np.isfinite(pair).all()
    if not numbers or pair[0] > pair[1]:
        raise ValueError(f"{name} must be two {kind.__name__.lower()} numbers in order: {pair!r}.")
    return pair


def _seed_stream(seed: int, population_size: int) -> Iterator[np.ndarray]:
    """Yield each generation's seeds, as gplearn draws them."""
    generator = np.random.RandomState(seed)
    while True:
        yield generator.randint(np.iinfo(np.int32).max, size=population_size).astype(np.int64)
