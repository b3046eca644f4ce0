"""Ctrl-C, raised only where Python code can take it.

Python raises KeyboardInterrupt in whichever code runs next. If that is a helper that numba calls
to hand back a kernel's result, the process crashes; in an import or in TensorFlow, the error is
replaced or lost, and the library is left broken. There it waits for the next `raise_pending`.
"""

import inspect
import re
import signal
import threading
from collections.abc import Callable
from functools import wraps
from types import FrameType
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# In contextlib, the error would leave a block's clean-up, locks included, to the garbage collector.
# numba builds a named tuple through its generated ``__new__``, whose module is "namedtuple_...".
FRAGILE_MODULES = re.compile(
    r"(numba|llvmlite|tensorflow|keras|importlib|threading|concurrent|signal|contextlib|weakref"
    r"|_weakrefset|skgen\._core\.threads)\b|namedtuple_"
)
_pending = threading.local()  # signal handlers run in the main thread alone


def interruptible(function: Callable[P, T]) -> Callable[P, T]:
    """Make Ctrl-C during `function` end in the error that the current signal handler raises."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        previous, top = signal.getsignal(signal.SIGINT), inspect.currentframe()
        if not callable(previous) or threading.current_thread() is not threading.main_thread():
            return function(*args, **kwargs)

        def handle(number: int, frame: FrameType | None) -> None:
            try:
                previous(number, frame)
            except BaseException as error:
                _pending.error = error  # also if it is raised now, as a finalizer may swallow it
                if frame is not top and not _is_fragile(frame, top):
                    raise

        try:
            signal.signal(signal.SIGINT, handle)
            return function(*args, **kwargs)
        finally:
            try:
                signal.signal(signal.SIGINT, previous)
                raise_pending()
            finally:
                _pending.error = top = None  # a frame that holds itself would keep the arguments

    return guarded


def raise_pending() -> None:
    """Raise an interrupt that had to wait; call it between the steps of long work."""
    if error := getattr(_pending, "error", None):
        raise error


def _is_fragile(frame: FrameType | None, top: FrameType | None) -> bool:
    while frame is not None and frame is not top:
        if FRAGILE_MODULES.match(frame.f_globals.get("__name__") or ""):
            return True
        frame = frame.f_back
    return False
