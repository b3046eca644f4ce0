"""Time the study: against stock scikeras and gplearn, on 1 and 2 jobs, or in full.

python -m benchmarks.study_speed           a sample of the thesis' runs, stock beside ours
python -m benchmarks.study_speed jobs      the default study of concrete, on 1 and 2 jobs
python -m benchmarks.study_speed full DIR  the thesis' study into a new DIR: time and memory
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from skgen.study import load_study, read_table, run_study, thesis_models

from .tables import Split, load_split, table_path

THESIS_TABLES = (
    "concrete", "bioavailability", "energy", "istanbul", "park_motor", "park_total", "ppb",
    "residential", "toxicity",
)  # fmt: skip
RUNS_A_CELL = 90  # 3 arms and 30 seeds
STEPS = 500
STOCK_EPOCHS = 8
STOCK_GENERATIONS = 20
SEED = 0

METHOD = f"""
Seconds for one run of {STEPS} steps, on one thread. Ours are whole runs at k = 20, with the test
error after every step; a network's first run also compiles its loop. The stock runs use plain MAE,
which favours them, and are extrapolated:

- scikeras: a fit of {STOCK_EPOCHS} epochs, plus the remaining epochs at the median time of
  one after the first. Every epoch does the same work.
- gplearn: a fit of {STOCK_GENERATIONS} generations, plus the remaining ones at the median time
  of its last five. This is rough, as a generation's time follows the size of its programs. It is
  too low where they go on growing and too high where they shrink, so the last column gives the
  ratio over the first {STOCK_GENERATIONS} generations, with nothing extrapolated.
"""


def stock_network(split: Split, sizes: tuple[int, ...]) -> float:
    """Estimate the seconds of a whole run through scikeras."""
    import keras
    from scikeras.wrappers import KerasRegressor

    def build() -> Any:
        layers = [keras.layers.Dense(size, activation="relu") for size in sizes]
        inputs = keras.Input(split.X_train.shape[1:])
        return keras.Sequential([inputs, *layers, keras.layers.Dense(1)])

    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model = KerasRegressor(
        build,
        loss="mae",
        optimizer="sgd",
        batch_size=32,
        validation_batch_size=len(split.y_test),
        epochs=STOCK_EPOCHS,
        callbacks=[clock],
        random_state=SEED,
        verbose=0,
    )
    started = time.perf_counter()
    model.fit(split.X_train, split.y_train, validation_data=(split.X_test, split.y_test))
    return time.perf_counter() - started + (STEPS - STOCK_EPOCHS) * np.median(np.diff(ends))


def stock_symbolic(split: Split) -> tuple[float, float]:
    """Return the seconds of gplearn's first generations, and an estimate for a whole run."""
    from gplearn.genetic import SymbolicRegressor

    model = SymbolicRegressor(generations=STOCK_GENERATIONS, random_state=SEED)
    started = time.perf_counter()
    model.fit(split.X_train, split.y_train)
    seconds = time.perf_counter() - started
    latest = np.median(model.run_details_["generation_time"][-5:])
    return seconds, seconds + (STEPS - STOCK_GENERATIONS) * latest


def ours(table: Any, model: Any, **changes: Any) -> float:
    """Return the seconds of one run, as the study performs it."""
    (run,) = run_study(
        {"t": table}, {"m": model}, {"a": changes}, seeds=[SEED], protocol="thesis"
    ).runs.itertuples()
    if run.error:
        raise RuntimeError(run.error)
    return run.seconds


def sample(names: list[str]) -> None:
    """Time one network and one symbolic run on each table, and scale up to the whole study."""
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    models = thesis_models()
    symbolic = models.pop("GP")
    # Imports, and numba's compilation, are paid once a process and so are left out on both sides.
    warm_up = read_table(table_path("energy"))
    ours(warm_up, models["H1"], epochs=1, hidden_layer_sizes=(2,))
    ours(warm_up, symbolic, generations=2)
    print(METHOD)
    print("| Table | Model | Stock | Ours | Ours, first run | Ratio | Ratio, first generations |")
    print("|---|---|--:|--:|--:|--:|--:|")
    totals = {"Networks": np.zeros(2), "Symbolic": np.zeros(2)}
    for name, network in zip(names, cycle(models)):
        table, split = read_table(table_path(name)), load_split(name, SEED)
        first, warm = ours(table, models[network]), ours(table, models[network])
        stock = stock_network(split, models[network].hidden_layer_sizes)
        # The table's sampled network stands for all three.
        cell = np.array([RUNS_A_CELL * stock, first + (RUNS_A_CELL - 1) * warm])
        totals["Networks"] += len(models) * cell
        cells = f"{stock:.1f} | {warm:.2f} | {first:.2f} | {stock / warm:.0f}x |"
        print(f"| {name} | {network} | {cells} |", flush=True)

        short, whole = ours(table, symbolic, generations=STOCK_GENERATIONS), ours(table, symbolic)
        stock_short, stock = stock_symbolic(split)
        totals["Symbolic"] += RUNS_A_CELL * np.array([stock, whole])
        cells = f"{stock:.1f} | {whole:.2f} | | {stock / whole:.0f}x | {stock_short / short:.0f}x"
        print(f"| {name} | GP | {cells} |", flush=True)
    print(f"\n| Scaled to {len(names) * 4 * RUNS_A_CELL:,} runs | Stock, h | Ours, min | Ratio |")
    print("|---|--:|--:|--:|")
    for part, (stock, own) in {**totals, "All": sum(totals.values())}.items():
        print(f"| {part}, one core | {stock / 3600:.1f} | {own / 60:.1f} | {stock / own:.0f}x |")


def command(*arguments: Any) -> tuple[float, float]:
    """Run ``skgen study``; return its seconds and the peak GB of all its processes together."""
    code = "import sys; from skgen.study._cli import main; sys.exit(main())"
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-c", code, "study", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.5)
    if process.returncode not in (0, 1):  # 1 stands for failed runs, which the tables count
        raise SystemExit(process.returncode)
    return time.perf_counter() - started, peak / 1e9


def measured(folder: Path, jobs: int, *arguments: Any) -> float:
    """Print a row for one whole command, from cold start to report, and return its seconds."""
    seconds, peak = command(*arguments, "--jobs", jobs, "--out", folder)
    status = load_study(folder).runs.status
    counts = f"{(status == 'done').sum()} of {len(status)}"
    print(f"| {jobs} | {counts} | {seconds / 60:.2f} | {peak:.2f} |", flush=True)
    return seconds


def main() -> None:
    """Run the mode that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
        epilog="In the modes jobs and full, further options go to skgen study.",
    )
    parser.add_argument("mode", nargs="?", choices=["sample", "jobs", "full"], default="sample")
    parser.add_argument("out", nargs="?", type=Path, metavar="DIR")
    parser.add_argument("--tables", nargs="+", default=THESIS_TABLES, choices=THESIS_TABLES)
    options, extra = parser.parse_known_args()
    if options.mode == "sample":
        with threadpool_limits(1):
            return sample(options.tables)
    if options.mode == "full" and (options.out is None or options.out.exists()):
        parser.error("full needs a DIR that does not exist yet; saved runs would cut its time.")
    print("| Jobs | Runs finished | Minutes | Peak GB, summed RSS |\n|--:|--:|--:|--:|", flush=True)
    if options.mode == "full":
        measured(options.out, 2, *map(table_path, options.tables), "--preset", "thesis", *extra)
        return
    with tempfile.TemporaryDirectory() as scratch:
        one, two = (
            measured(Path(scratch, str(jobs)), jobs, table_path("concrete"), *extra)
            for jobs in (1, 2)
        )
    print(f"\n2 jobs are {one / two:.2f}x as fast as 1.")


if __name__ == "__main__":
    main()
