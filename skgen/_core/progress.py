"""The record of a fit's steps: its history, its printed lines and scikit-learn's callbacks."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

SECONDS_BETWEEN_LINES = 1.0


class Progress:
    """Receives each step of a trainer, in standardized units.

    A trainer calls `start` once and `record` after its steps; the shared ``fit`` calls `finish`.
    """

    def __init__(
        self,
        estimator: Any,
        data: dict[str, Any],
        y_scale: float,
        loss_unit: float,
        earlier: dict[str, np.ndarray],
    ) -> None:
        self._estimator = estimator
        self._hook_arguments = {"estimator": estimator, **data}
        self._y_scale, self._loss_scale = y_scale, loss_unit
        self._earlier = earlier
        self._parts: dict[str, list[np.ndarray]] = defaultdict(list)
        self._done = self._printed = 0

    @property
    def watched(self) -> bool:
        """Whether callbacks are set; they may stop the fit, so record one step at a time."""
        return bool(getattr(self._estimator, "_skl_callbacks", None))

    def start(self, n_steps: int, step_name: str) -> None:
        """Announce at most `n_steps` steps."""
        self._n_steps, self._step_name = int(n_steps), step_name
        self._started = self._last_line = time.perf_counter()
        self._context = self._estimator._init_callback_context(max_subtasks=self._n_steps)
        self._context.call_on_fit_task_begin(**self._hook_arguments)

    def record(
        self, snapshot: Callable[[], dict[str, Any]] | None = None, **values: ArrayLike
    ) -> bool:
        """Add one or more steps, and return whether a callback asks to stop.

        Each value is a number, or an array with one number a step. ``loss`` and names that end in
        ``mae`` go to the target's units. `snapshot` gives the fitted attributes that make the
        estimator predict as it would now; it is called only if a callback needs them.
        """
        for name, value in values.items():
            unit = self._y_scale if name.endswith("mae") else 1.0
            steps = np.array(value, dtype=np.float64, ndmin=1)
            self._parts[name].append(steps * (self._loss_scale if name == "loss" else unit))
        self._done += len(steps)
        verbose = self._estimator.verbose
        due = time.perf_counter() - self._last_line >= SECONDS_BETWEEN_LINES
        if verbose > 1 or (verbose and (due or not self._printed)):
            self._print()
        stop = False
        for _ in range(len(steps) if self.watched else 0):
            step = self._context.subcontext(task_name=self._step_name)
            step.call_on_fit_task_begin(**self._hook_arguments)
            stop |= step.call_on_fit_task_end(
                **self._hook_arguments, reconstruction_attributes=snapshot
            )
        return stop

    def finish(self) -> dict[str, np.ndarray]:
        """End the fit, and return its history, after that of the fits which it continued."""
        if self._estimator.verbose and self._printed < self._done:
            self._print()
        self._context.call_on_fit_task_end(**self._hook_arguments, reconstruction_attributes={})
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
            f"[{type(self._estimator).__name__}] {self._step_name} {self._done}/{self._n_steps}"
            f"  {latest}  ({self._last_line - self._started:.1f} s)",
            flush=True,
        )
