"""Checking the fields of rows, and reporting all bad rows at once."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.toolkit.rows import Pairs, Rows, Unreadable, plain_name

MAX_TEXT_CHARACTERS = 20_000
_MAX_FAULTS = 200


def text_of(value: object) -> str:
    """A field's text, trimmed and empty if it is null. Raises `ValueError` with the reason if it has none."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(value.reason if isinstance(value, Unreadable) else "must be text")
    if len(value) > MAX_TEXT_CHARACTERS:
        raise ValueError(f"over the limit of {MAX_TEXT_CHARACTERS} characters")
    if re.search("[\ud800-\udfff]", value):
        raise ValueError("holds half of a surrogate pair")
    return value.strip().replace("\r\n", "\n")


class Fields(dict[str, Any]):
    """A row's values by their plain names. Its methods raise `ValueError`, naming the field."""

    @classmethod
    def of(cls, row: object, aliases: Mapping[str, str] | None = None) -> Fields:
        if not isinstance(row, Pairs):
            raise ValueError(row.reason if isinstance(row, Unreadable) else "not an object with fields")
        fields = cls()
        for written, value in row:
            name = (aliases or {}).get(plain := plain_name(written), plain)
            if name and value is not None and not (isinstance(value, str) and not value.strip()):
                if name in fields:
                    raise ValueError(f"field {written}: given twice")
                fields[name] = value
        return fields

    def text(self, name: str, required: bool = True) -> str:
        try:
            text = text_of(self.get(name))
        except ValueError as error:
            raise ValueError(f"field {name}: {error}") from None
        if required and not text:
            raise ValueError(f"field {name}: missing or empty")
        return text


def parse_rows[Parsed](
    path: Path, rows: Rows, parse: Callable[[Fields], Parsed], aliases: Mapping[str, str] | None = None
) -> dict[int, Parsed]:
    """Each row that is not empty, by its number, or one error that lists all on which `parse` raised."""
    parsed, faults, number = {}, [], 0
    for line, row in rows:
        number = max(line, number + 1)  # several JSON objects may share a line
        try:
            if row and (fields := Fields.of(row, aliases)):
                parsed[number] = parse(fields)
        except ValueError as error:
            faults.append((number, str(error)))
    refuse_rows(path, faults)
    return parsed


def refuse_rows(path: Path, faults: Sequence[tuple[int, str]]) -> None:
    if faults:
        lines = [f"{path}, row {number}, {fault}" for number, fault in faults[:_MAX_FAULTS]]
        more = [f"and {len(faults) - _MAX_FAULTS} more rows"] * (len(faults) > _MAX_FAULTS)
        raise InputError("\n".join(lines + more))
