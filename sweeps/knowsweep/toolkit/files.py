"""Hashes and atomic writes."""

import gzip
import hashlib
import io
import json
import os
import uuid
from pathlib import Path
from typing import IO, TextIO, cast


def digest(*content: object) -> str:
    """A stable SHA-256 of JSON-like content."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def seed_from(*content: object) -> int:
    """A seed that depends on `content` alone, and so not on batch, shard or worker."""
    return int(digest(*content)[:15], 16)


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def open_bytes(path: Path) -> IO[bytes]:
    """Unpacked, if its name ends in .gz."""
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path, errors: str = "strict") -> TextIO:
    return io.TextIOWrapper(open_bytes(path), "utf-8-sig", errors)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never a part, even after the machine fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
