"""Quick stand-in models and tables, importable by worker processes."""

import multiprocessing
import os
import signal
import time
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge

ARMS = {"light": {"alpha": 1.0}, "heavy": {"alpha": 1000.0}}


def make_table(seed=0, n_rows=60):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, 10 * (X @ [1, 2, 3] + rng.normal(size=n_rows))


class Probe(RegressorMixin, BaseEstimator):
    """Ridge, which logs each fit to a folder and misbehaves on one seed if asked to.

    "raise" fails; "wait" waits for a file named "go"; "die" kills its process, and "die once" does
    so only the first time.
    """

    def __init__(self, folder, alpha=1.0, fault=None, faulty_seed=2, random_state=None):
        self.folder = folder
        self.alpha = alpha
        self.fault = fault
        self.faulty_seed = faulty_seed
        self.random_state = random_state

    def fit(self, X, y):
        folder = Path(self.folder)
        with (folder / "fits.log").open("a") as log:
            print(self.random_state, os.getpid(), os.getenv("TF_NUM_INTRAOP_THREADS"), file=log)
        fault = self.fault if self.random_state == self.faulty_seed else None
        if fault == "raise":
            raise RuntimeError("no <b>luck</b>")
        if fault == "wait":
            (folder / "waiting").touch()
            wait_for(folder / "go")
        if fault == "die" or (fault == "die once" and not (folder / "died").exists()):
            assert multiprocessing.parent_process(), "this run is not on a worker"
            (folder / "died").touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        self.model_ = Ridge(self.alpha).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def fits(folder):
    """Return the seed, process and TensorFlow's thread count of each fit so far."""
    return [line.split() for line in (Path(folder) / "fits.log").read_text().splitlines()]


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline, f"{path} never appeared"
        time.sleep(0.05)
