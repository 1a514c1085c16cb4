"""Writes files whose names the user did not give, without replacing any of theirs."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.io.artefacts import cache_folder
from knowsweep.io.files import digest, file_digest, write_atomically


def write_outputs(files: Mapping[Path, bytes], named: Path | None = None) -> None:
    """Write `files`, or none of them if that would replace one that is not as an earlier call left it.

    The file that the user `named`, if it is among them, is replaced whatever it holds.
    """
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in files.items() if path != named}
    for path in filter(Path.exists, hashes):
        receipt = _receipt(path)
        known = (hashes[path], receipt.read_text() if receipt.exists() else None)
        if not path.is_file() or file_digest(path) not in known:
            raise InputError(
                f"This would overwrite {path}, which is not as knowsweep wrote it. "
                "Move it away, or choose another out."
            )
    for path, content in files.items():
        write_atomically(path, content)
        if path != named:
            write_atomically(_receipt(path), hashes[path])


def _receipt(path: Path) -> Path:
    return cache_folder() / "written-v1" / digest(str(path.resolve()))
