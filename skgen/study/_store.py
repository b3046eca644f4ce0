"""The study folder: a JSON file for each run, a manifest, and the files written for the user.

Every file appears by an atomic rename and a run's name is the digest of its inputs, so a killed
process leaves nothing half done, and two processes on one folder need no lock.
"""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from ._runs import Outcome

FORMAT_VERSION = 1
STORE_NAME = "skgen-study"


class Store:
    """Reads and writes one study folder, and touches no file in it that is the user's."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._root = self.folder / STORE_NAME

    def load_manifest(self) -> dict[str, Any] | None:
        """Return the list of runs and the settings of the folder's latest study, if it has one."""
        return _read_json(self._root / "manifest.json")

    def save_manifest(self, manifest: dict[str, Any]) -> None:
        """Make this the folder's latest study. Runs of earlier ones stay."""
        self.load_manifest()  # refuses a later release's folder before anything in it changes
        _write_json(self._root / "manifest.json", manifest)

    def load_run(self, key: str) -> Outcome | None:
        """Return a saved run, or None if it is absent or damaged."""
        record = _read_json(self._root / "runs" / f"{key}.json")
        return None if record is None else Outcome.from_record(record)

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
        _write(self.folder / name, content)

    def _receipt(self, content: bytes) -> Path:
        return self._root / "written" / hashlib.sha256(content).hexdigest()[:32]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _write_json(path: Path, record: dict[str, Any]) -> None:
    _write(path, json.dumps({"format_version": FORMAT_VERSION, **record}).encode())


def _read_json(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):  # a power cut can truncate even a renamed file
        return None
    version = record.pop("format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} is in format version {version}, but this release of skgen reads up to "
            f"version {FORMAT_VERSION}. Upgrade skgen to open it."
        )
    return record
