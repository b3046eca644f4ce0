"""The format version that saved estimators carry."""

from typing import Any

FORMAT_VERSION = 1


class VersionedStateMixin:
    """Stamps pickles with the format version, and refuses those of a later release."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, but this "
                f"release of skgen reads up to version {FORMAT_VERSION}. Upgrade skgen to open it."
            )
        self.__dict__.update(state)
