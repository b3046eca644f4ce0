"""How this package's numba kernels are compiled, cached and run on several threads."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from joblib import effective_n_jobs
from numba.extending import register_jitable

from . import loss

for _formula in loss.base_loss, loss.ratio, loss.row_loss:
    register_jitable(error_model="numpy", forceinline=True)(_formula)

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\w*)", re.MULTILINE)


@cache
def _digest(path: Path) -> str:
    """Hash a module's source, and that of every module of this package which it builds on."""
    source = path.read_text(encoding="utf-8")
    parts = [source]
    for dots, module, name in _RELATIVE_IMPORT.findall(source):
        imported = path.parents[len(dots) - 1].joinpath(*module.split("."))
        file = (imported / name if imported.is_dir() else imported).with_suffix(".py")
        parts += [_digest(file)] if file.is_file() else []
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function on its first call, and cache it on disk."""
    # numba misses changes to a callee in another file, so the cache's name covers them all.
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)))}"
    # Both defaults are spelled out, or a kernel would inherit them from its first caller.
    options = {"_nrt": True, "fastmath": False, **options}
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no writable cache folder
        compiled.enable_caching()
    return compiled


# For kernels that allocate nothing. Counting references to arrays would take half of their time.
lean_kernel = partial(kernel, _nrt=False)
# Lean too. Sums may be reordered to use vector instructions; NaN and infinity keep their meaning.
summing_kernel = partial(lean_kernel, fastmath={"reassoc", "contract"})
# For helpers that are called for each element, and must vanish into their caller's loop.
inlined = register_jitable(error_model="numpy", forceinline=True, fastmath={"contract"})


@contextmanager
def thread_map(n_jobs: int | None) -> Iterator[tuple[Callable[..., Iterator[Any]], int]]:
    """Give a ``map`` and its number of threads; numba's own threads do not survive a fork."""
    n_threads = effective_n_jobs(n_jobs)
    if n_threads == 1:
        yield map, 1
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        yield pool.map, n_threads
    finally:
        pool.shutdown(cancel_futures=True)
