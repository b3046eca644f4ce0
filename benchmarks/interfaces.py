"""Every public interface beside its fastest peer, on mixed tables that were not tuned on.

Run ``python -m benchmarks.interfaces [TABLE ...]``, or ``cold`` for new processes. A ratio is our
time over the peer's, on one thread. We get the raw table. A peer gets its dates parsed and its text
as categories beforehand, and scikit-learn's encoders if it needs numbers.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sympy
from gplearn.genetic import SymbolicRegressor
from lightgbm import LGBMRegressor
from mlxtend.evaluate import bias_variance_decomp
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import skgen
from skgen.study import read_table
from skgen.theory import bias_variance_decomposition

from .mixed_tables import MixedSplit, load_mixed, make_trips
from .peers import catboost, operon
from .timing import print_table, seconds

TABLES = {
    "wage": partial(load_mixed, "wage", 0, 100),
    "fuel": partial(load_mixed, "fuel", 0, None),
    "deliveries": partial(load_mixed, "deliveries", 0, None),
    "trips": partial(make_trips, 100_000),
}
REPEAT_SECONDS = 0.3
Case = tuple[str, Callable[[], Any], Callable[[], Any]]
lightgbm = partial(LGBMRegressor, n_jobs=1, verbose=-1)

COLD = """
import warnings; warnings.simplefilter("ignore")
from benchmarks.mixed_tables import load_mixed
split = load_mixed("fuel", 0)
"""
COLD_PEER = "import lightgbm; lightgbm.LGBMRegressor(n_jobs=1).fit(*split.for_peers()[:2])"


def encoded(*steps: Any) -> Pipeline:
    """Put a plain encoding before a peer that takes only numbers."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=64, sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=one_hot
    )
    return make_pipeline(columns, *steps)


def estimator_pairs(X: pd.DataFrame) -> dict[str, tuple[Any, Any]]:
    """Pair each estimator with its peers, at the defaults or at like budgets that keep it short."""
    n = len(X)
    ensemble = skgen.CorrectedEnsembleRegressor(random_state=0)
    network = skgen.CorrectedMLPRegressor(epochs=max(10, 40_000 // n), random_state=0)
    mlp = MLPRegressor(
        hidden_layer_sizes=network.hidden_layer_sizes,
        batch_size=min(n, network.batch_size),
        max_iter=network.epochs,
        n_iter_no_change=network.epochs,
    )
    budget = {"generations": 20 if n < 10_000 else 5, "random_state": 0}
    # A twentieth of each formula search's budget.
    formula = skgen.CorrectedFormulaRegressor(generations=5, random_state=0)
    short_operon = operon(0).set_params(max_evaluations=25_000)
    return {
        "ensemble (LightGBM)": (ensemble, lightgbm()),
        "ensemble (CatBoost)": (ensemble, catboost(0, X)),
        "network (MLPRegressor)": (network, encoded(mlp)),
        "symbolic (gplearn)": (
            skgen.CorrectedSymbolicRegressor(**budget),
            encoded(SymbolicRegressor(**budget)),
        ),
        "formula (Operon)": (
            formula,
            encoded(FunctionTransformer(np.asfortranarray), short_operon),
        ),
        "Ridge in the pipeline (Ridge)": (
            skgen.make_standardized_pipeline(Ridge()),
            encoded(Ridge()),
        ),
    }


def cases(split: MixedSplit) -> Iterator[Case]:
    """Yield each interface's name, our call and the peer's; later cases use earlier fits."""
    X, y, X_test, y_test = split
    theirs = split.for_peers()
    pairs = estimator_pairs(theirs.X_train)

    def both(name: str, ours: Any, peer: Any, call: Callable[[Any, MixedSplit], Any]) -> Case:
        return name, partial(call, ours, split), partial(call, peer, theirs)

    for name, pair in pairs.items():
        pair[0].fit(X[:100], y[:100])  # loads the engine
        yield both(f"`fit`: {name}", *pair, lambda m, s: m.fit(s.X_train, s.y_train))
        yield both(f"`predict`: {name}", *pair, lambda m, s: m.predict(s.X_test))
        yield both(f"One row: {name}", *pair, lambda m, s: m.predict(s.X_test[:1]))

    ensemble, boosting = pairs["ensemble (CatBoost)"]
    yield both("pickle (CatBoost)", ensemble, boosting, lambda m, s: pickle.loads(pickle.dumps(m)))
    bounds = [lightgbm(objective="quantile", alpha=a).fit(*theirs[:2]) for a in (0.05, 0.95)]
    yield (
        "`predict_interval` (two LightGBM)",
        lambda: ensemble.predict_interval(X_test),
        lambda: [bound.predict(theirs.X_test) for bound in bounds],
    )
    yield (
        "`fit` and `label_report` (five folds of LightGBM)",
        lambda: skgen.label_report(ensemble.fit(X, y), X, y),
        lambda: cross_val_predict(lightgbm(), *theirs[:2]),
    )
    formula, peer = pairs["formula (Operon)"]
    yield (
        "`export_sympy` (parsing Operon's text)",
        lambda: skgen.export_sympy(formula),
        lambda: sympy.sympify(peer[-1].get_model_string(peer[-1].model_, 17)),
    )

    ridge, plain_ridge = pairs["Ridge in the pipeline (Ridge)"]
    encode = plain_ridge[0].transform
    sample = NearestNeighbors(n_neighbors=20).fit(encode(theirs.X_train[:10_000]))
    yield (
        "All five scores (MAE and a neighbour query)",
        lambda: skgen.GeneralizationScorer("all")(ridge, X_test, y_test),
        lambda: (
            get_scorer("neg_mean_absolute_error")(plain_ridge, *theirs[2:]),
            sample.kneighbors(encode(theirs.X_test)),
        ),
    )
    if len(y) <= 10_000:
        points = encode(theirs.X_train)
        yield (
            "`corrected_loss` (NearestNeighbors)",
            lambda: skgen.corrected_loss(points, y, y + 1),
            lambda: NearestNeighbors(n_neighbors=20).fit(np.c_[points, y]).kneighbors(),
        )
        network, mlp = pairs["network (MLPRegressor)"]
        scorer = skgen.GeneralizationScorer()
        yield both(
            "Search over `k` (MLPRegressor over `alpha`)",
            GridSearchCV(network, {"k_neighbors": [0, 10, 20, 40]}, scoring=scorer, cv=3),
            GridSearchCV(mlp, {"mlpregressor__alpha": [0, 1e-4, 1e-3, 1e-2]}, cv=3),
            lambda m, s: m.fit(s.X_train, s.y_train),
        )

    def mlxtend() -> None:
        encoder = encoded()
        training, test = encoder.fit_transform(theirs.X_train), encoder.transform(theirs.X_test)
        bias_variance_decomp(Ridge(), training, y, test, y_test, "mse", num_rounds=20)

    def decompose(noise: float | None) -> None:
        encoder = skgen.Standardizer()
        training = encoder.fit_transform(X, y)
        test = {"X_test": encoder.transform(X_test), "y_test": y_test}
        bias_variance_decomposition(Ridge(), training, y, n_rounds=20, noise=noise, **test)

    yield "Decomposition of Ridge, noise given (mlxtend)", partial(decompose, 0), mlxtend
    yield "The same, noise estimated (mlxtend)", partial(decompose, None), mlxtend

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        X.assign(label=y).to_csv(path, index=False)
        yield "`read_table` (`read_csv`)", partial(read_table, path), partial(pd.read_csv, path)


def cold_starts() -> Iterator[tuple[Any, ...]]:
    """Time new processes that read a table, with numba's disk cache empty and then filled."""

    def run(code: str) -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as cache:
            options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "capture_output": True}
            call = partial(subprocess.run, [sys.executable, "-c", COLD + code], **options)
            first = seconds(partial(call, check=True))
            return first, seconds(partial(call, check=True), 8)

    fit = "import skgen; skgen.Corrected{}Regressor(random_state=0).fit(*split[:2])"
    programs = {"LightGBM": COLD_PEER, "`import skgen`, no fit": "import skgen"}
    programs |= {name: fit.format(name) for name in ("Ensemble", "MLP", "Symbolic", "Formula")}
    times = {name: run(code) for name, code in programs.items()}
    for name, (first, later) in times.items():
        yield name, first, later, later / times["LightGBM"][1]


def main() -> None:
    """Print one row an interface, and one column a table."""
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["cold"]:
        header = ["Import and fit", "After an install, s", "Later, s", "Later, over LightGBM"]
        print_table(header, cold_starts())
        return
    cells: dict[str, dict[str, str]] = {}
    for table in sys.argv[1:] or TABLES:
        split = TABLES[table]()
        column = cells.setdefault("{}, {:,} x {}".format(table, *split.X_train.shape), {})
        for name, *calls in cases(split):
            ours, peer = (seconds(call, REPEAT_SECONDS) for call in calls)
            print(f"{table} {name}: {ours:.4f} s, peer {peer:.4f} s", file=sys.stderr, flush=True)
            column[name] = f"{float(f'{ours / peer:.2g}'):g}"
    print_table(["Interface (peer)", *cells], pd.DataFrame(cells).fillna("").itertuples())


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
