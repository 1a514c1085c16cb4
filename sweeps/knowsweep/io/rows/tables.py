"""Finding a table's header, and naming the cells below it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

from knowsweep.errors import InputError
from knowsweep.io.files import format_of
from knowsweep.io.rows.delimited import TOO_LONG, Delimited, Record, Slips
from knowsweep.io.rows.values import Pairs, Rows, Unreadable, first_few, plain_name, remark
from knowsweep.io.rows.workbooks import Sheet, sheets

_TITLE_ROWS = 20
_NAME_WORDS = 3

type IsHeader = Callable[[Sequence[str]], bool]
type ImpliedHeader = Callable[[Sequence[str]], Sequence[str]]
type Table = Sheet | Delimited


class _Start(NamedTuple):
    skipped: int  # rows, with the header if the table has one
    header: Sequence[str]


def table_rows(
    path: Path, is_header: IsHeader, columns: str, implied: ImpliedHeader | None, any_size: bool
) -> Rows:
    tables: dict[str, Table] = (
        dict(sheets(path))
        if format_of(path) == ".xlsx"
        else {separator: Delimited(path, separator, any_size) for separator in ",;\t|"}
    )
    found = {name: start for name, table in tables.items() if (start := _at_header(table, is_header))}
    if implied and not found:
        found = {name: start for name, table in tables.items() if (start := _at_data(table, implied))}
    if format_of(path) != ".xlsx" and len(found) == len(tables):
        # There is one column, so the header shows no separator.
        separator = "," if format_of(path) == ".csv" else "\t"
        found = {separator: found[separator]}
    if len(found) != 1:
        problem = "more than one sheet" if found else f"no header in its first {_TITLE_ROWS} rows"
        raise InputError(f"{path} has {problem} with {columns}.")
    name, start = found.popitem()
    table = tables.pop(name)
    if isinstance(table, Delimited):
        table = replace(table, spaced=all(name.startswith(" ") for name in start.header[1:] if name))
    elif others := [
        name for name, sheet in tables.items() if isinstance(sheet, list) and any(map(any, sheet))
    ]:
        remark(path, f"read the sheet {name}, and not {first_few(others)}")
    above = islice(_opening(table), max(0, start.skipped - 1))
    if full := [number for number, cells in above if _filled(cells) >= _filled(start.header)]:
        remark(path, f"took what is above the header for a title, and left out row {first_few(full)}")
    return _named(table, start, is_header)


def _texts(cells: Sequence[str | Unreadable] | Unreadable) -> list[str]:
    return [] if isinstance(cells, Unreadable) else [cell if isinstance(cell, str) else "" for cell in cells]


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _opening(table: Table) -> Iterator[tuple[int, list[str]]]:
    return enumerate(map(_texts, islice(table, _TITLE_ROWS)), start=1)


def _at_header(table: Table, is_header: IsHeader) -> _Start | None:
    starts = (_Start(*row) for row in _opening(table) if is_header(list(map(plain_name, row[1]))))
    return next(starts, None)


def _at_data(table: Table, implied: ImpliedHeader) -> _Start | None:
    for number, cells in _opening(table):
        if header := implied(cells):
            return _Start(number - 1, header)
        if _filled(cells) > 3:  # no title: a bad first row must not be dropped
            break
    return None


def _named(table: Table, start: _Start, is_header: IsHeader) -> Rows:
    """Files that were joined have a header each, and the columns need not keep their order."""
    rows = islice(enumerate(table, start=1), start.skipped, None)
    header: Sequence[str] | None = start.header
    while current := header:
        header, names = None, list(map(plain_name, current))
        width = max(index for index, name in enumerate(current) if name.strip()) + 1
        needed = next((count for count in range(width) if is_header(names[:count])), width)
        slips = Slips(table, len(current), width, needed) if isinstance(table, Delimited) else None
        for number, cells in rows:
            if isinstance(cells, Unreadable):
                yield number, cells
            elif _is_another_header(texts := _texts(cells), names, is_header):
                header = texts
                break
            elif any(str(cell).strip() for cell in cells[width:]):
                yield number, TOO_LONG
            elif any(str(cell).strip() for cell in cells):
                if slips and isinstance(cells, Record):
                    slips.see(number, cells)
                yield number, Pairs(zip(current, chain(cells, repeat("")), strict=False))
        yield from slips.found() if slips else ()


def _is_another_header(cells: Sequence[str], names: Sequence[str], is_header: IsHeader) -> bool:
    """A question whose options are `stem`, `A` and `B` is none."""
    return all(
        (len(cell.split(maxsplit=_NAME_WORDS)) <= _NAME_WORDS and "?" not in cell)
        or plain_name(cell) in names
        for cell in cells
    ) and is_header(list(map(plain_name, cells)))
