"""The study folder: a JSON file for each run, a manifest, and the files written for the user.

Every file appears by an atomic rename and a run's name is the digest of its inputs, so a killed
process leaves nothing half done, and two processes on one folder need no lock.
"""

import hashlib
import json
import os
import re
import shutil
import time
import uuid
import warnings
from pathlib import Path
from typing import Any

from ._formats import FORMAT_VERSION, current_manifest, current_run
from ._runs import Outcome

STORE_NAME = "skgen-study"
REPLACE_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0, 2.0)  # seconds


class Store:
    """Reads and writes one study folder, and touches no file in it that is the user's."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._root = self.folder / STORE_NAME

    def load_manifest(self) -> dict[str, Any] | None:
        """Return the list of runs and the settings of the folder's latest study, if it has one."""
        record = _read_json(self._root / "manifest.json")
        return record and current_manifest(record)

    def save_manifest(self, manifest: dict[str, Any]) -> None:
        """Make this the folder's latest study. Runs of earlier ones stay."""
        earlier = self.load_manifest()  # refuses a later release's before anything changes
        release = FORMAT_VERSION, manifest["skgen_version"]
        if earlier and (earlier["format_version"], earlier["skgen_version"]) != release:
            self._set_aside(earlier["skgen_version"])
        _write_json(self._root / "manifest.json", manifest)

    def load_run(self, key: str) -> Outcome | None:
        """Return a saved run, or None if it is absent or damaged."""
        record = _read_json(self._root / "runs" / f"{key}.json")
        record = record and current_run(record)
        return Outcome.from_record(record) if record else None

    def save_run(self, key: str, outcome: Outcome) -> None:
        """Save a run; a failure never replaces a result that another process has saved."""
        if not outcome.error or (earlier := self.load_run(key)) is None or earlier.error:
            _write_json(self._root / "runs" / f"{key}.json", outcome.to_record())

    def wrote(self, name: str) -> bool:
        """Return whether the folder's file of this name is as some study wrote it."""
        path = self.folder / name
        return path.is_file() and self._receipt(path.read_bytes()).exists()

    def check_writable(self, name: str) -> None:
        """Refuse to replace a file that the user made or edited."""
        if (self.folder / name).exists() and not self.wrote(name):
            raise FileExistsError(
                f"{self.folder / name} was not written by a study, or has been edited since. "
                "Move it, or choose another folder; it will not be overwritten."
            )

    def write_output(self, name: str, content: bytes) -> None:
        """Write a file for the user, and remember that it may be replaced."""
        self.check_writable(name)
        _write(self._receipt(content), b"")
        path = self.folder / name
        if not path.exists() or path.read_bytes() != content:
            _write(path, content)

    def _set_aside(self, version: str) -> None:
        """Keep another release's study open to reports; it cannot go on with other estimators."""
        name = f"skgen-{re.sub(r'[^0-9A-Za-z.]', '_', version)}-{uuid.uuid4().hex[:4]}"
        kept = self._root / "earlier" / name
        shutil.copytree(self._root, kept / STORE_NAME, ignore=shutil.ignore_patterns("earlier"))
        warnings.warn(
            f"{self.folder} held a study by skgen {version}. Runs of two releases are never mixed, "
            f"so all are done afresh. For the earlier results, run: skgen report {kept}",
            stacklevel=4,
        )

    def _receipt(self, content: bytes) -> Path:
        return self._root / "written" / hashlib.sha256(content).hexdigest()[:32]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Rename, and outwait a reader of the target, during which Windows refuses to."""
    for pause in REPLACE_PAUSES:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    raise PermissionError(
        f"Cannot replace {target}. If another program has it open, close it there and run the "
        "command again; finished runs are saved."
    )


def _write_json(path: Path, record: dict[str, Any]) -> None:
    _write(path, json.dumps({"format_version": FORMAT_VERSION, **record}).encode())


def _read_json(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut can truncate even a renamed file
        return None
    version = record.get("format_version") if isinstance(record, dict) else None
    if not isinstance(version, int):
        return None
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} is in format version {version}, but this release of skgen reads up to "
            f"version {FORMAT_VERSION}. Upgrade skgen to open it."
        )
    return record
