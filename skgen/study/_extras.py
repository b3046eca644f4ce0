"""Imports of the packages that only an extra installs."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs the package {error.name}, which skgen's extra {extra!r} installs. "
            f'In skgen\'s source folder, run: pip install ".[{extra}]"'
        ) from error
