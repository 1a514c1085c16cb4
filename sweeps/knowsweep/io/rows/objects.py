"""JSON and JSON Lines."""

import json
import re
from operator import itemgetter
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.files import format_of, reading
from knowsweep.io.rows.values import Pairs, Rows, read_bytes

MAX_NESTING = 32
_CONTENT = re.compile(r"[^\s\ufeff]")  # files that were joined have a byte-order mark each


def json_rows(path: Path) -> Rows:
    values = _decode(path)
    # An array may lie in a wrapper, such as {"data": […]}.
    arrays = [value[0][1] if isinstance(value, Pairs) and len(value) == 1 else value for _, value in values]
    if all(type(array) is list for array in arrays):
        yield from enumerate((row for array in arrays for row in array), start=1)
        return
    number = 0
    for line, value in values:
        number = max(line, number + 1)  # it names the row, and several objects may share a line
        yield number, value


def _decode(path: Path) -> list[tuple[int, Any]]:
    """Return each top-level value with the line on which it starts."""
    # Numbers stay as typed: a dose of 0.50 is not the answer "0.5".
    decoder = json.JSONDecoder(object_pairs_hook=Pairs, parse_int=str, parse_float=str)
    content = read_bytes(path)
    with reading(path):
        text = content.decode(json.detect_encoding(content))
    values, end, line = [], 0, 1
    try:
        while found := _CONTENT.search(text, end):
            value, after = decoder.raw_decode(text, found.start())
            values.append((line + text.count("\n", end, found.start()), value))
            end, line = after, line + text.count("\n", end, after)
        if not _is_too_deep([value for _, value in values if isinstance(value, list)]):
            return values
    except ValueError as error:
        hint = ". A table's name must end in .csv, .tsv, .xlsx or .parquet." * ("json" not in format_of(path))
        raise InputError(f"{path} is not JSON or JSON Lines: {error}{hint}") from None
    except RecursionError:
        pass
    raise InputError(f"{path} holds JSON nested deeper than the limit of {MAX_NESTING} levels.")


def _is_too_deep(level: list[Any]) -> bool:
    for _ in range(MAX_NESTING):
        rows = (map(itemgetter(1), each) if isinstance(each, Pairs) else each for each in level)
        level = [child for row in rows for child in row if isinstance(child, list)]
    return bool(level)
