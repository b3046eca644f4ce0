"""The disk cache of compiled kernels, on a small package of its own."""

import errno
import importlib
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

from skgen._core import jit

KERNELS = """from skgen._core.jit import kernel

from . import (
    middle,
    other,
)


@kernel
def shifted(x):
    return x + middle.SHIFT
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    folder = tmp_path / "cached_kernels"
    folder.mkdir()
    sources = {
        "__init__": "",
        "other": "",
        "constants": "SHIFT = 1\n",
        "middle": "from .constants import SHIFT\n",
        "kernels": KERNELS,
    }
    for name, source in sources.items():
        (folder / f"{name}.py").write_bytes(source.replace("\n", "\r\n").encode())
    return folder


def call_afresh(x=1):
    """Return the kernel's value and its number of compilations, as in a new process."""
    for memo in jit._digest, jit._imported_files, jit._source:
        memo.cache_clear()
    try:
        shifted = importlib.import_module("cached_kernels.kernels").shifted
        return shifted(x), sum(shifted.stats.cache_misses.values())
    finally:
        for name in [name for name in sys.modules if name.startswith("cached_kernels")]:
            del sys.modules[name]


def test_edit_to_a_distant_constant_compiles_again(package):
    assert [call_afresh(), call_afresh()] == [(2, 1), (2, 0)]
    (package / "constants.py").write_bytes(b"SHIFT = 5\r\n")
    assert call_afresh() == (6, 1)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_truncated_file_is_replaced(package, pattern, share):
    call_afresh()
    (file,) = package.rglob(pattern)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert [call_afresh(), call_afresh()] == [(2, 1), (2, 0)]


@pytest.mark.parametrize("writer", ["_save_index", "_save_data"])
def test_full_disk_only_costs_the_cache(package, monkeypatch, writer):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full_disk:
        full_disk.setattr(IndexDataCacheFile, writer, fail)
        assert call_afresh() == (2, 1)
    assert [call_afresh(), call_afresh()] == [(2, 1), (2, 0)]


def test_code_of_another_signature_is_not_run(package):
    call_afresh(1), call_afresh(0.5)
    for_integers, for_floats = sorted(package.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert call_afresh(0.5) == (1.5, 1)
