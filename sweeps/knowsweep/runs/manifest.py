"""Claims and locks a run folder, and binds it to one sweep through its manifest."""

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

from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.runs.folder import JOURNAL, RunFolder
from knowsweep.settings import Config

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LIBRARIES = ("knowsweep", "torch", "transformers", "accelerate", "ray", "hydra-core", "optuna", "wandb")
CHECKSUM = "the grid's checksum"


@dataclass(frozen=True)
class RunIdentity:
    """What every command on one run folder must have in common."""

    sections: Config
    code: Mapping[str, str]  # the hash of each class of the user's own
    classes_of_trial: Callable[[str], Sequence[str]]


def library_versions() -> dict[str, str]:
    """List the versions of the libraries that are installed: a cluster's head node may have no torch."""
    versions = {}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def claim(folder: Path) -> None:
    """Create the folder, unless it holds something of the user's."""
    _refuse_foreign_folder(folder)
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


def require_usable(folder: Path, identity: RunIdentity) -> None:
    """Refuse what `open_run` would, without writing."""
    _refuse_foreign_folder(folder)
    if (folder / "trials").exists():
        stored = manifest_of(folder)
        if change := _change(stored, identity.sections):
            raise InputError(f"out={folder} holds a run in which {change}. Choose another out.")
        _outdated_trials(folder, stored, identity)


@contextmanager
def open_run(folder: Path, identity: RunIdentity) -> Iterator[RunFolder]:
    """Start a run, or continue one whose manifest has the same `identity`."""
    claim(folder)
    with locked(folder):
        require_usable(folder, identity)
        stored = manifest_of(folder)
        # After a change nothing has finished, so the user may mend a setting and keep the name.
        if not stored or _change(stored, identity.sections):
            (folder / JOURNAL).unlink(missing_ok=True)
            stored = {"format_version": FORMAT_VERSION, "id": uuid.uuid4().hex, **identity.sections}
            stored["libraries"] = library_versions()
        if stored.get("code") != identity.code:
            for trial in _outdated_trials(folder, stored, identity):
                shutil.rmtree(trial / "shards", ignore_errors=True)
            write_atomically(folder / MANIFEST, json.dumps(stored | {"code": identity.code}, indent=2))
        yield RunFolder(folder, stored.get("id", str(folder)))


def _outdated_trials(folder: Path, stored: Config, identity: RunIdentity) -> list[Path]:
    """Find the trials that ran on code which has since changed, and refuse unless all of them failed.

    A manifest without a hash, as the first release wrote them, takes the present code for its own.
    """
    changed = {name for name, then in stored.get("code", {}).items() if identity.code.get(name) != then}
    statuses, outdated = RunFolder(folder).statuses if changed else {}, []
    for trial in sorted(folder.glob("trials/[0-9]*/")) if changed else ():
        if used := changed.intersection(identity.classes_of_trial(trial.name)):
            if statuses.get(trial.name) != "failed":
                raise InputError(
                    f"out={folder} holds a run in which trial {trial.name} ran on other code of "
                    f"{min(used)}. Choose another out, or undo the change."
                )
            outdated.append(trial)
    return outdated


def _refuse_foreign_folder(folder: Path) -> None:
    if not manifest_of(folder) and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"out={folder} already holds something that is not a run. Choose another.")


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
    changes.sort(key=lambda change: change[0] == CHECKSUM)  # it says least
    return "{} was {}, not {}".format(*changes[0]) if changes else None
