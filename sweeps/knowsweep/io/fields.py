"""Checking the fields of rows, reporting all bad rows at once, and naming the fields that nothing read."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.rows.values import Pairs, Rows, Unreadable, first_few, plain_name, print_note

MAX_TEXT_CHARACTERS = 20_000
_MAX_FAULTS = 20
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTEXT = re.compile(
    r"(?:clinical_|case_|patient_)?(?:context|vignette|scenario|passage)s?(?:_text)?|ctx|paragraph|article"
    r"|(?:clinical|case|patient)_(?:case|description|history|presentation|report|text)"
)
_FLAGS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}
_ID = re.compile(r"id|_id|index|idx|no|number|row|unnamed_0|_index_level_0")


def text_of(value: object) -> str:
    """Return a value's trimmed text, or "" for a null. Raise `ValueError` if it is not valid text."""
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    if not isinstance(value, str):
        raise ValueError(value.reason if isinstance(value, Unreadable) else "must be text")
    if len(value) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"over the limit of {MAX_TEXT_CHARACTERS} characters")
    if not value.isascii() and _SURROGATE.search(value):
        raise ValueError("holds half of a surrogate pair")
    return value.strip("\0").strip().replace("\r\n", "\n")


def checked_text(written: str, value: object, required: bool = True) -> str:
    try:
        text = text_of(value)
    except ValueError as error:
        raise ValueError(f"field {written}: {error}") from None
    if required and not text:
        raise ValueError(f"field {written}: missing or empty")
    return text


def _is_empty(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value == [] or value != value


class Fields(dict[str, Any]):
    """Holds a row's non-empty values by their plain names. A fault raises `ValueError`, naming the field.

    A field counts as read once a method has given its value. A look through `get` or `in` does not count.
    """

    def __init__(self, row: object, aliases: Mapping[str, str] | None = None, within: str = "") -> None:
        if not isinstance(row, Pairs):
            raise ValueError(row.reason if isinstance(row, Unreadable) else "not an object with fields")
        self.columns: dict[str, str] = {}  # how each name was written, empty fields included
        self.notes: list[str] = []  # what was decided about this row, to follow "in 3 rows, "
        self._within, self._read = within, set[str]()
        self._nested: list[Fields] = []
        self.add(row, aliases)

    def add(self, row: Pairs, aliases: Mapping[str, str] | None = None) -> None:
        for written, value in row:
            plain = plain_name(written)
            name = aliases.get(plain, plain) if aliases else plain
            if _is_empty(value):
                self.columns.setdefault(name, written)
                continue
            if name in self:
                earlier = self.columns[name]
                if plain_name(earlier) == plain:
                    value = Unreadable("given twice")
                elif self[name] != value:
                    value = Unreadable(f"differs from {earlier}, which means the same. Keep one")
            self[name], self.columns[name] = value, written

    def written(self, name: str) -> str:
        return self._within + str(self.columns.get(name, name)).strip()

    def take(self, name: str) -> Any:
        self._read.add(name)
        if isinstance(value := self.get(name), Unreadable):
            raise ValueError(f"field {self.written(name)}: {value.reason}")
        return value

    def text(self, name: str, required: bool = True) -> str:
        return checked_text(self.written(name), self.take(name), required)

    def texts(self, name: str) -> list[str]:
        """Return the non-empty texts of a field that holds one text or a list of them."""
        listed = value if type(value := self.take(name)) is list else [value]
        return [text for each in listed if (text := checked_text(self.written(name), each, False))]

    def flag(self, name: str) -> bool:
        if (flag := _FLAGS.get(str(self.take(name) or False).strip().lower())) is None:
            raise ValueError(f"field {self.written(name)}: must be true or false")
        return flag

    def nested(self, written: str, row: object, aliases: Mapping[str, str] | None = None) -> Fields:
        """Wrap an object among the values, so that its unread fields are reported with this row's."""
        if not isinstance(row, Pairs):
            raise ValueError(f"field {written}: must be an object with fields")
        self._nested.append(fields := Fields(row, aliases, f"{written}."))
        fields.notes = self.notes
        return fields

    def context(self, question: str) -> str:
        """Return the text that goes before the question, such as a vignette, unless it is there already."""
        lines = []
        for name in filter(_CONTEXT.fullmatch, self):
            if texts := [text for text in self.texts(name) if text not in question]:
                self.notes.append(f"put the field {self.written(name)} before the question")
                lines += texts
        return "".join(f"{line}\n" for line in lines)

    def unread(self, harmless: re.Pattern[str] | None = None) -> Iterable[tuple[str, str]]:
        """Yield the plain and the written name of each field that was not read and is not `harmless`."""
        for name in self:
            if not (name in self._read or any(each and each.fullmatch(name) for each in (_ID, harmless))):
                yield name, self.written(name) or "(no name)"
        for fields in self._nested:
            yield from fields.unread(harmless)


class SkippedRow(Exception):
    """Raised for a row that rightly gives no record. The message completes "left out 3 rows …"."""


def parse_rows[Parsed](
    path: Path,
    rows: Rows,
    parse: Callable[[Fields], Parsed | None],
    aliases: Mapping[str, str] | None = None,
    harmless: re.Pattern[str] | None = None,
    needs: str = "",
) -> dict[int, Parsed]:
    """Return what `parse` gives for each row, by row number, or raise one error that lists all bad rows.

    The user is told of each field that `parse` did not read, unless its name is known to be `harmless`.
    If the caller says what it `needs`, such as cases, a file that gives nothing is an error too.
    """
    parsed, faults, unread = {}, {}, dict[str, None]()
    notes, skipped = Counter[str](), Counter[str]()
    for number, row in rows:
        try:
            if row and (fields := Fields(row, aliases)):
                if (result := parse(fields)) is not None:
                    parsed[number] = result
                unread |= {written: None for _, written in fields.unread(harmless)}
                notes.update(set(fields.notes))
        except SkippedRow as reason:
            skipped[str(reason)] += 1
        except ValueError as error:
            faults[number] = str(error)
    refuse_rows(path, sorted(faults.items()))
    for text, count in skipped.items():
        print_note(path, f"left out {_count_rows(count)} {text}")
    for text, count in sorted(notes.items()):
        print_note(path, f"in {_count_rows(count)}, {text}")
    if unread:
        print_note(path, f"these fields are not read: {first_few(list(unread), 30)}")
    if needs and not parsed:
        raise InputError(f"{path} holds no {needs}.")
    return parsed


def _count_rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def refuse_rows(path: Path, faults: Sequence[tuple[int, str]]) -> None:
    """If there are `faults`, raise one error with a line for each kind and the rows that have it."""
    rows = defaultdict(list)
    for number, fault in faults:
        rows[fault].append(number)
    lines = [
        f"{path}, row {first}, {fault}" + f" (also row {first_few(others)})" * bool(others)
        for fault, (first, *others) in list(rows.items())[:_MAX_FAULTS]
    ]
    if more := sum(map(len, list(rows.values())[_MAX_FAULTS:])):
        lines.append(f"and faults in {_count_rows(more)} more")
    if lines:
        raise InputError("\n".join(lines))
