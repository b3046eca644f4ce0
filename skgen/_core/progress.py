"""The record of a fit's steps: its history, its printed lines and scikit-learn's callbacks."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import get_routing_for_object

from .interrupts import raise_pending

SECONDS_BETWEEN_LINES = 1.0
Snapshot = Callable[[], dict[str, Any]] | None


class Progress:
    """Receives each step of any trainer, in standardized units.

    A trainer calls `start` once and `record` after its steps; the shared ``fit`` calls `finish`.
    `data` holds ``X``, ``y`` and the other arguments of ``fit``, as the caller gave them.
    """

    def __init__(
        self,
        estimator: Any,
        data: dict[str, Any],
        y_scale: float,
        loss_unit: float,
        earlier: dict[str, np.ndarray],
    ) -> None:
        self._name, self._verbose = type(estimator).__name__, estimator.verbose
        self._callbacks = _Callbacks(estimator, **data)
        self._y_scale, self._loss_scale = y_scale, loss_unit
        self._earlier = earlier
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)
        self._done = self._printed = 0

    @property
    def watched(self) -> bool:
        """Whether callbacks are set; they may stop the fit, so record one step at a time."""
        return bool(self._callbacks.given)

    def start(self, n_steps: int, step_name: str) -> None:
        """Announce at most `n_steps` steps."""
        raise_pending()
        self._n_steps, self._step_name = int(n_steps), step_name
        self._started = self._last_line = time.perf_counter()
        self._callbacks.begin_fit(self._n_steps)

    def record(self, snapshot: Snapshot = None, **values: ArrayLike) -> bool:
        """Add one or more steps, and return whether a callback asks to stop.

        Each value is a number, or an array with one number a step. ``loss`` and names that end in
        ``mae`` go to the target's units. `snapshot` gives the fitted attributes that make the
        estimator predict as it would now; it is called only if a callback needs them.
        """
        raise_pending()
        for name, value in values.items():
            unit = self._y_scale if name.endswith("mae") else 1.0
            steps = np.array(value, dtype=np.float64, ndmin=1)
            self._parts[name].append(steps * (self._loss_scale if name == "loss" else unit))
        self._done += len(steps)
        due = time.perf_counter() - self._last_line >= SECONDS_BETWEEN_LINES
        if self._verbose > 1 or (self._verbose and (due or not self._printed)):
            self._print()
        stop = False
        for _ in range(len(steps) if self.watched else 0):
            stop |= self._callbacks.step(self._step_name, snapshot)
        return stop

    def finish(self) -> dict[str, np.ndarray]:
        """End the fit, and return its history, after that of the fits which it continued."""
        if self._verbose and self._printed < self._done:
            self._print()
        self._callbacks.end_fit()
        n_earlier = len(self._earlier.get("loss", ()))
        history = {}
        for name in self._earlier | self._parts:
            # A warm start may gain or lose its validation rows; NaN keeps the steps aligned.
            before = self._earlier.get(name, np.full(n_earlier, np.nan))
            now = self._parts.get(name, [np.full(self._done, np.nan)])
            history[name] = np.concatenate([before, *now])
        return history

    def _print(self) -> None:
        self._printed, self._last_line = self._done, time.perf_counter()
        latest = "  ".join(f"{name} {parts[-1][-1]:.5g}" for name, parts in self._parts.items())
        print(
            f"[{self._name}] {self._step_name} {self._done}/{self._n_steps}"
            f"  {latest}  ({self._last_line - self._started:.1f} s)",
            flush=True,
        )


class _Callbacks:
    """Calls the hooks of the scikit-learn callbacks that are set on an estimator."""

    def __init__(self, estimator: Any, X: Any, y: Any, **metadata: Any) -> None:
        self.given = getattr(estimator, "_skl_callbacks", [])
        self._estimator = estimator
        offered = {name: value for name, value in metadata.items() if value is not None}
        self._begin, self._end = (
            {"estimator": estimator, "X": X, "y": y, "metadata": self._wanted(hook, offered)}
            for hook in ("on_fit_task_begin", "on_fit_task_end")
        )

    def begin_fit(self, n_steps: int) -> None:
        self._context = self._estimator._init_callback_context(max_subtasks=n_steps)
        self._context.call_on_fit_task_begin(**self._begin)

    def step(self, name: str, snapshot: Snapshot) -> bool:
        context = self._context.subcontext(task_name=name)
        context.call_on_fit_task_begin(**self._begin)
        return context.call_on_fit_task_end(**self._end, reconstruction_attributes=snapshot)

    def end_fit(self) -> None:
        self._context.call_on_fit_task_end(**self._end, reconstruction_attributes={})

    def _wanted(self, hook: str, offered: dict[str, Any]) -> dict[str, Any]:
        """Choose a hook's metadata; with routing on, scikit-learn refuses what none asked for."""
        names = {"sample_weight"}
        if get_config()["enable_metadata_routing"]:
            names = {
                name
                for callback in self.given
                if hasattr(callback, "get_metadata_routing")  # from scikit-learn 1.10 on
                for name in get_routing_for_object(callback).consumes(hook, set(offered))
            }
        return {name: value for name, value in offered.items() if name in names}
