"""How this package's numba kernels are compiled and cached."""

import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature
from numba.extending import register_jitable

from . import loss
from .interrupts import raise_pending

for _formula in loss.base_loss, loss.ratio, loss.row_loss:
    register_jitable(error_model="numpy", forceinline=True)(_formula)

_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function on its first call, and cache it on disk."""
    # Both defaults are spelled out, or a kernel would inherit them from its first caller.
    options = {"_nrt": True, "fastmath": False, **options}
    # numba misses changes to a callee or a constant in another file, so the name covers them all.
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)))}"
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # no writable cache folder
        compiled._cache = _ExpendableCache(function)
    return compiled


# For kernels that allocate nothing. Counting references to arrays would take half of their time.
lean_kernel = partial(kernel, _nrt=False)
# Lean too. Sums may be reordered to use vector instructions; NaN and infinity keep their meaning.
summing_kernel = partial(lean_kernel, fastmath={"reassoc", "contract"})
# For helpers that are called for each element, and must vanish into their caller's loop.
inlined = register_jitable(error_model="numpy", forceinline=True, fastmath={"contract"})


class _ExpendableCache(FunctionCache):
    """numba's disk cache, where a damaged file or a full disk only means compiling again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            loaded = super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            self._forget()
            return None
        # Two processes that save at once can file one signature's code under another's.
        return loaded if loaded and loaded.signature.args == normalize_signature(sig)[0] else None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            self._forget()  # the index may now point to an older file
        raise_pending()  # or Ctrl-C would wait for all of this kernel's callers to compile

    def _forget(self) -> None:
        with suppress(OSError):
            self.flush()


@cache
def _digest(path: Path) -> str:
    """Hash a module's source, and that of every module of this package which it builds on."""
    files = [path]
    for file in files:
        files += [found for found in _imported_files(file) if found not in files]
    return hashlib.sha256("".join(map(_source, files)).encode()).hexdigest()[:12]


@cache
def _imported_files(path: Path) -> list[Path]:
    files: dict[Path, None] = {}
    for dots, module, names in _RELATIVE_IMPORT.findall(_source(path)):
        base = path.parents[len(dots) - 1].joinpath(*module.split("."))
        for name in re.findall(r"\w+", names):
            choices = base.with_suffix(".py"), base / f"{name}.py", base / "__init__.py"
            files[next(filter(Path.is_file, choices), path)] = None
    return list(files)


@cache
def _source(path: Path) -> str:
    return path.read_text(encoding="utf-8")  # which makes all line ends alike
