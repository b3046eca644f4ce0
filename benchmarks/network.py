"""One network beside stock scikeras, scikit-learn's MLPRegressor and CatBoost.

``python -m benchmarks.network [PART ...]``, where a part is ``speed`` (the default), ``defaults``,
``mixed``, ``correction``, ``noise``, ``stopping`` or ``memory``.
"""

import argparse
import os
import subprocess
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import psutil
from scipy.stats import gmean, wilcoxon
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from skgen import NOISE_KINDS, CorrectedMLPRegressor, corrupt_labels

from .mixed_tables import MIXED, MIXED_HALVES, MIXED_SEEDS, MixedSplit, load_mixed
from .peers import catboost
from .tables import HELD_OUT, TABLES, TUNING, Split, load_split, synthetic
from .timing import print_table, seconds

Table = tuple[str, list[str], list[list[Any]]]  # title, header and rows
Part = Callable[[], Iterator[Table]]

H1, H3, EPOCHS = (4,) * 4, (16,) * 8, 500
THESIS = {"optimizer": "sgd", "learning_rate": 0.01, "batch_size": 32}
MAX_ROWS = 5_000

FIRST_FIT = f"""
import time
from benchmarks.tables import load_split
split = load_split("concrete", 0)
start = time.perf_counter()
from skgen import CorrectedMLPRegressor
CorrectedMLPRegressor({H3}, epochs={EPOCHS}, **{THESIS}).fit(*split[:2])
print(time.perf_counter() - start)
"""


def run_parts(description: str | None, parts: Sequence[Part], n_default: int) -> None:
    """Print the tables of the parts that the command line names, or of the first `n_default`."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(by_name)[:n_default])
    chosen = [by_name[name] for name in parser.parse_args().parts]
    warnings.simplefilter("ignore")
    for name in "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS":
        os.environ[name] = "1"
    with threadpool_limits(1):
        for part in chosen:
            for title, header, rows in part():
                print(f"\n{title}")
                print_table(header, rows)


def _mae(model: Any, split: Split | MixedSplit) -> float:
    predicted = model.fit(split.X_train, split.y_train).predict(split.X_test)
    return float(np.mean(abs(predicted - split.y_test)))


def _stock_scikeras() -> Any:
    from scikeras.wrappers import KerasRegressor

    from skgen.neural._keras_models import dense_model
    from skgen.neural._records import Layers

    settings = {"optimizer": "sgd", "batch_size": 32, "epochs": EPOCHS, "verbose": 0}
    return KerasRegressor(dense_model, loss="mae", model__layers=Layers(H3, "relu"), **settings)


def speed() -> Iterator[Table]:
    """Time a whole fit of H3 for 500 epochs on ``concrete``, and ``predict``."""
    X, y = load_split("concrete", 0)[:2]
    ours = CorrectedMLPRegressor(H3, epochs=EPOCHS, random_state=0, **THESIS).fit(X, y)
    theirs = MLPRegressor(solver="sgd", learning_rate_init=0.01, momentum=0, batch_size=32)
    theirs.set_params(
        hidden_layer_sizes=H3, max_iter=EPOCHS, n_iter_no_change=EPOCHS, random_state=0
    )
    warm = seconds(partial(ours.fit, X, y), 2)
    times = {
        "Ours, warm": warm,
        "Ours, with import and compilation": float(
            subprocess.check_output([sys.executable, "-c", FIRST_FIT])
        ),
        "MLPRegressor": seconds(partial(theirs.fit, X, y), 10),
        "Stock scikeras, after its import": seconds(partial(_stock_scikeras().fit, X, y)),
    }
    rows = [[name, value, value / warm] for name, value in times.items()]
    yield ("A fit of H3 on concrete", ["Fit", "Seconds", "Over ours, warm"], rows)
    rows = []
    for n_rows in 1, 100_000:
        table = np.resize(X, (n_rows, X.shape[1]))
        mine, other = (1e3 * seconds(partial(m.predict, table), 0.3) for m in (ours, theirs))
        rows.append([f"{n_rows:,}", mine, other, mine / other])
    yield ("Milliseconds to predict", ["Rows", "Ours", "MLPRegressor", "Ratio"], rows)


def defaults() -> Iterator[Table]:
    """Compare the test MAE of the defaults, of 200 plain epochs, and of MLPRegressor's defaults."""
    makers = CorrectedMLPRegressor, partial(CorrectedMLPRegressor, epochs=200), MLPRegressor
    errors = {}
    for table in TABLES:
        splits = {seed: load_split(table, seed, MAX_ROWS) for seed in (0, 1)}
        errors[table] = [
            gmean([_mae(make(random_state=seed), split) for seed, split in splits.items()])
            for make in makers
        ]
    for half, tables in {"tuning": TUNING, "held out": HELD_OUT, "all": TABLES}.items():
        errors[f"**{half}**"] = gmean([errors[table] for table in tables])
    rows = [[name, *values] for name, values in errors.items()]
    yield ("Test MAE", ["Table", "Defaults", "`epochs=200`", "MLPRegressor"], rows)


def mixed() -> Iterator[Table]:
    """Compare the defaults' test MAE on the mixed tables with that of CatBoost, trained on MAE."""
    ratios, epochs = defaultdict(list), defaultdict(list)
    for table, seed in product(MIXED, MIXED_SEEDS):
        split, ours = load_mixed(table, seed), CorrectedMLPRegressor(random_state=seed)
        theirs = split.for_peers()
        ratios[table].append(_mae(ours, split) / _mae(catboost(seed, theirs[0], "MAE"), theirs))
        epochs[table].append(str(len(ours.history_["loss"])))
    rows = [[table, gmean(ratios[table]), ", ".join(epochs[table])] for table in MIXED]
    for half, tables in MIXED_HALVES.items():
        rows.append([f"**{half}**", gmean([ratios[table] for table in tables], axis=None), ""])
    yield ("The defaults on mixed tables", ["Table", "MAE over CatBoost's", "Epochs chosen"], rows)


def correction() -> Iterator[Table]:
    """Compare the thesis' arms, and a doubled learning rate, at epoch 50 of H1 on ``concrete``."""
    arms = {
        "k=0": {"k_neighbors": 0},
        "k=20": {"k_neighbors": 20},
        "k=40": {"k_neighbors": 40},
        "k=0 at twice the rate": {"k_neighbors": 0, "learning_rate": 0.02},
    }
    splits, rows = [load_split("concrete", seed) for seed in range(30)], []
    for name, arm in arms.items():
        make = partial(CorrectedMLPRegressor, H1, epochs=50, **THESIS | arm)
        errors = [_mae(make(random_state=seed), split) for seed, split in enumerate(splits)]
        rows.append([name, np.median(errors)])
    yield ("Median test MAE of 30 seeds", ["Arm", "MAE"], rows)


def noise() -> Iterator[Table]:
    """Show what the thesis' correction does for one small network under each kind of noise."""
    arms = ("absolute_error", 0), ("absolute_error", 20), ("squared_error", 0)
    rows = []
    for kind in NOISE_KINDS:
        errors = defaultdict(list)
        for table, seed, (loss, k) in product(TABLES, (0, 1), arms):
            split = load_split(table, seed, MAX_ROWS)
            split = split._replace(y_train=corrupt_labels(split.y_train, kind, seed))
            model = CorrectedMLPRegressor(
                (64, 64), learning_rate=0.003, early_stopping=True, epochs=200
            )
            errors[loss, k].append(
                _mae(model.set_params(loss=loss, k_neighbors=k, random_state=seed), split)
            )
        rows.append([kind, *(gmean(errors[arm]) / gmean(errors[arms[0]]) for arm in arms[1:])])
    yield (
        "Test MAE over that on plain MAE",
        ["Labels", "Thesis' correction", "Squared error"],
        rows,
    )


def stopping() -> Iterator[Table]:
    """Compare stopping on the probability score with stopping on the held-out error."""
    rows = []
    for noise in "clean", "gauss":
        errors, epochs = [], []
        for table, seed in product(TABLES, (0, 1)):
            split = load_split(table, seed, 1_000)
            split = split._replace(y_train=corrupt_labels(split.y_train, noise, seed))
            make = partial(CorrectedMLPRegressor, (64, 64), epochs=200, random_state=seed)
            models = [make(early_stopping=rule) for rule in (True, "probability")]
            errors.append([_mae(model, split) for model in models])
            epochs.append([model.best_epoch_ + 1 for model in models])
        ratio = np.divide(*np.transpose(errors)[::-1])
        wins = f"{np.sum(ratio < 1)} / {np.sum(ratio == 1)} / {np.sum(ratio > 1)}"
        kept = " / ".join(f"{median:g}" for median in np.median(epochs, axis=0)[::-1])
        p_value = f"{wilcoxon(np.log(ratio)).pvalue:.2g}"
        rows.append([noise, gmean(ratio), ratio.max(), wins, p_value, kept])
    header = ["Labels", "MAE ratio", "Worst", "Better / same / worse", "Wilcoxon p", "Epoch kept"]
    yield ("Stopping on P over stopping on the error", header, rows)


def memory() -> Iterator[Table]:
    """Follow the process' memory over 50 fits, each with another number of columns."""
    X, y = synthetic(200, 50)
    megabytes = []
    for n_features in range(1, 51):
        CorrectedMLPRegressor(epochs=2).fit(X[:, :n_features], y)
        megabytes.append(psutil.Process().memory_info().rss >> 20)
    counts = [1, 10, 20, 30, 40, 50]
    rows = [["MB", *(megabytes[count - 1] for count in counts)]]
    yield ("Resident memory", ["After fit", *map(str, counts)], rows)


if __name__ == "__main__":
    run_parts(__doc__, [speed, defaults, mixed, correction, noise, stopping, memory], n_default=1)
