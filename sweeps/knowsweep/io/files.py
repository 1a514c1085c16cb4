"""Hashes, compressed files and atomic writes."""

import gzip
import hashlib
import io
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import IO, TextIO, cast

from knowsweep.errors import InputError

_COMPRESSED: dict[str, Callable[..., object]] = {".gz": gzip.open, ".zst": zstd.open}


def digest(*content: object) -> str:
    """Return a stable SHA-256 of JSON-like content."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def seed_from(*content: object) -> int:
    """Derive a seed from `content` alone, so that it does not depend on batch, shard or worker."""
    return int(digest(*content)[:15], 16)


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def format_of(path: Path) -> str:
    """Return the file's suffix in lower case, passing over that of any compression."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path).suffix.lower()


def packaged_file(package: str, path: str) -> Path:
    """Locate a file without importing its package: some load data, or a file in the home, on import."""
    return Path(str(distribution(package).locate_file(path)))


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], _COMPRESSED.get(path.suffix.lower(), open)(path, "rb"))


def open_text(path: Path, errors: str = "strict", newline: str | None = None) -> TextIO:
    with open_bytes(path) as stream:
        encoding = json.detect_encoding(stream.read(4))
    return io.TextIOWrapper(open_bytes(path), encoding, errors, newline)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to open, decompress or decode the file into an `InputError`."""
    try:
        yield
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not in UTF-8; save it as that. {error}") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, never a part, even after the machine fails."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            with suppress(FileNotFoundError):  # a file that was private stays so
                shutil.copymode(path, partial)
            stream.write(content.encode() if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
