"""gplearn's own generation step; the only module that uses its private names."""

import threading
from typing import Any

import numpy as np
from gplearn._program import _Program
from gplearn.fitness import _Fitness
from gplearn.functions import _Function, _function_map
from gplearn.genetic import _parallel_evolve
from joblib import Parallel, delayed, effective_n_jobs

from ..._core.loss import Objective
from ._population import INIT_METHODS, MAX_NODES, TOO_MANY_NODES, Breeding, Population

# gplearn draws its row samples by overwriting NumPy's global generator.
_GLOBAL_GENERATOR = threading.Lock()


def is_operator(candidate: Any) -> bool:
    """Tell whether an object came from gplearn's ``make_function``."""
    return isinstance(candidate, _Function)


class GplearnEngine:
    """Hands each generation to gplearn, with the corrected loss as its fitness."""

    def __init__(
        self,
        breeding: Breeding,
        X: np.ndarray,
        objective: Objective,
        names: list[str],
        custom: dict[str, Any],
        n_jobs: int | None,
    ) -> None:
        self._X, self._objective, self._breeding = X, objective, breeding
        self._names, self._n_jobs = names, effective_n_jobs(n_jobs)
        self._functions = _function_map | custom

    def next_generation(
        self, parents: Population, fitness: np.ndarray, seeds: np.ndarray
    ) -> tuple[Population, np.ndarray]:
        """Return one program for each seed, and their losses."""
        results = Parallel(n_jobs=self._n_jobs)(
            delayed(self._evolve)(parents, fitness, part)
            for part in np.array_split(seeds, self._n_jobs)
        )
        programs, losses = zip(*(child for part in results for child in part), strict=True)
        if sum(map(len, programs)) > MAX_NODES:
            raise ValueError(TOO_MANY_NODES)
        return Population.of(programs, self._names), np.array(losses)

    def _metric(self, y_true: np.ndarray, y_pred: np.ndarray, weight: np.ndarray) -> float:
        return self._objective._replace(weight=weight / weight.mean()).mean_loss(y_pred)

    def _evolve(
        self, parents: Population, fitness: np.ndarray, seeds: np.ndarray
    ) -> list[tuple[list[Any], float]]:
        breeding, objective = self._breeding, self._objective
        functions = [self._functions[self._names[code]] for code in breeding.functions]
        shared = {
            "function_set": functions,
            "arities": {f.arity: [g for g in functions if g.arity == f.arity] for f in functions},
            "init_depth": breeding.init_depth,
            "init_method": INIT_METHODS[breeding.init_method],
            "const_range": breeding.const_range if breeding.has_constants else None,
            "p_point_replace": breeding.p_point_replace,
            "parsimony_coefficient": 0.0,  # `fitness` has the penalty already
            "feature_names": None,
        }
        metric = _Fitness(self._metric, greater_is_better=False)
        candidates = []
        for index, value in enumerate(fitness):
            tokens = parents.program(index, self._names)
            parent = _Program(
                program=[self._functions[t] if isinstance(t, str) else t for t in tokens],
                n_features=breeding.n_features,
                metric=metric,
                random_state=None,
                **shared,
            )
            parent.fitness_ = value
            candidates.append(parent)
        params = shared | {
            "tournament_size": breeding.tournament_size,
            "method_probs": breeding.method_probs,
            "max_samples": min(1.0, max(breeding.max_samples, 1.5 / len(self._X))),
            "_metric": metric,
            "_transformer": None,
        }
        data = self._X, objective.y_true, objective.weight
        with _GLOBAL_GENERATOR, np.errstate(all="ignore"):
            state = np.random.get_state()  # noqa: NPY002
            try:
                children = _parallel_evolve(len(seeds), candidates or None, *data, seeds, params)
            finally:
                np.random.set_state(state)  # noqa: NPY002
        token = {function: name for name, function in self._functions.items()}
        return [
            ([token[n] if is_operator(n) else n for n in child.program], child.raw_fitness_)
            for child in children
        ]
