"""Reads edit cases from a file, and checks every one."""

import re
import sys
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.toolkit.fields import text_of
from knowsweep.toolkit.rows import Pairs, Unreadable, read_rows
from knowsweep_editing.cases import Case, Probe, Prompt, Request
from knowsweep_editing.layouts import ALIASES, asks_for_no_edit, flat_fields
from knowsweep_editing.subjects import find_subject

_KINDS = {"target": "td", "mapping": "em", "struc": "ss", "tokensem": "ts", "topic": "ct"}
_FIELDS = ("prompt", "target_new", "subject", "rephrase_prompt", "rephrase_subject")
_PROBE = re.compile(r"((?:locality|portability)_(?:[a-z0-9_]+?_)??)(?:prompt|ground_truth|subject)")

# A row's text by the prefix of its fields' names and its place among the probes with that prefix, then by the
# rest of the name. The request has no prefix.
type Parts = dict[tuple[str, int], dict[str, str]]
_REQUEST = ("", 0)


def read_cases(path: Path) -> list[Case]:
    """Every case in the file, or one error that lists every bad row."""
    cases, faults, skipped = [], [], 0
    for number, row in read_rows(path, _is_header, "the columns prompt and target"):
        if asks_for_no_edit(row):
            skipped += 1
            continue
        case, row_faults = read_case(f"{path.stem}:{number}", row)
        cases += [case] if case else []
        faults += [f"{path}, row {number}, {fault}" for fault in row_faults]
    if faults:
        raise InputError("\n".join(faults))
    if not cases:
        raise InputError(f"{path} holds no cases.")
    if skipped:
        print(f"{path}: left out {skipped} rows whose alt is empty.", file=sys.stderr)
    return cases


def read_case(case_id: str, row: Any) -> tuple[Case | None, list[str]]:
    """The case, or its faults, or neither for an empty row."""
    if not isinstance(row, Pairs):
        return None, [
            row.reason if isinstance(row, Unreadable) else "not an object with fields"
        ] if row else []
    parts, faults = _parts(row)
    if not parts and not faults:
        return None, []
    request = parts.setdefault(_REQUEST, {})
    if (subject := request.get("subject")) and not find_subject(
        request.get("prompt", ""), subject, inside_words=True
    ):
        for part in parts.values():
            part |= {"prompt": part["prompt"].replace("{}", subject)} if "prompt" in part else {}
    faults += _faults(parts)
    return (None, faults) if faults else (_case(case_id, parts), [])


def _is_header(names: Sequence[str]) -> bool:
    return {"prompt", "target_new"} <= {ALIASES.get(name, name) for name in names}


def _parts(row: Pairs) -> tuple[Parts, list[str]]:
    """The row's non-empty fields, and what is wrong with any one of them."""
    parts: Parts = {}
    faults = []
    for written, name, place, value in flat_fields(row):
        if value is None or value == [] or (isinstance(value, str) and not value.strip()):
            continue
        if (prefix := _prefix_of(name)) is None:
            if meant := _misspelling_of(name):
                faults.append(f"field {written}: unknown. Did you mean {meant}?")
            parts.setdefault(_REQUEST, {})  # unread, but the row is not empty
            continue
        part, key = parts.setdefault((prefix, place), {}), name.removeprefix(prefix)
        if key in part:
            faults.append(f"field {written}: given twice")
        try:
            part[key] = text_of(value)
        except ValueError as error:
            faults.append(f"field {written}: {error}")
            part[key] = ""
    return parts, faults


def _prefix_of(name: str) -> str | None:
    if name in _FIELDS:
        return "rephrase_" if name.startswith("rephrase_") else ""
    return match[1] if (match := _PROBE.fullmatch(name)) else None


@cache
def _misspelling_of(name: str) -> str | None:
    """Other fields are ignored, but a misspelt one would silently drop a metric."""
    if name in ALIASES:
        return None
    if name.startswith(("locality", "rephrase")):
        return "rephrase_prompt, locality_<kind>_prompt or locality_<kind>_ground_truth"
    return next(iter(get_close_matches(name, _FIELDS, n=1, cutoff=0.8)), None)


def _faults(parts: Parts) -> Iterator[str]:
    for (prefix, _), part in sorted(parts.items()):
        required = {"": ("prompt", "target_new"), "rephrase_": ()}.get(prefix, ("prompt", "ground_truth"))
        yield from (f"field {prefix}{key}: missing or empty" for key in required if key not in part)
        prompt, subject = part.get("prompt"), part.get("subject")
        if prompt and subject and not find_subject(prompt, subject, inside_words=True):
            yield f"field {prefix}subject: does not occur in {prefix}prompt"


def _case(case_id: str, parts: Parts) -> Case:
    target = parts[_REQUEST]["target_new"]
    in_order = sorted(parts, key=lambda key: (key[0] not in ("", "rephrase_"), key[0].rstrip("_"), key[1]))
    probes = [
        Probe(
            metric=_metric(key[0]),
            prompt=Prompt(text=parts[key]["prompt"], subject=parts[key].get("subject")),
            continuation=parts[key].get("ground_truth", target),
        )
        for key in in_order
        if "prompt" in parts[key]
    ]
    return Case(id=case_id, request=Request(prompt=probes[0].prompt, target=target), probes=tuple(probes))


def _metric(prefix: str) -> str:
    family, _, kind = prefix.rstrip("_").partition("_")
    if family == "locality":
        return f"locality_{_KINDS.get(kind, kind or 'other')}"
    return {"": "efficacy", "rephrase": "generality"}.get(family, family)
