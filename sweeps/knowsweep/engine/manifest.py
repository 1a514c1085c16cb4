"""Claiming and locking a run folder, and binding it to one sweep."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from knowsweep.engine.store import JOURNAL, RunFolder
from knowsweep.errors import InputError
from knowsweep.settings import Config
from knowsweep.toolkit.files import write_atomically

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LIBRARIES = ("knowsweep", "torch", "transformers", "accelerate", "ray", "hydra-core", "optuna", "wandb")
_CHECKSUM = "the grid's checksum"


def library_versions() -> dict[str, str]:
    """Of those that are installed: a cluster's head node may have no torch."""
    versions = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def claim(folder: Path) -> None:
    """Create the folder, unless it holds something of the user's."""
    if not (folder / MANIFEST).exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"out={folder} already holds something that is not a run. Choose another.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to out={folder}: {error.strerror}.") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another knowsweep is running in out={folder}.") from None
    with lock:
        yield


@contextmanager
def open_run(folder: Path, sections: Config) -> Iterator[RunFolder]:
    """Start a run, or continue one whose manifest has the same `sections`."""
    claim(folder)
    with locked(folder):
        stored = manifest_of(folder)
        change = stored and _change(stored, json.loads(json.dumps(sections)))
        if change and (folder / "trials").exists():
            raise InputError(f"out={folder} holds a run in which {change}. Choose another out.")
        if change or not stored:  # nothing has finished, so the user may mend a setting and keep the name
            (folder / JOURNAL).unlink(missing_ok=True)
            stored = {"format_version": FORMAT_VERSION, "id": uuid.uuid4().hex, **sections}
            write_atomically(
                folder / MANIFEST, json.dumps(stored | {"libraries": library_versions()}, indent=2)
            )
        yield RunFolder(folder, stored.get("id", str(folder)))


def stored_keys(folder: Path) -> set[str]:
    """The settings that a run in this folder is bound to."""
    stored = manifest_of(folder) if (folder / "trials").exists() else {}
    return {*stored.get("settings", ()), *stored.get("presets", ())}


def is_running(folder: Path) -> bool:
    try:
        with locked(folder):
            return False
    except PermissionError:  # a copy, or another user's
        return False
    except InputError:
        return True


def manifest_of(folder: Path, required: bool = False) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        if required:
            raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.")
        return {}
    with suppress(ValueError, AttributeError):
        if (stored := json.loads((folder / MANIFEST).read_bytes())).get("format_version") == FORMAT_VERSION:
            return dict(stored)
    raise InputError(f"out={folder} is not a run of format {FORMAT_VERSION}, which this knowsweep reads.")


def _change(stored: Config, current: Config) -> str | None:
    changes = [
        (key, then.get(key), now.get(key))
        for section, now in current.items()
        if (then := stored.get(section)) is not None
        for key in now | then
        if then.get(key) != now.get(key)
    ]
    changes.sort(key=lambda change: change[0] == _CHECKSUM)  # it says least
    return "{} was {}, not {}".format(*changes[0]) if changes else None
