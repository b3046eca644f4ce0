"""Every public interface beside its nearest peer, on tables of several shapes.

Run ``python -m benchmarks.interfaces [ROWSxFEATURES ...]``, or ``cold`` for new processes. A ratio
is our time over the peer's. Both sides get the same budget of epochs, generations or rounds, and
that budget shrinks on large tables so that the whole run takes minutes.
"""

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
from mlxtend.evaluate import bias_variance_decomp
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skgen
from skgen.theory import bias_variance_decomposition

from .peers import operon
from .tables import synthetic
from .timing import print_table, seconds

SHAPES = [
    "200x5",
    "200x50",
    "200x1000",
    "20000x5",
    "20000x50",
    "20000x1000",
    "200000x5",
    "200000x50",
]
REPEAT_SECONDS = 0.2
Case = tuple[str, Callable[[], Any], Callable[[], Any]]


def estimator_pairs(n: int) -> dict[str, tuple[Any, Any]]:
    """Pair each estimator with its peer, at like budgets."""
    network = skgen.CorrectedMLPRegressor(epochs=max(2, 40_000 // n), random_state=0)
    mlp = MLPRegressor(
        hidden_layer_sizes=network.hidden_layer_sizes,
        batch_size=min(n, network.batch_size),
        max_iter=network.epochs,
        n_iter_no_change=network.epochs,
    )
    budget = {"generations": 5 if n <= 20_000 else 2, "random_state": 0}
    # A twentieth of each search's default budget, and less for Operon on the largest tables.
    formula = skgen.CorrectedFormulaRegressor(generations=5, random_state=0)
    evaluations = 25_000 if n < 20_000 else 1000
    return {
        "network (MLPRegressor)": (network, mlp),
        "ensemble (boosting, 300 trees)": (
            skgen.CorrectedEnsembleRegressor(random_state=0),
            HistGradientBoostingRegressor(max_iter=300, early_stopping=False),
        ),
        "symbolic (gplearn)": (
            skgen.CorrectedSymbolicRegressor(**budget),
            SymbolicRegressor(**budget),
        ),
        "formula (Operon)": (
            formula,
            operon(0).set_params(max_evaluations=evaluations, population_size=evaluations // 25),
        ),
    }


def cases(n: int, d: int) -> Iterator[Case]:
    """Yield each interface's name, our call and the peer's; later cases use earlier fits."""
    X, y = synthetic(n, d)
    X_test, y_test = synthetic(n // 4, d, seed=1)
    pairs = estimator_pairs(n)
    columns = np.asfortranarray(X)  # Operon's layout

    def both(name: str, ours: Any, peer: Any, call: Callable[[Any, np.ndarray], Any]) -> Case:
        peers_X = columns if "Operon" in name else X
        return name, lambda: call(ours, X), lambda: call(peer, peers_X)

    for name, pair in pairs.items():
        pair[0].fit(X[:200], y[:200])  # compiles
        yield both(f"`fit`: {name}", *pair, lambda model, X: model.fit(X, y))
        yield both(f"`predict`: {name}", *pair, lambda model, X: model.predict(X))
        yield both(f"`predict`, 1 row: {name}", *pair, lambda model, X: model.predict(X[:1]))
    network, mlp = pairs["network (MLPRegressor)"]
    ensemble, boosting = pairs["ensemble (boosting, 300 trees)"]
    yield (
        "`predict_interval` (boosting, two bounds)",
        lambda: ensemble.predict_interval(X_test),
        lambda: [boosting.predict(X_test) for _ in range(2)],
    )
    yield both(
        "pickle: ensemble (boosting)",
        ensemble,
        boosting,
        lambda m, X: pickle.loads(pickle.dumps(m)),
    )
    formula, peer = pairs["formula (Operon)"]
    yield (
        "`export_sympy` (parsing Operon's text)",
        lambda: skgen.export_sympy(formula),
        lambda: sympy.sympify(peer.get_model_string(peer.model_, 17)),
    )
    pipelines = skgen.make_standardized_pipeline(Ridge()), make_pipeline(StandardScaler(), Ridge())
    yield both("pipeline `fit` (StandardScaler)", *pipelines, lambda m, X: m.fit(X, y))
    yield both("pipeline `predict` (StandardScaler)", *pipelines, lambda m, X: m.predict(X))
    sample = NearestNeighbors(n_neighbors=20, algorithm="brute").fit(X[:10_000])
    yield (
        "all five scores (MAE and a neighbour query)",
        lambda: skgen.GeneralizationScorer("all")(pipelines[0], X_test, y_test),
        lambda: (
            get_scorer("neg_mean_absolute_error")(pipelines[1], X_test, y_test),
            sample.kneighbors(X_test),
        ),
    )
    if n <= 20_000:
        yield (
            "`corrected_loss` (NearestNeighbors)",
            lambda: skgen.corrected_loss(X, y, y + 1),
            lambda: NearestNeighbors(n_neighbors=20).fit(np.c_[X, y]).kneighbors(),
        )
    if n * d <= 1_000_000:
        grid = {"k_neighbors": [0, 10, 20, 40]}
        searches = (
            GridSearchCV(network, grid, scoring=skgen.GeneralizationScorer(), cv=3),
            GridSearchCV(mlp, {"alpha": [0, 1e-4, 1e-3, 1e-2]}, cv=3),
        )
        yield both(
            "search over `k` (MLPRegressor over `alpha`)", *searches, lambda m, X: m.fit(X, y)
        )
    for name, noise in ("noise given", 0.09), ("noise estimated", None):
        options = {"X_test": X_test, "y_test": y_test, "n_rounds": 20, "noise": noise}
        yield (
            f"decomposition of Ridge, {name} (mlxtend)",
            partial(bias_variance_decomposition, Ridge(), X, y, **options),
            partial(bias_variance_decomp, Ridge(), X, y, X_test, y_test, "mse", num_rounds=20),
        )


def cold_starts() -> Iterator[tuple[str, float, float]]:
    """Time new processes, with numba's disk cache filled."""

    def run(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True))

    table = "from benchmarks.tables import synthetic; X, y = synthetic(200, 5); "
    peer = run("-c", table + "from sklearn.neural_network import MLPRegressor as M; M().fit(X, y)")
    yield "`import skgen`", (time := run("-c", "import skgen")), time / peer
    for name in "MLP", "Ensemble", "Symbolic", "Formula":
        time = run("-c", table + f"import skgen; skgen.Corrected{name}Regressor().fit(X, y)")
        yield f"import and first `fit`: {name}", time, time / peer
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        pd.DataFrame(np.column_stack(synthetic(200, 5))).add_prefix("c").to_csv(path, index=False)
        main = "import sys; from skgen.study._cli import main; sys.exit(main())"
        yield "`skgen --help`", (time := run("-c", main, "--help")), time / peer
        time = run("-c", main, "study", str(path), "--out", str(Path(folder, "out")))
        yield "`skgen study` at its defaults", time, time / peer


def main() -> None:
    """Print one row an interface, and one column a shape."""
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["cold"]:
        print_table(
            ["New process, 200 x 5", "s", "Over importing and fitting MLPRegressor"], cold_starts()
        )
        return
    cells: dict[str, dict[str, str]] = {}
    for shape in sys.argv[1:] or SHAPES:
        for name, *calls in cases(*map(int, shape.split("x"))):
            ours, peer = (seconds(call, REPEAT_SECONDS) for call in calls)
            print(f"{shape} {name}: {ours:.4f} s, peer {peer:.4f} s", file=sys.stderr, flush=True)
            cells.setdefault(shape, {})[name] = f"{float(f'{ours / peer:.2g}'):g}"
    print_table(["Interface (peer)", *cells], pd.DataFrame(cells).fillna("").itertuples())


if __name__ == "__main__":
    main()
