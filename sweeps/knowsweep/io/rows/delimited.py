"""CSV and TSV, and the quoting mistakes that leave such a file well-formed but wrong."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from knowsweep.io.files import open_text, reading
from knowsweep.io.rows.values import MAX_FILE_BYTES, Rows, Unreadable, check_size

TOO_LONG = Unreadable("has more cells than the header. Quote text that holds the separator")
_MERGED = Unreadable("has a quotation mark that takes in the rows below. Remove it, or save the file as XLSX")
_CUT = Unreadable(
    "seems to be cut at a separator within its text. Quote that text, or remove the space that opens a cell"
)
_LINE_END = re.compile(r"[\r\n]+")


class Record(list[str]):
    raw: str  # the text that the cells came from, with its quotation marks


@dataclass(frozen=True)
class CsvFile:
    path: Path
    separator: str
    any_size: bool
    spaced: bool = False  # a space follows each separator

    def __iter__(self) -> Iterator[Record | Unreadable]:
        raw: list[str] = []

        def lines() -> Iterator[str]:
            size = 0
            with reading(self.path), open_text(self.path, newline="") as stream:
                while line := stream.readline(MAX_FILE_BYTES + 1):
                    size = len(line) + (0 if self.any_size else size)
                    check_size(self.path, size)
                    # Files that were joined have a byte-order mark each.
                    raw.append(line if raw else line.removeprefix("\ufeff"))
                    yield raw[-1]

        reader = csv.reader(lines(), delimiter=self.separator, strict=True, skipinitialspace=self.spaced)
        while True:
            raw.clear()
            try:
                record = Record(next(reader))
                record.raw = "".join(raw).rstrip("\r\n")
                yield record
            except csv.Error as error:
                yield Unreadable(f"{error}. Check its quotation marks")
            except StopIteration:
                return


class QuotingChecker:
    """Checks the records below one header, which has `width` columns and needs the first `needed`.

    An unquoted separator moves the later cells to the right. Where the last column may be empty, they still
    fit, and only the other records tell that mistake from a stray space.
    """

    def __init__(self, table: CsvFile, header: int, width: int, needed: int) -> None:
        self._separator, self._header, self._width, self._needed = table.separator, header, width, needed
        self._in_prose = table.separator in ",;" and not table.spaced  # where a space follows it
        self._between_cells = re.compile(re.escape(table.separator) + "(?! )" * self._in_prose)
        self._records, self._shortest = 0, header + MAX_FILE_BYTES
        self._quotes_separators = self._leaves_last_empty = False
        self._merged: list[int] = []
        self._overlong: dict[int, list[int]] = defaultdict(list)  # by length
        self._cut: dict[int, list[int]] = defaultdict(list)  # by column

    def check(self, number: int, record: Record) -> None:
        has_quoted_separator = record.raw.count(self._separator) >= len(record)
        if has_quoted_separator and self._is_several_rows(record):
            self._merged.append(number)
        if self._needed >= self._width:
            return
        ends_empty = len(record) >= self._width and not record[self._width - 1].strip()
        self._records, self._shortest = self._records + 1, min(self._shortest, len(record))
        self._quotes_separators |= has_quoted_separator
        self._leaves_last_empty |= ends_empty
        if len(record) > self._header:
            self._overlong[len(record)].append(number)
        if self._in_prose and not (ends_empty and len(record) == self._header):
            for column, (left, right) in enumerate(pairwise(record)):
                if _is_one_phrase(left, right) and f"{left}{self._separator}{right}" in record.raw:
                    self._cut[column].append(number)

    def faults(self) -> Rows:
        yield from ((number, _MERGED) for number in self._merged)
        for length, numbers in self._overlong.items():
            yield from ((number, TOO_LONG) for number in numbers if length > self._shortest)
        # A program writes every cell of a record, and quotes each separator.
        might_fit = self._leaves_last_empty or self._records == 1
        if self._shortest < self._width or (might_fit and not self._quotes_separators):
            for numbers in self._cut.values():
                if len(numbers) <= max(2, self._records / 2):  # more is a style, like `a, b` on every row
                    yield from ((number, _CUT) for number in numbers)

    def _is_several_rows(self, record: Record) -> bool:
        """Tell whether the record's lines, read without quoting, would each make a row."""
        counts = [len(self._between_cells.split(line)) for line in _LINE_END.split(record.raw)]
        return (
            any(_LINE_END.search(cell) and self._between_cells.search(cell) for cell in record)
            and '""' not in record.raw  # so it was quoted on purpose
            and all(count in (len(record), self._width, self._header) for count in counts)
        )


def _is_one_phrase(left: str, right: str) -> bool:
    """Tell whether two cells look like one phrase or number, such as `If so, why` or `1,000`."""
    if right.startswith(" "):
        return bool(right.strip() and left[-1:].strip(" ?:"))
    return right.startswith("000") and left[-1:].isdigit() and not right[3:4].isdigit()
