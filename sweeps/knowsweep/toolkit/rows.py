"""Rows of named fields from JSON, JSON Lines, CSV, TSV or XLSX, with every value as it was typed."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.toolkit.files import open_bytes

MAX_FILE_BYTES = 200_000_000
MAX_NESTING = 32
SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx")
_TABLES = (".csv", ".tsv", ".sif", ".xlsx")
_TITLE_ROWS = 20
_MAX_COLUMNS = 1000

type Rows = Iterator[tuple[int, Any]]  # numbered as the user's editor shows them
type IsHeader = Callable[[Sequence[str]], bool]
type ImpliedHeader = Callable[[Sequence[str]], Sequence[str]]


class Pairs(list[tuple[str, Any]]):
    """An object or a table's row as written, so that a repeated field is seen and not dropped."""


@dataclass(frozen=True)
class Unreadable:
    """In place of a row or a value whose meaning is in doubt."""

    reason: str


@lru_cache(maxsize=_MAX_COLUMNS)
def plain_name(written: str) -> str:
    return re.sub(r"[\s_-]+", "_", written.strip().lower())


def read_rows(path: Path, is_header: IsHeader, columns: str, implied: ImpliedHeader | None = None) -> Rows:
    """A table starts at the first row whose plain names satisfy `is_header`; `columns` says how.

    Failing that, it starts at the first row for which a header is `implied`.
    """
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    _check_size(path, path.stat().st_size)
    if Path(path.name.lower().removesuffix(".gz")).suffix not in _TABLES:
        return _json_rows(path)
    found = [rows for table in _tables(path) if (rows := _below_header(path, table, is_header))]
    if implied and not found:
        found = [rows for table in _tables(path) if (rows := _without_header(path, table, implied))]
    if len(found) != 1:
        problem = "more than one sheet" if found else f"no header in its first {_TITLE_ROWS} rows"
        raise InputError(f"{path} has {problem} with {columns}.")
    return found[0]


def _tables(path: Path) -> list[Rows]:
    """Each way of reading it: by sheet, or by separator."""
    if path.suffix.lower() == ".xlsx":
        return [enumerate(sheet, start=1) for sheet in _sheets(path)]
    text = _text(path)
    return [
        enumerate(csv.reader(io.StringIO(text, newline=""), delimiter=each, strict=True), start=1)
        for each in ",;\t|"
    ]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1_000_000} MB. Split it.")


def _text(path: Path) -> str:
    try:
        with open_bytes(path) as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        _check_size(path, len(content))
        return content.decode(json.detect_encoding(content))
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except UnicodeError as error:
        raise InputError(f"{path} is not in UTF-8; save it as that. {error}") from None


def _json_rows(path: Path) -> Rows:
    # Numbers stay as typed: a dose of 0.50 is not the answer "0.5".
    decoder = json.JSONDecoder(object_pairs_hook=Pairs, parse_int=str, parse_float=str)
    text, content = _text(path), re.compile(r"\S")
    values: Any = []
    end, line = 0, 1
    try:
        while found := content.search(text, end):
            value, after = decoder.raw_decode(text, found.start())
            values.append((line + text.count("\n", end, found.start()), value))
            end, line = after, line + text.count("\n", end, after)
    except ValueError as error:
        raise InputError(f"{path} is not JSON or JSON Lines: {error}") from None
    except RecursionError:
        values = None
    if values is None or _is_too_deep([value for _, value in values]):
        raise InputError(f"{path} holds JSON nested deeper than the limit of {MAX_NESTING} levels.")
    is_array = len(values) == 1 and type(values[0][1]) is list
    return enumerate(values[0][1], start=1) if is_array else iter(values)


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


def _opening(table: Rows) -> Iterator[tuple[int, list[str]]]:
    for _ in range(_TITLE_ROWS):
        try:
            number, cells = next(table, (0, []))
        except csv.Error:  # a title, or a header read with the wrong separator
            continue
        yield number, [cell if isinstance(cell, str) else "" for cell in cells]


def _below_header(path: Path, table: Rows, is_header: IsHeader) -> Rows | None:
    for number, header in _opening(table):
        if is_header([plain_name(name) for name in header]):
            return _named(path, number, header, table)
    return None


def _without_header(path: Path, table: Rows, implied: ImpliedHeader) -> Rows | None:
    for number, cells in _opening(table):
        if header := implied(cells):
            return _named(path, number, header, chain([(number, cells)], table))
        if sum(bool(cell.strip()) for cell in cells) > 3:  # no title: a bad first row must not be dropped
            break
    return None


def _named(path: Path, number: int, header: Sequence[str], table: Rows) -> Rows:
    width = max(index for index, name in enumerate(header) if name.strip()) + 1
    try:
        for number, cells in table:
            if any(str(cell).strip() for cell in cells[width:]):
                yield (
                    number,
                    Unreadable("has more cells than the header. Quote text that holds the separator"),
                )
            elif [str(cell) for cell in cells] != header:  # files that were joined repeat it
                yield number, Pairs(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}. Check its quotation marks.") from None


def _sheets(path: Path) -> list[Iterable[Sequence[Any]]]:
    import openpyxl

    content = io.BytesIO(path.read_bytes())
    try:
        _check_size(path, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        sheets: list[Any] = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # some programs write wrong ones
        return [[list(map(_cell_text, row[:_MAX_COLUMNS])) for row in sheet.iter_rows()] for sheet in sheets]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, zlib.error) as error:
        raise InputError(f"{path} is not an XLSX workbook: {error}") from None


def _cell_text(cell: Any) -> str | Unreadable:
    if cell.value is None or cell.data_type in ("s", "inlineStr"):
        return cell.value or ""
    if cell.data_type == "b":
        return str(cell.value).upper()
    if cell.data_type == "n" and cell.number_format in ("General", "@"):
        return f"{cell.value:.15g}"
    # Such as 7 shown as 007, or 1/2 turned into a date.
    return Unreadable(
        f"holds {cell.value}, which the sheet may show otherwise. Format the cell as text and retype it"
    )
