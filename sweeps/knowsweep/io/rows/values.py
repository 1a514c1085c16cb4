"""The types and helpers that the readers of all formats share."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.files import open_bytes, reading

MAX_FILE_BYTES = 200_000_000
MAX_COLUMNS = 1000

type Rows = Iterator[tuple[int, Any]]  # numbered as the user's editor shows them
type Sheet = list[list[str | Unreadable]]


class Pairs(list[tuple[str, Any]]):
    """Holds an object or a table's row as (name, value) pairs, so that a repeated field is not lost."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a row or a value whose meaning is in doubt."""

    reason: str


@lru_cache(maxsize=MAX_COLUMNS)
def plain_name(written: str) -> str:
    """`Target (new)` is `target_new`. A leading underscore stays, since `_id` often stands beside `id`."""
    return "_".join(re.findall(r"[^\W_]+|^(?=_)", written.lower()))


def as_written(value: Any) -> Any:
    """Convert Python values to the form that the readers give: objects as pairs, and numbers as text."""
    if isinstance(value, Mapping | Pairs):
        pairs = value.items() if isinstance(value, Mapping) else value
        return Pairs((str(name), as_written(each)) for name, each in pairs)
    if isinstance(value, list | tuple):
        return list(map(as_written, value))
    if isinstance(value, float):  # to the 15 digits that a spreadsheet shows, and with no exponent
        return None if math.isnan(value) else f"{Decimal(f'{value:.15g}'):f}"
    return str(value) if isinstance(value, int | Decimal) and not isinstance(value, bool) else value


def check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1_000_000} MB. Split it.")


def read_bytes(path: Path) -> bytes:
    with reading(path), open_bytes(path) as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    check_size(path, len(content))
    return content


def print_note(path: Path, text: str) -> None:
    """Tell the user what a reader left out or decided."""
    print(f"{path}: {text}.", file=sys.stderr)


def first_few(names: Sequence[object], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(map(str, names[:most])) + more
