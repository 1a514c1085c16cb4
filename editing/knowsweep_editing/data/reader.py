"""Reads edit cases from a file, and checks every one."""

import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from knowsweep.errors import InputError
from knowsweep.io.fields import Fields, SkippedRow, parse_rows, refuse_rows
from knowsweep.io.rows import Pairs, read_rows
from knowsweep.io.rows.values import as_written
from knowsweep_editing.data import layouts
from knowsweep_editing.data.cases import Case, Probe, Prompt, Request
from knowsweep_editing.data.layouts import Asked
from knowsweep_editing.data.subjects import find_subject

_KINDS = {"target": "td", "mapping": "em", "struc": "ss", "tokensem": "ts", "topic": "ct"}


class _Row(NamedTuple):
    probes: tuple[Probe, ...]  # the first is the request
    target_field: str
    old_target_fields: set[str]

    def case(self, case_id: str) -> Case:
        request = Request(prompt=self.probes[0].prompt, target=self.probes[0].continuation)
        return Case(id=case_id, request=request, probes=self.probes)


def read_cases(path: Path) -> list[Case]:
    """Every case in the file, or one error that lists the bad rows."""
    rows = read_rows(path, layouts.is_header, "the columns prompt and target, or question and answer")
    if not (parsed := parse_rows(path, rows, _row, harmless=layouts.HARMLESS)):
        raise InputError(f"{path} holds no cases.")
    old = {name for row in parsed.values() for name in row.old_target_fields}
    fault = "has no new answer: in other rows, {} is the old one"
    refuse_rows(
        path, [(at, fault.format(row.target_field)) for at, row in parsed.items() if row.target_field in old]
    )
    return [row.case(f"{path.stem}:{number}") for number, row in parsed.items()]


def read_case(case_id: str, row: Any) -> tuple[Case | None, list[str]]:
    """The case in a row that a program gave, or its fault, or neither for an empty row."""
    try:
        if not (row and (fields := Fields(as_written(row)))):
            return None, []
        case = _row(fields).case(case_id)
    except (ValueError, SkippedRow) as error:
        return None, [str(error) if isinstance(error, ValueError) else "field alt: missing or empty"]
    if unread := [written for _, written in fields.unread(layouts.HARMLESS)]:
        warnings.warn(f"These fields of an edit are not read: {', '.join(unread)}.", stacklevel=2)
    return case, []


def _row(fields: Fields) -> _Row:
    is_template = "requested_rewrite" in fields
    if is_template:
        if not isinstance(fields.take("requested_rewrite"), Pairs):
            raise ValueError("field requested_rewrite: must be one edit, not a list of them")
        fields.add(fields.pop("requested_rewrite"))
    target_field = layouts.target_field(fields)
    if target_field == "alt" and "alt" not in fields and "answers" in fields:
        raise SkippedRow("whose alt is empty")  # a few rows of the published ZsRE offer no other answer
    prompt = fields.text(next((name for name in layouts.PROMPTS if name in fields.columns), "prompt"))
    request = Asked("", prompt, fields.text("subject", False), layouts.answer_in(fields, target_field))
    others = sorted(layouts.probes_in(fields), key=lambda asked: (asked.kind != "rephrase", asked.kind))
    context = fields.context(prompt)
    for name, written in fields.unread(layouts.HARMLESS):
        if meant := layouts.misspelling_of(name):
            raise ValueError(f"field {written}: unknown. Did you mean {meant}?")

    # A prompt that has its subject, letter for letter, is about the braces themselves.
    is_literal = not is_template and "{}" in prompt and _spells_out(prompt, request.subject)
    probes = tuple(_probe(asked, request, context, is_literal) for asked in (request, *others))
    old = {name for name in layouts.PLAIN_TARGETS if name in fields and name != target_field}
    return _Row(probes, target_field, old)


def _spells_out(prompt: str, subject: str) -> bool:
    return bool(subject and re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", prompt))


def _probe(asked: Asked, request: Asked, context: str, is_literal: bool) -> Probe:
    text, prefix = asked.prompt, f"{asked.kind}_" * bool(asked.kind)
    if "{}" in text and not is_literal:
        if not (subject := asked.subject or request.subject):
            raise ValueError(f"field {prefix}prompt: holds {{}}, and the row has no subject to put there")
        text = text.replace("{}", subject)
    if asked.kind in ("", "rephrase"):
        text = context + text
    if asked.subject not in text and not find_subject(text, asked.subject, inside_words=True):
        raise ValueError(f"field {prefix}subject: does not occur in {prefix}prompt")
    prompt = Prompt(text=text, subject=asked.subject or None)
    return Probe(metric=_metric(asked.kind), prompt=prompt, continuation=asked.answer or request.answer)


def _metric(prefix: str) -> str:
    family, _, kind = prefix.partition("_")
    if family == "locality":
        return f"locality_{_KINDS.get(kind, kind or 'other')}"
    return {"": "efficacy", "rephrase": "generality"}.get(family, family)
