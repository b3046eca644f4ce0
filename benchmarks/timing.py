"""Timing, and Markdown tables of the results."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from joblib import Parallel, delayed, parallel_config


def seconds(call: Callable[[], Any], budget: float = 0.0) -> float:
    """Time a call: once, and then the best of as many repeats as fit in `budget` seconds."""
    times: list[float] = []
    while not times or sum(times) + min(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def on_single_threads(function: Callable[..., Any], cases: Iterable[tuple], jobs: int) -> list[Any]:
    """Run each case in a worker process that has one thread."""
    with parallel_config("loky", inner_max_num_threads=1):
        return Parallel(n_jobs=jobs, batch_size=1)(delayed(function)(*case) for case in cases)


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table as its rows arrive, with floats to three digits."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        cells = (f"{float(f'{c:.3g}'):,g}" if isinstance(c, float) else str(c) for c in row)
        print("| " + " | ".join(cells) + " |", flush=True)
