"""Digests of data and settings that are the same in every process."""

import hashlib
import inspect
import json
import sys
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator


def fingerprint(*values: Any) -> str:
    """Digest tables, estimators and plain values; any difference gives another digest."""
    return _digest(json.dumps(_describe(values)).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _describe(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if isinstance(value, dict):
        return {"items": _describe(list(value.items()))}
    if isinstance(value, np.ndarray) and value.dtype != object:
        return {"array": [str(value.dtype), value.shape, _digest(value.tobytes())]}
    if isinstance(value, pd.DataFrame):
        rows = pd.util.hash_pandas_object(value, index=False).to_numpy()
        return {"frame": _describe([list(value.columns), list(map(repr, value.dtypes)), rows])}
    if isinstance(value, BaseEstimator):
        # Not get_params: a frozen estimator's fitted state is a setting too.
        return {"estimator": [_describe_code(type(value)), _describe(sorted(vars(value).items()))]}
    # cloudpickle takes in a function's closure, and the code of one that cannot be imported.
    code = value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
    return {"object": [_describe_code(code), _digest(cloudpickle.dumps(value))]}


def _describe_code(code: Any) -> list[str]:
    """Identify a class or function by its package's version or, in users' code, its source."""
    module = code.__module__ or "builtins"
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return [module, code.__qualname__]
    version = getattr(sys.modules.get(package), "__version__", None)
    try:
        # The whole module, since the code may call helpers beside it.
        edition = version or inspect.getsource(sys.modules[module])
    except (OSError, TypeError, KeyError):
        edition = _digest(cloudpickle.dumps(code))
    return [module, code.__qualname__, str(edition)]
