"""The formula regressor."""

from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._core.validation import MAX_RATIO, N_JOBS, Interval, Rows, integer
from ..._estimator import Problem
from .._base import ProgramRegressor
from .._program import evaluate

if TYPE_CHECKING:
    from ._driver import Leader

MAX_SIZE = 500


class CorrectedFormulaRegressor(ProgramRegressor):
    """Search for a short formula with fitted constants, under the neighbourhood-corrected loss.

    The formula is built on the caller's uncentred columns, also in the standardized pipeline.
    It has no pole inside the range of the training rows. The search sees four fifths of the rows,
    4,000 at most; others help to pick a size, and the constants are then fitted on all.

    Parameters
    ----------
    k_neighbors : int, default=20
        Neighbours of each row; 0 turns the correction off.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss.
    max_ratio : float, default=4.0
        Cap on the correction; ``inf`` gives the thesis' formula.
    generations : int, default=100
        Rounds of the search, each of about 150 fitted formulas. An exact fit ends it early.
    max_size : int, default=80
        The most columns, constants and operators in a formula; up to 500.
    max_time : float, default=None
        Seconds after which no generation starts. Compilation, the neighbour search and the last
        fit of the constants come on top. A fit that this cuts short is not reproducible.
    function_set : sequence of str, default=None
        Which of ``"div"``, ``"pow"``, ``"sqrt"``, ``"exp"``, ``"log"``, ``"sin"``, ``"cos"`` and
        ``"tanh"`` may be used; None allows all. ``"add"``, ``"sub"`` and ``"mul"`` always are.
    n_jobs : int, default=1
        Threads, which help from a few thousand rows on. The result does not depend on it.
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
        The picked formula in the caller's names and units; see also :func:`export_sympy`.
    size_ : int
        Its columns, constants and operators.
    program_ : list
        The same in prefix order: operator names, column positions and float constants.
    front_ : list of dict
        The best formula of each size that improves on the smaller ones, with its ``"size"``,
        ``"formula"``, ``"program"``, ``"loss"`` (:func:`corrected_loss` on the training rows) and
        ``"val_mae"`` (on the held-out rows, before the last fit; NaN below 25 rows).
    front_index_ : int
        The position of the picked formula; :meth:`select` picks another.
    history_ : dict of ndarray
        For each generation, the leading formula's ``"loss"`` on the search's rows, its ``"size"``
        and, with ``X_val``, its ``"val_mae"``.
    k_neighbors_ : int
        The neighbours used, which are fewer than the training rows.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(1, 5, size=(200, 2))
    >>> CorrectedFormulaRegressor(random_state=0).fit(X, 9.81 * X[:, 0] / X[:, 1] ** 2).formula_
    '9.81*x0/x1**2'
    """

    _parameter_constraints = {
        **ProgramRegressor._parameter_constraints,
        "max_ratio": MAX_RATIO,
        "generations": [integer(1)],
        "max_size": [Interval(Integral, 1, MAX_SIZE, closed="both")],
        "max_time": [Interval(Real, 0, None, closed="neither"), None],
        "function_set": ["array-like", None],
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        *,
        k_neighbors: int = 20,
        loss: str = "absolute_error",
        max_ratio: float = 4.0,
        generations: int = 100,
        max_size: int = 80,
        max_time: float | None = None,
        function_set: Sequence[str] | None = None,
        n_jobs: int | None = 1,
        reference_size: int = 10_000,
        save_reference: bool = False,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.k_neighbors = k_neighbors
        self.loss = loss
        self.max_ratio = max_ratio
        self.generations = generations
        self.max_size = max_size
        self.max_time = max_time
        self.function_set = function_set
        self.n_jobs = n_jobs
        self.reference_size = reference_size
        self.save_reference = save_reference
        self.verbose = verbose
        self.random_state = random_state

    def select(self, size: int) -> Self:
        """Make the largest formula of `front_` that has at most `size` nodes the model."""
        check_is_fitted(self)
        fitting = [i for i, entry in enumerate(self.front_) if entry["size"] <= size]
        if not fitting:
            raise ValueError(f"size={size} is below the smallest in front_, which is 1.")
        self.front_index_ = fitting[-1]
        self.__dict__.update(self._describe(self.front_[self.front_index_]["program"]))
        return self

    def _train(self, problem: Problem, **fit_params: Any) -> None:
        from ._driver import Settings, find_formulas

        given, val = problem.given, problem.given_val
        params = self.get_params() | {"k_neighbors": problem.k_neighbors, "seed": problem.seed}
        settings = Settings(*(params[name] for name in Settings._fields))
        problem.progress.start(self.generations, "generation")
        front = find_formulas(given, settings, partial(self._record, problem, val))
        self.front_: list[dict[str, Any]] = [
            {
                "size": len(entry.program),
                "formula": self._describe(entry.program)["formula_"],
                "loss": entry.loss,
                "val_mae": entry.val_mae,
                "program": entry.program,
            }
            for entry in front.entries
        ]
        self.select(self.front_[front.pick]["size"])

    def _record(self, problem: Problem, val: Rows | None, leader: "Leader") -> bool:
        """Report a generation, and return whether a callback asks to stop."""
        scores = {}
        if val is not None:
            error = abs(evaluate(leader.program, val.X) - val.y)
            scores["val_mae"] = error.mean() / problem.scaling.y_scale
        return problem.progress.record(
            lambda: self._describe(leader.program),
            loss=leader.loss / self._loss_unit,
            size=leader.size,
            **scores,
        )
