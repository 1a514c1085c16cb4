"""JSON and JSON Lines."""

import json
import re
from operator import itemgetter
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.files import format_of, reading
from knowsweep.io.rows.values import Pairs, Rows, content_of

MAX_NESTING = 32
_CONTENT = re.compile(r"[^\s\ufeff]")  # files that were joined have a byte-order mark each


def json_rows(path: Path) -> Rows:
    values = _values(path)
    if values is None or _is_too_deep([value for _, value in values]):
        raise InputError(f"{path} holds JSON nested deeper than the limit of {MAX_NESTING} levels.")
    arrays = [_unwrapped(value) for _, value in values]
    if all(type(array) is list for array in arrays):
        yield from enumerate((row for array in arrays for row in array), start=1)
        return
    number = 0
    for line, value in values:
        number = max(line, number + 1)  # it names the row, and several objects may share a line
        yield number, value


def _values(path: Path) -> list[tuple[int, Any]] | None:
    """Each with its line."""
    # Numbers stay as typed: a dose of 0.50 is not the answer "0.5".
    decoder = json.JSONDecoder(object_pairs_hook=Pairs, parse_int=str, parse_float=str)
    content = content_of(path)
    with reading(path):
        text = content.decode(json.detect_encoding(content))
    values, end, line = [], 0, 1
    try:
        while found := _CONTENT.search(text, end):
            value, after = decoder.raw_decode(text, found.start())
            values.append((line + text.count("\n", end, found.start()), value))
            end, line = after, line + text.count("\n", end, after)
    except ValueError as error:
        hint = ". A table's name must end in .csv, .tsv, .xlsx or .parquet." * ("json" not in format_of(path))
        raise InputError(f"{path} is not JSON or JSON Lines: {error}{hint}") from None
    except RecursionError:
        return None
    return values


def _unwrapped(value: Any) -> Any:
    """The array in such as `{"data": […]}`."""
    return value[0][1] if isinstance(value, Pairs) and len(value) == 1 else value


def _is_too_deep(level: list[Any]) -> bool:
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, list)
            for child in (map(itemgetter(1), parent) if isinstance(parent, Pairs) else parent)
            if isinstance(child, list)
        ]
    return bool(level)
