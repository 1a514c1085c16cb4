"""Brings a file's columns to our names, by the user's `dataset.columns` or by a published layout."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, Self

from knowsweep.io.rows.values import Pairs, plain_name
from knowsweep.presets import conf_table
from knowsweep.settings import Settings

# By our field: a column, a dotted path into one, a text with those in braces, or a list of any of these.
type Columns = Mapping[str, str | tuple[str, ...]]
_SLOT = re.compile(r"\{([^{}]+)\}")


class _MappedName(str):
    """Is one of our fields, but a message about it names the file's column too."""

    source: str | tuple[str, ...]

    def __new__(cls, name: str, source: str | tuple[str, ...]) -> Self:
        (made := super().__new__(cls, name)).source = source
        return made

    def __str__(self) -> str:
        name, columns = self[:], ", ".join(_listed(self.source))
        return name if columns == name else f"{columns} (as {name})"


class Layout(Settings):
    columns: Columns
    marks: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    loose_subject: bool = False

    @cached_property
    def sources(self) -> set[str]:
        """The plain names of the columns that are read."""
        listed = (each for source in self.columns.values() for each in _listed(source))
        return {plain_name(part) for each in listed for path in _paths(each) for part in _heads(path)}

    @cached_property
    def _names(self) -> list[_MappedName]:
        return [_MappedName(name, source) for name, source in self.columns.items()]

    def header(self, names: Sequence[str]) -> list[str]:
        """Adds our fields to a table's header, if it has any of their columns."""
        return [*names, *map(plain_name, self.columns)] if self.sources & set(names) else list(names)

    def applied(self, row: Pairs) -> Pairs:
        gone = self.sources | set(map(plain_name, self.columns))
        unused = re.compile("|".join(self.unused))
        names = [plain_name(name) for name, _ in row]
        kept = [
            pair
            for name, pair in zip(names, row, strict=True)
            if not (name in gone or unused.fullmatch(name))
        ]
        return Pairs([*((name, _value(row, name.source)) for name in self._names), *kept])

    def absent(self, rows: Sequence[Pairs]) -> Iterator[tuple[str, str]]:
        """Yields each of our fields that names a column which no row has, with that column."""
        for name, source in self.columns.items():
            for path in (path for each in _listed(source) for path in _paths(each)):
                if all(_at(row, path) is None for row in rows):
                    yield name, path


def layout_of(names: Collection[str], own: Columns) -> Layout | None:
    """Finds the published layout of a row with these plain names. The user's own columns replace its."""
    published = next((each for each in _published() if all(mark in names for mark in each.marks)), None)
    if not (own and published):
        return Layout(columns=own) if own else published
    return Layout.parse(published.model_dump() | {"columns": {**published.columns, **own}})


@cache
def _published() -> list[Layout]:
    return [Layout.parse(each, name) for name, each in conf_table("layouts").items()]


def _listed(source: str | tuple[str, ...]) -> tuple[str, ...]:
    return (source,) if isinstance(source, str) else source


def _paths(source: str) -> list[str]:
    return _SLOT.findall(source) or [source]


def _heads(path: str) -> tuple[str, str]:
    """A dot may be part of a column's own name."""
    return path, path.partition(".")[0]


def _value(row: Pairs, source: str | tuple[str, ...]) -> Any:
    if not isinstance(source, str):
        return [_value(row, each) for each in source]
    if not (paths := _SLOT.findall(source)):
        return _at(row, source)
    values = {path: _at(row, path) for path in paths}
    if not all(isinstance(each, str) and each.strip() for each in values.values()):
        return next((each for each in values.values() if each and not isinstance(each, str)), None)
    return _SLOT.sub(lambda slot: values[slot[1]].strip(), source)


def _at(value: Any, path: str) -> Any:
    if type(value) is list:
        return [_at(each, path) for each in value]
    fields = {plain_name(name): each for name, each in value} if isinstance(value, Pairs) else {}
    head, dot, rest = path.partition(".")
    if plain_name(path) in fields or not dot:
        return fields.get(plain_name(path))
    return _at(fields.get(plain_name(head)), rest)
