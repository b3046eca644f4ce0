"""What a study folder's records hold, and how those of earlier formats are brought up to date."""

from typing import Any

from ._designs import THESIS_NETWORKS

FORMAT_VERSION = 2
Record = dict[str, Any]

# A shape is a type, a list of one shape, or a dict of them. The key `str` stands for every key.
MANIFEST = {
    "skgen_version": str,
    "protocol": str,
    "noise": str,
    "test_size": float,
    "tables": {
        str: dict.fromkeys(["rows", "features", "units"], int)
        | dict.fromkeys(["split", "split_column", "target"], str)
    },
    "estimators": {str: {str: str}},
    "runs": [{"table": str, "model": str, "arm": str, "seed": int, "key": str}],
}
RUN = {
    **dict.fromkeys(["test_mae", "target_scale", "seconds"], float),
    **dict.fromkeys(["error", "warning", "formula"], str),
    "curve": [float],
}


def current_manifest(record: Record) -> Record | None:
    """Return a manifest in the current format, or None if it is damaged."""
    if record["format_version"] == 1 and _fits(record, {"runs": [{"model": str}], "tables": dict}):
        is_thesis = {run["model"] for run in record["runs"]} <= {*THESIS_NETWORKS, "GP"}
        record = record | {"protocol": "thesis" if is_thesis else "default", "estimators": {}}
        for table in record["tables"].values():
            if isinstance(table, dict):
                table |= {"units": table.get("rows"), "split": "rows"}
                table |= {"split_column": "", "target": ""}
    if not _fits(record, MANIFEST):
        return None
    listed = {run["table"] for run in record["runs"]}
    return record if listed and listed <= set(record["tables"]) else None


def current_run(record: Record) -> Record | None:
    """Return a run in the current format, or None if it is damaged."""
    if record["format_version"] == 1:
        record = record | {"formula": ""}
    return record if _fits(record, RUN) else None


def _fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            return False
        shapes = dict.fromkeys(value, shape[str]) if str in shape else shape
        return all(_fits(value.get(key), part) for key, part in shapes.items())
    return isinstance(value, int | float if shape is float else shape)
