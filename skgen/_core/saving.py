"""What a pickle of an estimator holds, and how the state of an earlier format is upgraded."""

import inspect
import traceback
from collections import defaultdict
from collections.abc import Callable
from typing import Any

FORMAT_VERSION = 2

State = dict[str, Any]
Migration = Callable[[State], None]
_MIGRATIONS: dict[tuple[type, int], list[Migration]] = defaultdict(list)

# Modules that pickle on behalf of their caller.
PICKLERS = {
    "cloudpickle.cloudpickle",
    "copyreg",
    "joblib.externals.cloudpickle.cloudpickle",  # before joblib 1.6
    "joblib.numpy_pickle",
    "pickle",
}
# Modules that pickle a model only to copy it or to hand it on within a computation.
COURIERS = {
    "copy",
    "distributed.protocol.pickle",
    "joblib._store_backends",  # a Pipeline's memory, which holds the transformed table anyway
    "joblib.externals.loky.backend.reduction",
    "joblib.pool",
    "multiprocessing.reduction",
}


def upgrades(cls: type, *, from_version: int) -> Callable[[Migration], Migration]:
    """Register a function that changes, in place, a saved state of `cls` to the next format's.

    It also serves subclasses, and runs before their own migrations. Parameters that the saved
    model lacks are in the state already, at their defaults.
    """

    def register(migration: Migration) -> Migration:
        _MIGRATIONS[cls, from_version].append(migration)
        return migration

    return register


class VersionedStateMixin:
    """Keeps training rows out of saved models, stamps their format, and upgrades earlier ones."""

    def __getstate__(self) -> State:
        state = {**vars(self), "_format_version": FORMAT_VERSION}
        if "reference_" in state and not state["save_reference"] and not _in_transit():
            state["reference_"] = None
        return state

    def __setstate__(self, state: State) -> None:
        state = _default_parameters(type(self)) | state
        version = state.pop("_format_version", 1)  # format 1 left the pipeline unstamped
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, but this "
                f"release of skgen reads up to version {FORMAT_VERSION}. Upgrade skgen to open it."
            )
        for earlier in range(version, FORMAT_VERSION):
            for cls in reversed(type(self).__mro__):
                for migration in _MIGRATIONS.get((cls, earlier), ()):
                    migration(state)
        self.__dict__.update(state)


def _in_transit() -> bool:
    """Tell whether the model is being copied, cached or sent to or from a worker, and not saved.

    All of these use pickle's protocol, and a Pipeline's memory even uses ``joblib.dump``, so only
    the caller tells them from saving. An unknown caller counts as saving, and gets no rows.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        module = frame.f_globals.get("__name__")
        if module not in PICKLERS and module != __name__ and frame.f_code.co_name != "__getstate__":
            return module in COURIERS
    return False


def _default_parameters(cls: type) -> State:
    return {
        name: parameter.default
        for base in reversed(cls.__mro__)
        if inspect.isfunction(constructor := vars(base).get("__init__"))
        for name, parameter in inspect.signature(constructor).parameters.items()
        if parameter.default is not parameter.empty
    }
