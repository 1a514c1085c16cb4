"""Reads edit cases from a file, and checks every one."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from knowsweep.errors import InputError
from knowsweep.io.fields import Fields, SkippedRow, parse_rows, refuse_rows
from knowsweep.io.rows import Pairs, read_rows
from knowsweep.io.rows.values import Rows, as_written, plain_name
from knowsweep.io.words import folded
from knowsweep_editing.data import layouts, statements
from knowsweep_editing.data.cases import Case, Probe, Prompt, Request
from knowsweep_editing.data.columns import Columns, Layout, layout_of
from knowsweep_editing.data.layouts import RawProbe
from knowsweep_editing.data.subjects import find_subject
from knowsweep_editing.data.use_probes import use_probes

_KINDS = {"target": "td", "mapping": "em", "struc": "ss", "tokensem": "ts", "topic": "ct"}
_LOOSE = "loose_subject"
_OF_AN_EDIT = ("subject", "rephrase_prompt", "target_true", "ground_truth")  # beside its prompt and target


class _Row(NamedTuple):
    probes: tuple[Probe, ...]  # the first is the request
    use: tuple[Probe, ...]
    target_field: str
    old_target_fields: set[str]

    def case(self, case_id: str) -> Case:
        request = Request(prompt=self.probes[0].prompt, target=self.probes[0].continuation)
        return Case(id=case_id, request=request, probes=self.probes, use=self.use)


def read_cases(path: Path, columns: Columns | None = None) -> list[Case]:
    """Return every case in the file, or raise one error that lists the bad rows."""
    own = columns or {}

    layout_for = cache(partial(layout_of, own=own))

    def is_header(names: Sequence[str]) -> bool:
        return layouts.is_header(layout.header(names) if (layout := layout_for(frozenset(names))) else names)

    def renamed(row: Any) -> Any:
        layout = (
            layout_for(frozenset(plain_name(name) for name, _ in row)) if isinstance(row, Pairs) else None
        )
        if not (layout and any(value for _, value in row)):
            return row
        return Pairs([*layout.applied(row), *[(_LOOSE, "true")] * layout.loose_subject])

    wanted = (
        "the columns prompt and target, or question and answer, or statement, or those of dataset.columns"
    )
    rows = _rows(path, is_header, wanted)
    if own:
        rows = iter(listed := list(rows))
        for name, column in Layout(columns=own).absent([row for _, row in listed]):
            raise InputError(f"dataset.columns.{name} names {column}, which no row of {path} has.")
    parsed = parse_rows(
        path, ((n, renamed(row)) for n, row in rows), _row, harmless=layouts.HARMLESS, needs="cases"
    )
    old = {name for row in parsed.values() for name in row.old_target_fields}
    fault = "has no new answer: in other rows, {} is the old one"
    doubtful = {number: row.target_field for number, row in parsed.items() if row.target_field in old}
    refuse_rows(path, [(number, fault.format(name)) for number, name in doubtful.items()])
    return [row.case(f"{path.stem}:{number}") for number, row in parsed.items()]


def read_questions(path: Path) -> list[tuple[str, list[str]]]:
    """Read each row's prompt, after its context and with its subject in place of `{}`, and any answers."""

    def parse(fields: Fields) -> tuple[str, list[str]]:
        layouts.unfold_statement(fields)
        prompt = layouts.prompt_in(fields)
        if "{}" in prompt and not _is_literal(prompt, subject := fields.text("subject", False)):
            prompt = prompt.replace("{}", subject or "{}")
        with suppress(ValueError):  # a question is worth asking even where its answer is in doubt
            return fields.context(prompt) + prompt, layouts.expected_in(fields)
        return fields.context(prompt) + prompt, []

    rows = _rows(path, lambda names: bool({*names} & {*layouts.PROMPTS}), "a column prompt or question")
    return list(parse_rows(path, rows, parse, needs="prompts").values())


def _rows(path: Path, is_header: Callable[[Sequence[str]], bool], wanted: str) -> Rows:
    """A header of statements alone is looked for last, since a title or an answer may be that one word."""
    try:
        return read_rows(path, is_header, wanted)
    except InputError:
        with suppress(InputError):
            return read_rows(path, lambda names: bool({*names} & {*statements.FIELDS}), wanted)
        raise


def read_case(case_id: str, row: Any) -> tuple[Case | None, list[str]]:
    """Read a row given from Python. Return its case, or its fault, or neither if the row is empty."""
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
    layouts.unfold_statement(fields)
    target_field = layouts.target_field(fields)
    if target_field == "alt" and "alt" not in fields and "answers" in fields:
        raise SkippedRow("whose alt is empty")  # a few rows of the published ZsRE offer no other answer
    further = [probe for edit in _further_edits(fields, target_field) for probe in _row(edit).probes]
    prompt, subject = layouts.prompt_in(fields), fields.text("subject", False)
    if fields.flag(_LOOSE) and subject not in prompt and not find_subject(prompt, subject, inside_words=True):
        fields.notes.append("left out a subject that its prompt lacks")
        subject = ""
    target, *aliases = layouts.answers_in(fields.written(target_field), fields.take(target_field))
    others = sorted(layouts.probes_in(fields), key=lambda raw: (raw.kind != "rephrase", raw.kind))
    context, old_answer = fields.context(prompt), layouts.old_answer_in(fields, target_field)

    request = RawProbe("", prompt, subject, target, tuple(aliases))
    is_literal = not is_template and _is_literal(prompt, subject)
    probes = [_probe(raw, request, context, is_literal, old_answer) for raw in (request, *others)]
    use = use_probes(fields, Request(prompt=probes[0].prompt, target=target), request.aliases)
    for name, written in fields.unread(layouts.HARMLESS):
        if meant := layouts.misspelling_of(name):
            raise ValueError(f"field {written}: unknown. Did you mean {meant}?")
    old = {name for name in layouts.PLAIN_TARGETS if name in fields and name != target_field}
    return _Row((*probes, *further), tuple(use), target_field, old)


def _further_edits(fields: Fields, target_field: str) -> list[Fields]:
    """A list of prompts is a case of several edits. The first stays in `fields`; the rest are returned."""
    if type(prompts := fields.get("prompt")) is not list:
        return []
    lists = {name: fields[name] for name in ("prompt", target_field, *_OF_AN_EDIT) if name in fields}
    for name, values in lists.items():
        if type(values) is not list or len(values) != len(prompts):
            raise ValueError(f"field {fields.written(name)}: must hold a value for each of the prompts")
        fields[name] = values[0]
    return [
        Fields(Pairs((name, values[place]) for name, values in lists.items()))
        for place in range(1, len(prompts))
    ]


def _is_literal(prompt: str, subject: str) -> bool:
    """A prompt that holds `{}` and also its subject, letter for letter, is about the braces themselves."""
    return bool("{}" in prompt and subject and re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", prompt))


def _probe(raw: RawProbe, request: RawProbe, context: str, is_literal: bool, old_answer: str) -> Probe:
    text, prefix = raw.prompt, f"{raw.kind}_" * bool(raw.kind)
    if "{}" in text and not is_literal:
        if not (subject := raw.subject or request.subject):
            raise ValueError(f"field {prefix}prompt: holds {{}}, and the row has no subject to put there")
        text = text.replace("{}", subject)
    if raw.kind in ("", "rephrase"):
        text = context + text
    if raw.subject not in text and not find_subject(text, raw.subject, inside_words=True):
        raise ValueError(f"field {prefix}subject: does not occur in {prefix}prompt")
    prompt = Prompt(text=text, subject=raw.subject or None)
    metric, answered = _metric(raw.kind), raw if raw.answer else request
    rival = old_answer if metric in ("efficacy", "generality") else ""
    if metric.startswith("locality") and folded(raw.answer) == folded(old_answer):  # a neighbour's fact
        rival = request.answer
    return Probe(
        metric=metric, prompt=prompt, continuation=answered.answer, aliases=answered.aliases, rival=rival
    )


def _metric(prefix: str) -> str:
    family, _, kind = prefix.partition("_")
    if family == "locality":
        return f"locality_{_KINDS.get(kind, kind or 'other')}"
    return {"": "efficacy", "rephrase": "generality"}.get(family, family)
