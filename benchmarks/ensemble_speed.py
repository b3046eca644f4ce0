"""The ensemble's time beside CatBoost's, on one split of the mixed tables.

``python -m benchmarks.ensemble_speed [PART ...]``, where a part is ``warm``, ``cold``, ``whole`` or
``threads``. Times include encoding and prediction, and all but the last part use one thread.
"""

import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import root_mean_squared_error

from skgen import CorrectedEnsembleRegressor

from .ensemble import with_means
from .mixed_tables import MIXED, MIXED_HALVES, MixedSplit, load_mixed
from .network import Table, run_parts
from .peer_runs import PEERS
from .peers import catboost
from .timing import seconds

SCRIPT = """
import warnings; warnings.simplefilter("ignore")
from benchmarks.mixed_tables import load_mixed
split = load_mixed({table!r}, 0)
{make}
model.fit(*split[:2]).predict(split.X_test)
"""
MAKE = (
    "import skgen; model = skgen.CorrectedEnsembleRegressor(random_state=0)",
    "from benchmarks.peers import catboost; split = split.for_peers()\n"
    "model = catboost(0, split[0])",
)


def _timed(model: Any, split: MixedSplit) -> tuple[float, float]:
    """Return the seconds to fit and predict, and the RMSE."""
    predictions = []
    spent = seconds(lambda: predictions.append(model.fit(*split[:2]).predict(split.X_test)))
    return spent, root_mean_squared_error(split.y_test, predictions[0])


def _both(split: MixedSplit) -> np.ndarray:
    theirs = split.for_peers()
    ensemble = CorrectedEnsembleRegressor(random_state=0)
    return np.array([_timed(ensemble, split), _timed(catboost(0, theirs.X_train), theirs)])


def _load_code() -> None:
    _both(load_mixed("computers", 0, 200))


def warm() -> Iterator[Table]:
    """Time each table once the libraries are loaded."""
    _load_code()
    rows = {}
    for table in MIXED:
        split = load_mixed(table, 0)
        model = CorrectedEnsembleRegressor(random_state=0)
        mine, peers = _timed(model, split)[0], split.for_peers()
        theirs, light = (
            seconds(partial(PEERS[p], peers, 0, True)) for p in ("CatBoost", "LightGBM")
        )
        predict, interval = (
            seconds(partial(method, split.X_test))
            for method in (model.predict, model.predict_interval)
        )
        rows[table] = [mine, theirs, mine / theirs, light, interval / predict]
    header = ["Table", "Ours, s", "CatBoost, s", "Ratio", "LightGBM, s", "Interval over predict"]
    yield "Fit and predict", header, with_means(rows, MIXED_HALVES)


def cold() -> Iterator[Table]:
    """Time new processes, with their imports, once numba's disk cache is filled."""
    _load_code()
    rows = {}
    for table in MIXED:
        commands = ([sys.executable, "-c", SCRIPT.format(table=table, make=make)] for make in MAKE)
        mine, theirs = (
            seconds(partial(subprocess.run, command, check=True)) for command in commands
        )
        rows[table] = [mine, theirs, mine / theirs]
    yield (
        "A new process",
        ["Table", "Ours, s", "CatBoost, s", "Ratio"],
        with_means(rows, MIXED_HALVES),
    )


def whole() -> Iterator[Table]:
    """Train on 70% of the four largest tables."""
    _load_code()
    rows = []
    for table in "diamonds", "hotel", "lecturers", "protein":
        split = load_mixed(table, 0, None)
        mine, theirs = _both(split)
        rows.append([table, len(split.y_train), mine[1] / theirs[1], mine[0], theirs[0]])
    yield "Whole tables", ["Table", "Rows", "RMSE over CatBoost's", "Ours, s", "CatBoost, s"], rows


def threads() -> Iterator[Table]:
    """Time two threads beside one."""
    _load_code()
    rows = []
    for table, n_rows in ("wage", 3_000), ("hotel", 3_000), ("hotel", None):
        split = load_mixed(table, 0, n_rows)
        one, two = (
            _timed(CorrectedEnsembleRegressor(n_jobs=n, random_state=0), split)[0] for n in (1, 2)
        )
        rows.append([table, len(split.y_train), one, two, one / two])
    yield "Threads", ["Table", "Rows", "One, s", "Two, s", "Speed-up"], rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, [warm, cold, whole, threads], n_default=4)
