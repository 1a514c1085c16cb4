"""The sheets of an XLSX workbook, with each cell as it is shown."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

import openpyxl
from openpyxl.worksheet.cell_range import CellRange

from knowsweep.errors import InputError
from knowsweep.io.rows.values import MAX_COLUMNS, Sheet, Unreadable, as_written, check_size, read_bytes

_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-Fa-f])_")
_UNCOMPUTED = Unreadable("holds a formula that was never computed. Open the workbook and save it again")


def read_sheets(path: Path) -> dict[str, Sheet]:
    content = io.BytesIO(read_bytes(path))
    try:
        check_size(path, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        return {sheet.title: _cells(sheet) for sheet in book.worksheets}
    except (zipfile.BadZipFile, LookupError, ValueError, SyntaxError, OSError, zlib.error) as error:
        raise InputError(f"{path} is not an XLSX workbook: {error}") from None


def _cells(sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs write wrong ones
    rows = [list(map(_text, row[:MAX_COLUMNS])) for row in sheet.iter_rows()]

    def put(row: int, column: int, value: str | Unreadable) -> None:
        if column <= MAX_COLUMNS:
            rows[row - 1] += [""] * (column - len(rows[row - 1]))
            rows[row - 1][column - 1] = value

    # Read-only openpyxl shows uncomputed formulas and merged cells as empty, and its other mode builds every
    # cell of a range. So both are found in the sheet's XML, to which only this private call leads.
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and element.find("{*}f") is not None and element.get("r"):
                if not element.findtext("{*}v") and element.get("t") != "str":
                    put(*CellRange(element.attrib["r"]).top[0], _UNCOMPUTED)
            elif tag == "mergeCell":  # as when several questions share one vignette
                column, top, _, bottom = CellRange(element.attrib["ref"]).bounds
                for row in range(top + 1, min(bottom, len(rows)) + 1):
                    if any(rows[row - 1]) and len(rows[top - 1]) >= column:
                        put(row, column, rows[top - 1][column - 1])
            elif tag == "row":
                element.clear()
    return rows


def _text(cell: Any) -> str | Unreadable:
    if cell.value is None or cell.data_type in ("s", "inlineStr"):
        return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), cell.value or "")
    if cell.data_type == "b":
        return str(cell.value).upper()
    is_whole = cell.number_format == "0" and isinstance(cell.value, int)
    if cell.data_type == "n" and (is_whole or cell.number_format in ("General", "@")):
        return str(as_written(cell.value))
    # Such as 7 shown as 007, or 1/2 turned into a date.
    return Unreadable(
        f"holds {cell.value}, which the sheet may show otherwise. Format the cell as text and retype it"
    )
