"""The ensemble beside RealMLP, boosting and others, under four kinds of label noise.

``python -m benchmarks.ensemble [PART ...]``, where a part is ``accuracy``, ``labels``,
``intervals``, ``neighbors`` or ``thesis`` (all five by default), or ``timing``.
The peers' errors are deterministic and costly, so they are kept in ``.cache/``.
"""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.neural_network import MLPRegressor

from skgen import NOISE_KINDS, CorrectedEnsembleRegressor, CorrectedMLPRegressor, corrupt_labels
from skgen.ensemble import _residual_correction

from .network import Table, run_parts
from .peers import realmlp
from .tables import HELD_OUT, TABLES, TUNING, Split, load_split
from .timing import seconds

CACHE = Path(__file__).parents[1] / ".cache" / "ensemble_peers.jsonl"
MAX_ROWS, SEEDS, COVERAGE = 5_000, (0, 1), 0.9
HALVES = {"tuning": TUNING, "held out": HELD_OUT, "all": TABLES}
SQUARED = "squared"  # a fifth setting: clean labels, every model on squared error, scored by RMSE
WRONG = ("swap", "gross")

Result = dict[str, float]


def noisy_split(table: str, seed: int, setting: str) -> tuple[Split, np.ndarray]:
    """Return a split with noisy training labels, and which of them were changed."""
    split = _clean_split(table, seed)
    y = corrupt_labels(split.y_train, "clean" if setting == SQUARED else setting, seed)
    return split._replace(y_train=y), y != split.y_train


@cache
def _clean_split(table: str, seed: int) -> Split:
    return load_split(table, seed, MAX_ROWS)


def boosting(seed: int, *, squared: bool = False) -> Any:
    """Make 300 boosted trees on the error that is reported."""
    loss = "squared_error" if squared else "absolute_error"
    return HistGradientBoostingRegressor(loss, max_iter=300, random_state=seed)


PEERS: dict[str, Callable[..., Any]] = {
    "RealMLP": realmlp,
    "boosting": boosting,
    "ExtraTrees": lambda seed, squared: ExtraTreesRegressor(random_state=seed),
    "MLPRegressor": lambda seed, squared: MLPRegressor(random_state=seed),
}


def _test_error(model: Any, split: Split, setting: str) -> float:
    residual = np.ravel(model.predict(split.X_test)) - split.y_test
    return float(np.sqrt(np.mean(residual**2)) if setting == SQUARED else np.mean(abs(residual)))


def _interval_scores(low: np.ndarray, high: np.ndarray, y: np.ndarray) -> Result:
    return {"coverage": np.mean((low <= y) & (y <= high)), "width": np.mean(high - low)}


def _run_peer(name: str, table: str, seed: int, setting: str) -> Result:
    split, wrong = noisy_split(table, seed, setting)
    X, y, X_test, y_test = split
    if name == "cleanlab":
        from cleanlab.regression.rank import get_label_quality_scores

        folds = KFold(5, shuffle=True, random_state=seed)
        predicted = cross_val_predict(boosting(seed), X, y, cv=folds)
        return {
            method: average_precision_score(
                wrong, -get_label_quality_scores(y, predicted, method=method)
            )
            for method in ("outre", "residual")
        }
    if name == "split conformal":
        X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.25, random_state=seed)
        model = boosting(seed).fit(X_fit, y_fit)
        sizes = np.sort(abs(model.predict(X_held) - y_held))
        half, middle = sizes[int(np.ceil(COVERAGE * (len(sizes) + 1))) - 1], model.predict(X_test)
        return _interval_scores(middle - half, middle + half, y_test)
    model = PEERS[name](seed, squared=setting == SQUARED).fit(X, y)
    return {"error": _test_error(model, split, setting)}


@cache
def _saved_results() -> dict[tuple[Any, ...], Result]:
    lines = CACHE.read_text().splitlines() if CACHE.exists() else []
    return {tuple(key): result for key, result in map(json.loads, lines)}


def peer(*key: Any) -> Result:
    """Return a peer's result for (name, table, seed, setting), from the cache if it is there."""
    saved = _saved_results()
    if key not in saved:
        saved[key] = _run_peer(*key)
        CACHE.parent.mkdir(exist_ok=True)
        with CACHE.open("a") as file:
            print(json.dumps([key, saved[key]]), file=file)
    return saved[key]


@cache
def ours(variant: int | str, table: str, seed: int, setting: str) -> Result:
    """Fit the ensemble with `variant` neighbours, or with the correction but "no neighbours"."""
    split, wrong = noisy_split(table, seed, setting)
    loss = "squared_error" if setting == SQUARED else "absolute_error"
    model = CorrectedEnsembleRegressor(loss=loss, random_state=seed)
    if variant == "no neighbours":
        with mock.patch.object(_residual_correction, "_neighbor_sizes", return_value=[]):
            model.fit(split.X_train, split.y_train)
    else:
        model.set_params(k_neighbors=variant).fit(split.X_train, split.y_train)
    result = {"error": _test_error(model, split, setting)}
    if setting in WRONG:
        result["precision"] = average_precision_score(wrong, -model.label_quality_)
    if variant == 20 and setting != SQUARED:
        # An interval is for labels like the training ones, so these are corrupted too.
        y_test = corrupt_labels(split.y_test, setting, seed + len(SEEDS))
        result |= _interval_scores(*model.predict_interval(split.X_test, COVERAGE).T, y_test)
    return result


@cache
def network(variant: tuple[str, int], table: str, seed: int, setting: str) -> Result:
    """Fit one small network, stopped early, with a (base loss, number of neighbours)."""
    split, _ = noisy_split(table, seed, setting)
    model = CorrectedMLPRegressor((64, 64), learning_rate=0.003, early_stopping=True, epochs=200)
    model.set_params(loss=variant[0], k_neighbors=variant[1], random_state=seed)
    return {"error": _test_error(model.fit(split.X_train, split.y_train), split, setting)}


def _collect(
    run: Callable[..., Result], name: Any, tables: Sequence[str], setting: str, what: str = "error"
) -> np.ndarray:
    return np.array([run(name, table, seed, setting)[what] for table in tables for seed in SEEDS])


def accuracy() -> Iterator[Table]:
    """Compare the test errors with the peers' and with those of ``k_neighbors=0``."""
    others = [(peer, name) for name in PEERS] + [(ours, 0)]
    rows = []
    for setting, (half, tables) in product((*NOISE_KINDS, SQUARED), HALVES.items()):
        errors = _collect(ours, 20, tables, setting)
        ratios = [gmean(errors / _collect(*other, tables, setting)) for other in others]
        rows.append([setting, half, *ratios])
    yield ("Our test error over each other's", ["Labels", "Tables", *PEERS, "k=0"], rows)
    for title, other in ("RealMLP's", others[0]), ("k=0's", others[-1]):
        rows = [
            [table]
            + [
                gmean(_collect(ours, 20, [table], noise) / _collect(*other, [table], noise))
                for noise in NOISE_KINDS
            ]
            for table in TABLES
        ]
        yield (f"Our test MAE over {title}", ["Table", *NOISE_KINDS], rows)


def labels() -> Iterator[Table]:
    """Compare ``label_quality_`` with both of cleanlab's scores on 5-fold boosting."""
    rows = []
    for noise, (half, tables) in product(WRONG, HALVES.items()):
        scores = [_collect(ours, 20, tables, noise, "precision")]
        scores += [_collect(peer, "cleanlab", tables, noise, how) for how in ("outre", "residual")]
        rows.append([noise, half, *np.mean(scores, axis=1)])
    header = ["Labels", "Tables", "Ours", "cleanlab outre", "cleanlab residual"]
    yield ("Mean average precision for the wrong labels", header, rows)


def intervals() -> Iterator[Table]:
    """Compare the 90% intervals with split-conformal ones around boosting."""
    rows = []
    for half, tables in HALVES.items():
        both = [(ours, 20), (peer, "split conformal")]
        coverage = [_collect(*run, tables, "clean", "coverage") for run in both]
        width = [_collect(*run, tables, "clean", "width") for run in both]
        noisy = [_collect(ours, 20, tables, noise, "coverage").mean() for noise in NOISE_KINDS[1:]]
        ratio = gmean(width[0] / width[1])
        rows.append(
            [half, coverage[0].mean(), coverage[0].min(), coverage[1].mean(), ratio, *noisy]
        )
    header = ["Tables", "Coverage", "Lowest", "Boosting's", "Width over boosting's"]
    yield ("90% intervals", [*header, *NOISE_KINDS[1:]], rows)


def neighbors() -> Iterator[Table]:
    """Show how much of the gain is due to the neighbours, and what their number changes."""
    rows = []
    for noise, (half, tables) in product(("clean", "swap"), HALVES.items()):
        control = _collect(ours, 0, tables, noise)
        variants = "no neighbours", 5, 20
        rows.append(
            [noise, half, *(gmean(_collect(ours, v, tables, noise) / control) for v in variants)]
        )
    yield ("Test MAE over k=0's", ["Labels", "Tables", "No neighbours", "k=5", "k=20"], rows)


def thesis() -> Iterator[Table]:
    """Show what the thesis' correction does for one network under each noise."""
    rows = []
    for noise in NOISE_KINDS:
        control = _collect(network, ("absolute_error", 0), TABLES, noise)
        arms = [(network, ("absolute_error", 20)), (network, ("squared_error", 0)), (ours, 20)]
        rows.append([noise, *(gmean(_collect(*arm, TABLES, noise) / control) for arm in arms)])
    header = ["Labels", "Thesis' correction", "Squared error", "Ensemble"]
    yield ("Test MAE over that of one network on plain MAE", header, rows)


def timing() -> Iterator[Table]:
    """Time warm fits of both on the clean labels of one split."""
    rows = []
    realmlp(0).fit(*_clean_split("yacht", 0)[:2])
    for table in TABLES:
        X, y = _clean_split(table, 0)[:2]
        CorrectedEnsembleRegressor(effort=0.01).fit(X, y)
        mine, theirs = (
            seconds(partial(model.fit, X, y))
            for model in (CorrectedEnsembleRegressor(random_state=0), realmlp(0))
        )
        rows.append([table, mine, theirs, mine / theirs])
    rows.append(["geometric mean", *gmean([row[1:] for row in rows])])
    yield ("Seconds a warm fit", ["Table", "Ours", "RealMLP", "Ratio"], rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = [accuracy, labels, intervals, neighbors, thesis, timing]
    run_parts(__doc__, parts, n_default=5)
