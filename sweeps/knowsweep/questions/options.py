"""A question's options, from columns, a list or an object."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from knowsweep.io.fields import Fields, checked_text
from knowsweep.io.rows.values import Pairs, plain_name
from knowsweep.questions.questions import LETTERS

_COLUMN = re.compile(r"(?:(?:op|opt|option|choice|answer|ans|ending)_?)?([a-z]|\d\d?)")
_ALIASES = {
    **dict.fromkeys(("atext", "content", "value", "option", "choice", "answer"), "text"),
    **dict.fromkeys(("aid", "key", "letter"), "label"),
    **dict.fromkeys(("is_correct", "iscorrect"), "correct"),
}


class Options(NamedTuple):
    texts: tuple[str, ...]
    labels: tuple[str, ...] = ()  # where the layout gives each its own
    marked: int | None = None  # the one that says it is correct


def has_option_columns(names: Sequence[str]) -> bool:
    return sum(bool(_COLUMN.fullmatch(name)) for name in names) > 1


def options_of(fields: Fields) -> Options:
    options = _listed(fields, fields.written("options")) if "options" in fields else _in_columns(fields)
    if not 2 <= len(options.texts) <= len(LETTERS):
        raise ValueError(f"field options: needs 2 to {len(LETTERS)}, not {len(options.texts)}")
    return options


def _listed(fields: Fields, written: str) -> Options:
    entries = [fields.nested(written, each, _ALIASES) for each in _entries(fields.take("options"), written)]
    given = [entry.text("label", False) for entry in entries]
    labels = [found[1] if (found := _COLUMN.fullmatch(plain_name(each))) else each.lower() for each in given]
    if any(labels) and ("" in labels or len(set(labels)) < len(labels)):
        raise ValueError(f"field {written}: each needs a label of its own, or none may have one")
    marks = [entry.flag("correct") for entry in entries]
    if sum(marks) > 1:
        raise ValueError(f"field {written}: more than one is marked as correct")
    texts = tuple(entry.text("text") for entry in entries)
    return Options(texts, tuple(filter(None, labels)), marks.index(True) if True in marks else None)


def _entries(listed: Any, written: str) -> list[Pairs]:
    if type(listed) is list:
        return [each if isinstance(each, Pairs) else Pairs([("text", each)]) for each in listed]
    if not isinstance(listed, Pairs):
        raise ValueError(f"field {written}: must be a list, or an object of letters")
    if all(type(column) is list for _, column in listed):  # the hub's copies have a list for each field
        names, columns = zip(*listed, strict=True)
        if len(set(map(len, columns))) > 1:
            raise ValueError(f"field {written}: its lists differ in length")
        return [Pairs(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    # Parquet gives every row each letter that any row has.
    given = [(label, text) for label, text in listed if text is not None]
    given.sort(key=lambda pair: (len(pair[0]), pair[0].lower()))
    return [Pairs([("label", label), ("text", checked_text(written, text))]) for label, text in given]


def _in_columns(fields: Fields) -> Options:
    columns: dict[str, str] = {}
    for name in fields:
        if (found := _COLUMN.fullmatch(name)) and columns.setdefault(found[1], name) != name:
            raise ValueError(f"field {fields.written(name)}: is the same option as {columns[found[1]]}")
    start = 0 if "0" in columns else 1
    numbers = [str(start + place) for place in range(len(LETTERS) + 1)]
    labels = list(LETTERS) if {"a", "b"} & set(columns) else numbers
    count = next((place for place, label in enumerate(labels) if label not in columns), len(labels))
    # A gap would move the later options up, and with them the meaning of the answer.
    if later := [columns[label] for label in labels[count : count + 4] if label in columns]:
        raise ValueError(f"field {fields.written(later[0])}: follows an empty option")
    # Beside option1 to option4, answers are often counted from 0. Beside option0, they always are.
    own = tuple(labels[:count]) if labels[0] == "0" else ()
    return Options(tuple(fields.text(columns[label]) for label in labels[:count]), own)
