"""Reads edit cases in the MedCF and MedFE layout: a JSON array of flat rows."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep_editing.cases import Case, Probe, Prompt, Request
from knowsweep_editing.subjects import find_subject

MAX_FILE_BYTES = 200_000_000
MAX_TEXT_CHARACTERS = 20_000

_KINDS = {"target": "td", "mapping": "em", "struc": "ss", "tokensem": "ts", "topic": "ct"}
_FIELDS = ("prompt", "target_new", "subject", "rephrase_prompt", "rephrase_subject")
_LOCALITY = re.compile(r"locality_([a-z0-9_]+?)_(?:prompt|ground_truth|subject)")


class _Pairs(list[tuple[str, Any]]):
    """A JSON object as written, so that a repeated field is seen and not dropped."""


def read_cases(path: Path) -> list[Case]:
    """Every case in the file, or one error that lists every bad row."""
    cases, faults = [], []
    for number, row in enumerate(_rows(path), start=1):
        fields, row_faults = _fields(row)
        if fields or row_faults:
            row_faults += _faults(fields) if isinstance(row, _Pairs) else []
            faults += [f"{path}, row {number}, {fault}" for fault in row_faults]
            if not row_faults:
                cases.append(_case(f"{path.stem}:{number}", fields))
    if faults:
        raise InputError("\n".join(faults))
    if not cases:
        raise InputError(f"{path} holds no cases.")
    return cases


def _rows(path: Path) -> list[Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1_000_000} MB. Split it.")
    try:
        # Numbers stay as typed: a dose of 0.50 is not the answer "0.5".
        rows = json.loads(path.read_bytes(), object_pairs_hook=_Pairs, parse_int=str, parse_float=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON array in UTF-8: {error}") from None
    if type(rows) is not list:
        raise InputError(f"{path} must hold a JSON array of cases: [{{...}}, {{...}}].")
    return rows


def _fields(row: Any) -> tuple[dict[str, str], list[str]]:
    """The row's non-empty fields under their plain names, and what is wrong with any one of them."""
    if not isinstance(row, _Pairs):
        return {}, ["not an object with fields"] if row else []
    fields: dict[str, str] = {}
    faults = []
    for written, value in row:
        name = re.sub(r"[\s_-]+", "_", written.strip().lower())
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        if name not in _FIELDS and not _LOCALITY.fullmatch(name):
            if meant := _misspelling_of(name):
                faults.append(f"field {written}: unknown. Did you mean {meant}?")
            fields[name] = ""  # unread, but the row is not empty
            continue
        if name in fields:
            faults.append(f"field {written}: given twice")
        elif not isinstance(value, str):
            faults.append(f"field {written}: must be text")
        elif len(value) > MAX_TEXT_CHARACTERS:
            faults.append(f"field {written}: over the limit of {MAX_TEXT_CHARACTERS} characters")
        elif re.search("[\ud800-\udfff]", value):
            faults.append(f"field {written}: holds half of a surrogate pair")
        fields[name] = value.strip() if isinstance(value, str) else ""
    return fields, faults


@cache
def _misspelling_of(name: str) -> str | None:
    """Other fields are ignored, but a misspelt one would silently drop a metric."""
    if name.startswith(("locality", "rephrase")):
        return "rephrase_prompt, locality_<kind>_prompt or locality_<kind>_ground_truth"
    return next(iter(get_close_matches(name, _FIELDS, n=1, cutoff=0.8)), None)


def _faults(fields: dict[str, str]) -> Iterator[str]:
    prefixes = [f"locality_{kind}_" for kind in _locality_kinds(fields)]
    required = ["prompt", "target_new"] + [p + end for p in prefixes for end in ("prompt", "ground_truth")]
    yield from (f"field {name}: missing or empty" for name in required if name not in fields)
    for prefix in ["", "rephrase_", *prefixes]:
        prompt, subject = fields.get(f"{prefix}prompt"), fields.get(f"{prefix}subject")
        if prompt and subject and not find_subject(prompt, subject, inside_words=True):
            yield f"field {prefix}subject: does not occur in {prefix}prompt"


def _locality_kinds(fields: dict[str, str]) -> list[str]:
    return sorted({match[1] for name in fields if (match := _LOCALITY.fullmatch(name))})


def _case(case_id: str, fields: dict[str, str]) -> Case:
    def prompt(prefix: str) -> Prompt:
        return Prompt(text=fields[f"{prefix}prompt"], subject=fields.get(f"{prefix}subject"))

    target = fields["target_new"]
    probes = [Probe(metric="efficacy", prompt=prompt(""), continuation=target)]
    if "rephrase_prompt" in fields:
        probes.append(Probe(metric="generality", prompt=prompt("rephrase_"), continuation=target))
    probes += [
        Probe(
            metric=f"locality_{_KINDS.get(kind, kind)}",
            prompt=prompt(f"locality_{kind}_"),
            continuation=fields[f"locality_{kind}_ground_truth"],
        )
        for kind in _locality_kinds(fields)
    ]
    return Case(id=case_id, request=Request(prompt=prompt(""), target=target), probes=tuple(probes))
