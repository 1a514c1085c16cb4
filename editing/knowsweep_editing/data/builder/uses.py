"""Edits that exist already, with probes of their use added."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knowsweep.errors import InputError
from knowsweep.io.splits import SPLITS, find_splits
from knowsweep.io.words import folded
from knowsweep.models.files import find_model
from knowsweep.models.pretrained import Pretrained
from knowsweep.presets import presets
from knowsweep.settings import preset
from knowsweep_editing.data.builder.neighbours import unit_vectors
from knowsweep_editing.data.builder.settings import Benchmark, BuildSettings, Row
from knowsweep_editing.data.builder.teacher import authorship_note
from knowsweep_editing.data.builder.use_questions import Fact, use_fields, with_fields
from knowsweep_editing.data.cases import Case, Probe
from knowsweep_editing.data.datasets import DatasetSettings
from knowsweep_editing.data.reader import read_cases
from knowsweep_editing.data.subjects import find_subject

_WRONG_OPTIONS, _NEAREST = 3, 64


def build_benchmark(settings: BuildSettings) -> Benchmark:
    files = {file.name.partition(".")[0]: read_cases(file) for file in _files(settings.edits)}
    encoder, rows = Pretrained(find_model(settings.backbone)), {}
    for name, cases in files.items():
        if several := next((case for case in cases if case.requests[1:]), None):
            raise InputError(f"Case {several.id} holds several edits. Use probes are written for one each.")
        added = use_fields(settings, _facts(encoder, cases))
        rows[name] = [_row(case, fields) for case, fields in zip(cases, added, strict=True)]
    every = [row for listed in rows.values() for row in listed]
    by_model = sum(bool(row["llm_written"]) for row in every)
    return Benchmark(
        rows,
        [name for name, listed in rows.items() for _ in listed],
        f"the edits of {Path(str(settings.edits)).name}, which are kept whole",
        [
            "Each case gains a yes and a no question, a multiple choice, the negated question and, if it has "
            "a subject, the reverse one. A probe of that subject in another relation must not change. "
            "Wrong answers are the old one and those of similar prompts, so some may be true in fact.",
            authorship_note(settings, by_model, len(every), "cases' added questions"),
        ],
    )


def _files(edits: str | None) -> list[Path]:
    if not edits:
        raise InputError("kind=use needs edits=, which is a file, a folder or a dataset such as medcf.")
    if edits in presets("dataset") and not Path(edits).exists():
        dataset = DatasetSettings.parse(preset("dataset", edits), "edits")
        return [dataset.source(split).file for split in SPLITS]
    if not (path := Path(edits).expanduser()).exists():
        raise InputError(f"edits={edits} does not exist.")
    return list(dict.fromkeys(find_splits(path).values()))


def _facts(encoder: Pretrained, cases: Sequence[Case]) -> list[Fact]:
    """Wrong answers come from the most similar prompts of other subjects, so they are of the right kind."""
    requests, facts = [case.request for case in cases], []
    vectors = unit_vectors(encoder, [each.prompt.text for each in requests])
    for case, vector in zip(cases, vectors, strict=True):
        own, subject = case.probes[0], case.request.prompt.subject or ""
        nearest = np.argpartition(-(similarity := vectors @ vector), min(_NEAREST, len(cases) - 1))[:_NEAREST]
        others = (requests[index] for index in nearest[np.argsort(-similarity[nearest])])
        offered = [
            own.rival,
            *(each.target for each in others if not subject or each.prompt.subject != subject),
        ]
        wrong = {folded(each): each for each in offered if each and not _overlaps(each, own)}
        if not wrong:
            raise InputError(
                f"Case {case.id} has no wrong answer to offer. Give its old one as ground_truth."
            )
        facts.append(Fact(own.prompt.text, subject, own.continuation, [*wrong.values()][:_WRONG_OPTIONS]))
    return facts


def _overlaps(answer: str, probe: Probe) -> bool:
    rights = (probe.continuation, *probe.aliases)
    return any(find_subject(answer, right) or find_subject(right, answer) for right in rights)


def _row(case: Case, added: Row) -> Row:
    """Writes a case as the reader takes it. Its own use probes win over added ones of their kind."""
    own, columns = case.probes[0], defaultdict[str, list[object]](list)
    row: Row = {"prompt": own.prompt.text, "subject": own.prompt.subject, "ground_truth": own.rival}
    row["target_new"] = [own.continuation, *own.aliases] if own.aliases else own.continuation
    for probe in case.all_probes[1:]:
        kind = "rephrase" if probe.metric == "generality" else probe.metric
        columns[f"{kind}_prompt"].append(probe.prompt.text)
        if probe in case.probes:
            columns[f"{kind}_subject"].append(probe.prompt.subject)
        if kind != "rephrase":
            columns[f"{kind}_answer"].append([probe.continuation, *probe.aliases])
        if kind == "locality_em" and probe.prompt.text != own.prompt.text:
            added = added | {"use_other_relation_prompt": probe.prompt.text}
    for probe in (each for each in case.use if each.rewords):
        columns.pop(f"{probe.metric}_answer", None)
        row |= {f"{probe.metric}_answer": probe.continuation, f"{probe.metric}_aliases": probe.aliases}
    given = {name: values for name, values in columns.items() if any(values)}
    marks = {
        name: [each for each in added[name].split() if each not in given]
        for name in added
        if "written" in name
    }
    return with_fields(row, added | {name: " ".join(each) for name, each in marks.items()}) | given
