"""Ctrl-C, as real signals from another process."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skgen._core.interrupts import interruptible, raise_pending

from .estimators import NAMES, make_table, quick

N_COLD, N_WARM = 2, 36  # signals before and after the engine has been loaded and compiled
SLOW = {"CorrectedSymbolicRegressor": (200, 5), "CorrectedFormulaRegressor": (2000, 3)}


def fit_until_interrupted(model, X, y):
    try:
        print("fitting", flush=True)
        for _ in range(100):
            model.fit(X, y)
    except KeyboardInterrupt:
        print("interrupted", flush=True)


def be_interrupted(name):
    """Run in the child process."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    model, (X, y) = quick(name), make_table(*SLOW.get(name, (120, 3)))
    for _ in range(N_COLD):
        fit_until_interrupted(model, X, y)
    expected = model.fit(X, y).predict(X)
    for _ in range(N_WARM):
        fit_until_interrupted(model, X, y)
        assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.fit(X, y).predict(X), expected)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process.")
@pytest.mark.parametrize("name", NAMES)
def test_every_signal_is_a_keyboard_interrupt(name):
    command = [sys.executable, "-c", f"from {__name__} import *; be_interrupted({name!r})"]
    root = Path(__file__).parents[1]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as child:
        try:
            for delay in np.random.default_rng(0).uniform(0, 0.08, N_COLD + N_WARM):
                assert child.stdout.readline() == "fitting\n"
                time.sleep(delay)
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "interrupted\n"
            assert child.wait() == 0
        finally:
            child.kill()


@pytest.fixture
def handled():
    """Set a handler of the user's own, and list its calls."""

    def handler(number, frame):
        calls.append(number)
        raise SystemExit

    calls, before = [], signal.signal(signal.SIGINT, handler)
    yield calls
    assert signal.signal(signal.SIGINT, before) is handler


@pytest.mark.parametrize(
    ("module", "expected"),
    [("numba.core.serialize", ["returned"]), ("contextlib", ["returned"]), ("numbers", [])],
)
def test_interrupt_waits_only_in_fragile_code(handled, module, expected):
    @interruptible
    def work():
        exec("send(number)", {"__name__": module, "send": send, "number": signal.SIGINT})
        reached.append("returned")
        raise_pending()
        reached.append("went on")

    reached, send = [], signal.raise_signal
    with pytest.raises(SystemExit):
        work()
    assert (reached, handled) == (expected, [signal.SIGINT])
    raise_pending()  # nothing is left for later work


@pytest.mark.parametrize("replaced", [False, True])
def test_swallowed_or_replaced_interrupt_is_raised_again(handled, replaced):
    @interruptible
    def work():
        try:
            signal.raise_signal(signal.SIGINT)
        except SystemExit:
            if replaced:
                raise SystemError from None

    with pytest.raises(SystemExit):
        work()
