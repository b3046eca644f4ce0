"""The formula regressor."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..._core.validation import MAX_RATIO, N_JOBS, Interval, integer
from ..._estimator import Problem
from ..._tables.numeric import View
from .._base import ProgramRegressor
from .._program import Program, evaluate
from ..law._errors import Gaps, prediction_interval
from ..law._finding import Request, find_laws
from ..law._front import as_form
from ..law._summary import as_latex, as_plain_text
from ..law._template import complete_rows, listing, parse_template
from ..law._units import read_units, units_by_name

MAX_SIZE = 500


class CorrectedFormulaRegressor(ProgramRegressor):
    """Search for a short formula with fitted constants, under the neighbourhood-corrected loss.

    The formula is built on the caller's uncentred columns, also in the standardized pipeline.
    It has no pole inside the range of the training rows. From 60 rows on, the search sees four
    fifths of them, 4,000 at most; others help to pick a size. The constants are then fitted on all.

    Parameters
    ----------
    k_neighbors : int, default=20
        Neighbours of each row; 0 turns the correction off.
    loss : {"absolute_error", "squared_error", "huber"}, default="absolute_error"
        The base loss.
    max_ratio : float, default=4.0
        Cap on the correction; ``inf`` gives the thesis' formula.
    generations : int, default=100
        The most rounds of the search, each of about 150 fitted formulas. It ends early after 30
        rounds without progress (or 30% of them, if that is more), and soon after an exact fit.
    max_size : int, default=80
        The most columns, constants and operators in a formula; up to 500.
    max_time : float, default=None
        Seconds after which no generation starts. Compilation, the neighbour search and the last
        fit of the constants come on top. A fit that this cuts short is not reproducible.
    function_set : sequence of str, default=None
        Which of ``"div"``, ``"pow"``, ``"sqrt"``, ``"exp"``, ``"log"``, ``"sin"``, ``"cos"``,
        ``"tanh"``, ``"asin"`` and ``"atan"`` may be used; None allows all. ``"add"``, ``"sub"`` and
        ``"mul"`` always are.
    template : str, default=None
        The known form of the law, such as ``"a*exp(-b*t) + f(x, z)"``. A column's name is that
        column (in backticks if need be), ``pi`` is 3.14..., another name is a constant to fit,
        and a call of an unknown name is a part to search for. It needs no starting values, and is
        parsed, never evaluated. `max_size` and `function_set` then bound each part.
    X_units : list or dict of str, default=None
        The columns' units as pint reads them, such as ``"m/s**2"``: one for each column, or by
        name. ``""``, None and a missing name mean a pure number. It needs `y_units`.
    y_units : str, default=None
        The target's unit. With units, every formula is dimensionally consistent.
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
    constants_ : list of dict
        Its fitted constants, each with its ``"name"``, ``"value"``, ``"standard_error"``, the ends
        ``"low"`` and ``"high"`` of its 95% interval, and its ``"unit"`` (None without units). The
        errors assume the formula's form; one that the rows do not determine is infinite.
    front_ : list of dict
        The best formula of each size that improves on the smaller ones, with its ``"size"``,
        ``"formula"``, ``"program"``, ``"loss"`` (:func:`corrected_loss` on the training rows) and
        ``"val_mae"`` (on the held-out rows, before the last fit; NaN below 60 rows, with a
        template, and for a formula of dimensionless groups).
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
        "template": [str, None],
        "X_units": ["array-like", Mapping, None],
        "y_units": [str, None],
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
        template: str | None = None,
        X_units: Sequence[str | None] | Mapping[str, str | None] | None = None,
        y_units: str | None = None,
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
        self.template = template
        self.X_units = X_units
        self.y_units = y_units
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
            smallest = self.front_[0]["size"]
            raise ValueError(f"size={size} is below the smallest in front_, which is {smallest}.")
        self.front_index_ = index = fitting[-1]
        self.__dict__.update(self._describe(self.front_[index]["program"]))
        self.constants_ = [dict(constant) for constant in self._laws[index]["constants"]]
        return self

    def predict_interval(self, X: ArrayLike, coverage: float = 0.9) -> np.ndarray:
        """Predict a range that holds a new row's label with a probability of about `coverage`.

        It allows for the labels' noise, the constants' errors and gaps in `X`, and assumes that the
        formula has the right form. It is infinite if there were no more rows than constants.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The new rows.
        coverage : float, default=0.9
            The share of labels that should fall inside.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper end, in the target's units.
        """
        cells, law = self._read(X), self._laws[self.front_index_]
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, but is {coverage!r}.")
        if law["errors"] is None:
            raise ValueError("This model was saved by skgen 0.1.0, without errors. Fit it again.")
        columns, predicted = self._encode(cells), self._predict(cells)
        filled = columns[:, : cells.numbers.shape[1]] != cells.numbers
        gaps = Gaps(filled, self._scaling.x_scale)
        return prediction_interval(as_form(law), law["errors"], columns, gaps, predicted, coverage)

    def summary(self, format: str = "text") -> str:
        """Write the formula, its constants, and the rivals in `front_` that the rows leave open.

        Parameters
        ----------
        format : {"text", "latex"}, default="text"
            LaTeX needs the package amsmath.

        Returns
        -------
        str
            Lines to print. Each constant has the digits that its standard error supports.
        """
        check_is_fitted(self)
        writers = {"text": as_plain_text, "latex": as_latex}
        if format not in writers:
            raise ValueError(f"format must be 'text' or 'latex', but is {format!r}.")
        return writers[format](self._laws, self.front_index_, self._column_names())

    def _train(self, problem: Problem, **fit_params: Any) -> None:
        request = self._request(problem)
        problem.progress.start(*request.steps)
        results, pick = find_laws(request, partial(self._record, problem))
        self._laws = [result.law for result in results]
        self.front_: list[dict[str, Any]] = [
            {
                "size": len(result.program),
                "formula": self._describe(result.program)["formula_"],
                "loss": result.loss,
                "val_mae": result.val_mae,
                "program": result.program,
            }
            for result in results
        ]
        self.select(self.front_[pick]["size"])
        if request.template:
            self._warn_of_open_constants(request.template.names, request.columns)

    @property
    def _view(self) -> View:  # type: ignore[override]
        # A stated law holds for far cells too, such as the top dose of a series of tenfold ones.
        return ProgramRegressor._view._replace(fences=self.template is None)

    def _request(self, problem: Problem) -> Request:
        rows, columns, template, units = problem.given, self._column_names(), None, None
        if self.template is not None:
            template = parse_template(self.template, columns, self._input_names())
            rows = complete_rows(rows, problem.cells.numbers, template, columns)
        if (self.X_units is None) != (self.y_units is None):
            raise ValueError("X_units and y_units must be given together; '' is a pure number.")
        if self.y_units is not None:
            given = units_by_name(self.X_units, self._input_names(), self.kinds_)
            n_effects = len(self._encoder.effects)
            units = read_units({name: given.get(name) for name in columns}, self.y_units)
            units.columns[len(columns) - n_effects :] = units.target
        rows = rows.weighted()
        k = min(problem.k_neighbors, len(rows.y) - 1)
        params = self.get_params() | {"k_neighbors": k, "seed": problem.seed}
        return Request(rows, columns, template, units, params)

    def _record(self, problem: Problem, program: Program, loss: float, size: int) -> bool:
        """Report a step's leading formula, and return whether a callback asks to stop."""
        scores = {}
        if (val := problem.given_val) is not None:
            error = abs(evaluate(program, val.X) - val.y)
            scores["val_mae"] = error.mean() / problem.scaling.y_scale
        return problem.progress.record(
            lambda: self._describe(program), loss=loss / self._loss_unit, size=size, **scores
        )

    def _warn_of_open_constants(self, names: list[str], columns: list[str]) -> None:
        errors = {constant["name"]: constant["standard_error"] for constant in self.constants_}
        if unknown := [name for name in names if errors.get(name) == np.inf]:
            warnings.warn(
                f"The rows do not determine the template's constants {unknown}, so other values "
                f"fit as well. Is one of them spare, or a misspelled column? {listing(columns)}",
                stacklevel=2,
            )
