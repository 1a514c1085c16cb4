"""Finding a table's header, and naming the cells below it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

from knowsweep.errors import InputError
from knowsweep.io.files import format_of
from knowsweep.io.rows.delimited import TOO_LONG, CsvFile, QuotingChecker, Record
from knowsweep.io.rows.values import Pairs, Rows, Sheet, Unreadable, first_few, plain_name, print_note

_TITLE_ROWS = 20
_NAME_WORDS = 3

type IsHeader = Callable[[Sequence[str]], bool]
type ImpliedHeader = Callable[[Sequence[str]], Sequence[str]]
type Table = Sheet | CsvFile


class _Start(NamedTuple):
    skipped: int  # rows, with the header if the table has one
    header: Sequence[str]


def table_rows(
    path: Path, is_header: IsHeader, columns: str, implied: ImpliedHeader | None, any_size: bool
) -> Rows:
    tables = _candidate_tables(path, any_size)
    found = {name: start for name, table in tables.items() if (start := _find_header(table, is_header))}
    if implied and not found:
        found = {name: start for name, table in tables.items() if (start := _infer_header(table, implied))}
    if format_of(path) != ".xlsx" and len(found) == len(tables):
        # There is one column, so the header shows no separator.
        separator = "," if format_of(path) == ".csv" else "\t"
        found = {separator: found[separator]}
    if len(found) != 1:
        problem = "more than one sheet" if found else f"no header in its first {_TITLE_ROWS} rows"
        raise InputError(f"{path} has {problem} with {columns}.")
    name, start = found.popitem()
    table = tables.pop(name)
    if isinstance(table, CsvFile):
        table = replace(table, spaced=all(name.startswith(" ") for name in start.header[1:] if name))
    elif others := [name for name, each in tables.items() if isinstance(each, list) and any(map(any, each))]:
        print_note(path, f"read the sheet {name}, and not {first_few(others)}")
    above = islice(_first_rows(table), max(0, start.skipped - 1))
    if full := [number for number, cells in above if _filled(cells) >= _filled(start.header)]:
        print_note(path, f"took what is above the header for a title, and left out row {first_few(full)}")
    return _rows_below(table, start, is_header)


def _candidate_tables(path: Path, any_size: bool) -> dict[str, Table]:
    if format_of(path) != ".xlsx":
        return {separator: CsvFile(path, separator, any_size) for separator in ",;\t|"}
    from knowsweep.io.rows.workbooks import read_sheets  # noqa: PLC0415 (openpyxl is slow to import)

    return dict(read_sheets(path))


def _texts(cells: Sequence[str | Unreadable] | Unreadable) -> list[str]:
    return [] if isinstance(cells, Unreadable) else [cell if isinstance(cell, str) else "" for cell in cells]


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _first_rows(table: Table) -> Iterator[tuple[int, list[str]]]:
    return enumerate(map(_texts, islice(table, _TITLE_ROWS)), start=1)


def _find_header(table: Table, is_header: IsHeader) -> _Start | None:
    return next((_Start(*row) for row in _first_rows(table) if is_header([*map(plain_name, row[1])])), None)


def _infer_header(table: Table, implied: ImpliedHeader) -> _Start | None:
    for number, cells in _first_rows(table):
        if header := implied(cells):
            return _Start(number - 1, header)
        if _filled(cells) > 3:  # no title: a bad first row must not be dropped
            break
    return None


def _rows_below(table: Table, start: _Start, is_header: IsHeader) -> Rows:
    """Name the cells below the header. A later header, as in joined files, names the rows below it."""
    rows = islice(enumerate(table, start=1), start.skipped, None)
    header: Sequence[str] | None = start.header
    while current := header:
        header, names = None, list(map(plain_name, current))
        width = max(index for index, name in enumerate(current) if name.strip()) + 1
        needed = next((count for count in range(width) if is_header(names[:count])), width)
        checker = QuotingChecker(table, len(current), width, needed) if isinstance(table, CsvFile) else None
        for number, cells in rows:
            if isinstance(cells, Unreadable):
                yield number, cells
            elif _is_another_header(texts := _texts(cells), names, is_header):
                header = texts
                break
            elif any(str(cell).strip() for cell in cells[width:]):
                yield number, TOO_LONG
            elif any(str(cell).strip() for cell in cells):
                if checker and isinstance(cells, Record):
                    checker.check(number, cells)
                yield number, Pairs(zip(current, chain(cells, repeat("")), strict=False))
        yield from checker.faults() if checker else ()


def _is_another_header(cells: Sequence[str], names: Sequence[str], is_header: IsHeader) -> bool:
    """A header holds only short names, so a question with the options `stem`, `A` and `B` is not one."""
    texts = (cell for cell in cells if "?" in cell or len(cell.split(maxsplit=_NAME_WORDS)) > _NAME_WORDS)
    return all(plain_name(text) in names for text in texts) and is_header(list(map(plain_name, cells)))
