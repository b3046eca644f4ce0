"""The scorer's training rows, which format 1 always saved."""

from .._core.saving import State, VersionedStateMixin, upgrades


@upgrades(VersionedStateMixin, from_version=1)
def keep_saved_rows(state: State) -> None:
    """Make a model that was saved with rows keep them when it is saved again."""
    if state.get("reference_") is not None:
        state["save_reference"] = True
