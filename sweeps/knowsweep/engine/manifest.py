"""Claiming and locking a run folder, and binding it to one sweep."""

import json
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from knowsweep.engine.store import JOURNAL, RunFolder
from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.settings import Config

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LIBRARIES = ("knowsweep", "torch", "transformers", "accelerate", "ray", "hydra-core", "optuna", "wandb")
_CHECKSUM = "the grid's checksum"


@dataclass(frozen=True)
class Binding:
    """What every command on one run folder must have in common."""

    sections: Config
    code: Mapping[str, str]  # the hash of each class of the user's own
    classes_of_trial: Callable[[str], Sequence[str]]


def library_versions() -> dict[str, str]:
    """Of those that are installed: a cluster's head node may have no torch."""
    versions = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def claim(folder: Path) -> None:
    """Create the folder, unless it holds something of the user's."""
    _require_no_stranger(folder)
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


def require_usable(folder: Path, binding: Binding) -> None:
    """Refuse what `open_run` would, without writing."""
    _require_no_stranger(folder)
    if (folder / "trials").exists():
        stored = manifest_of(folder)
        if change := _change(stored, binding.sections):
            raise InputError(f"out={folder} holds a run in which {change}. Choose another out.")
        _outdated_trials(folder, stored, binding)


@contextmanager
def open_run(folder: Path, binding: Binding) -> Iterator[RunFolder]:
    """Start a run, or continue one whose manifest has the same `binding`."""
    claim(folder)
    with locked(folder):
        require_usable(folder, binding)
        stored = manifest_of(folder)
        # After a change nothing has finished, so the user may mend a setting and keep the name.
        if not stored or _change(stored, binding.sections):
            (folder / JOURNAL).unlink(missing_ok=True)
            stored = {"format_version": FORMAT_VERSION, "id": uuid.uuid4().hex, **binding.sections}
            stored["libraries"] = library_versions()
        if stored.get("code") != binding.code:
            for trial in _outdated_trials(folder, stored, binding):
                shutil.rmtree(trial / "shards", ignore_errors=True)
            write_atomically(folder / MANIFEST, json.dumps(stored | {"code": binding.code}, indent=2))
        yield RunFolder(folder, stored.get("id", str(folder)))


def _outdated_trials(folder: Path, stored: Config, binding: Binding) -> list[Path]:
    """Those that ran on code which has since changed. All must have failed: mending a fault is a change.

    A manifest without a hash, as the first release wrote them, takes the present code for its own.
    """
    changed = {name for name, then in stored.get("code", {}).items() if binding.code.get(name) != then}
    statuses, outdated = RunFolder(folder).statuses if changed else {}, []
    for trial in sorted(folder.glob("trials/[0-9]*/")) if changed else ():
        if used := changed.intersection(binding.classes_of_trial(trial.name)):
            if statuses.get(trial.name) != "failed":
                raise InputError(
                    f"out={folder} holds a run in which trial {trial.name} ran on other code of "
                    f"{min(used)}. Choose another out, or undo the change."
                )
            outdated.append(trial)
    return outdated


def _require_no_stranger(folder: Path) -> None:
    if not manifest_of(folder) and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"out={folder} already holds something that is not a run. Choose another.")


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
        stored = json.loads((folder / MANIFEST).read_bytes())
        if stored.get("format_version") == FORMAT_VERSION and "settings" in stored:
            return dict(stored)
    raise InputError(f"out={folder} is not a run of format {FORMAT_VERSION}, which this knowsweep reads.")


def _change(stored: Config, current: Config) -> str | None:
    changes = [
        (key, then.get(key), now.get(key))
        for section, now in json.loads(json.dumps(current)).items()
        if (then := stored.get(section)) is not None
        for key in now | then
        if then.get(key) != now.get(key)
    ]
    changes.sort(key=lambda change: change[0] == _CHECKSUM)  # it says least
    return "{} was {}, not {}".format(*changes[0]) if changes else None
