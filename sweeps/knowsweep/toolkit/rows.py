"""Rows of named fields from JSON, JSON Lines, CSV, TSV or XLSX, with every value as it was typed."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError

MAX_FILE_BYTES = 200_000_000
SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx")
_TITLE_ROWS = 20
_MAX_COLUMNS = 1000

Rows = Iterator[tuple[int, Any]]  # numbered as the user's editor shows them
IsHeader = Callable[[Sequence[str]], bool]


class Pairs(list[tuple[str, Any]]):
    """An object or a table's row as written, so that a repeated field is seen and not dropped."""


@dataclass(frozen=True)
class Unreadable:
    """In place of a row or a value whose meaning is in doubt."""

    reason: str


def plain_name(written: str) -> str:
    return re.sub(r"[\s_-]+", "_", written.strip().lower())


def read_rows(path: Path, is_header: IsHeader, columns: str) -> Rows:
    """A table starts at the first row whose plain names satisfy `is_header`; `columns` says how."""
    _check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        tables = _sheets(path)
    elif suffix in (".csv", ".tsv"):
        text = _text(path)
        tables = [csv.reader(io.StringIO(text, newline=""), delimiter=each, strict=True) for each in ",;\t|"]
    else:
        return _json_rows(path)
    found = [rows for table in tables if (rows := _below_header(path, enumerate(table, start=1), is_header))]
    if len(found) != 1:
        problem = "more than one sheet" if found else f"no header in its first {_TITLE_ROWS} rows"
        raise InputError(f"{path} has {problem} with {columns}.")
    return found[0]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1_000_000} MB. Split it.")


def _text(path: Path) -> str:
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeError as error:
        raise InputError(f"{path} is not in UTF-8; save it as that. {error}") from None


def _json_rows(path: Path) -> Rows:
    # Numbers stay as typed: a dose of 0.50 is not the answer "0.5".
    decoder = json.JSONDecoder(object_pairs_hook=Pairs, parse_int=str, parse_float=str)
    text, content = _text(path), re.compile(r"\S")
    values, end, line = [], 0, 1
    try:
        while found := content.search(text, end):
            value, after = decoder.raw_decode(text, found.start())
            values.append((line + text.count("\n", end, found.start()), value))
            end, line = after, line + text.count("\n", end, after)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON or JSON Lines: {error}") from None
    is_array = len(values) == 1 and type(values[0][1]) is list
    return enumerate(values[0][1], start=1) if is_array else iter(values)


def _below_header(path: Path, table: Rows, is_header: IsHeader) -> Rows | None:
    for _ in range(_TITLE_ROWS):
        try:
            number, cells = next(table, (0, []))
        except csv.Error:  # a title, or a header read with the wrong separator
            continue
        header = [cell if isinstance(cell, str) else "" for cell in cells]
        if is_header([plain_name(name) for name in header]):
            return _named(path, number, header, table)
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
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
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
