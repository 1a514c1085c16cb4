"""Reads contexts that were made elsewhere, from a table or an archive of one JSON file a question."""

import json
import re
import tarfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from knowsweep.errors import InputError
from knowsweep.io.fields import Fields, parse_rows, text_of
from knowsweep.io.rows import MAX_FILE_BYTES, read_rows
from knowsweep.io.words import folded
from knowsweep.questions.questions import Question
from knowsweep_distill.teacher.parsing import Context, parse_decision, parse_imported

_ALIASES = {
    **dict.fromkeys(("rationale", "explanation", "reply", "step_by_step_thinking"), "context"),
    "answer_choice": "decision",
}
_SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(("valid", "validation", "val", "dev"), "valid")
_IN_BROKEN_JSON = r'"{}"\s*:\s*"(.*?)"\s*(?:,\s*"\w+"\s*:|\}})'


class Row(NamedTuple):
    """An empty `id`, `question` or `split` says nothing about whose context it is."""

    id: str
    question: str  # folded
    split: str
    context: str
    decision: str


def read_imports(path: Path) -> list[Row]:
    is_archive = path.name.lower().endswith((".tar", ".tar.gz", ".tgz"))
    return _from_archive(path) if is_archive else _from_table(path)


class ImportedContexts:
    """`files` are all the questions of a trial's datasets, each file's with the name of its split.

    Ids often restart in each file, so only all of them together show whether a row's question is certain.
    """

    def __init__(self, path: Path, files: Sequence[tuple[str, Sequence[Question]]]) -> None:
        by_id, by_text = defaultdict(list), defaultdict(list)
        for row in dict.fromkeys(read_imports(path)):
            by_id[row.id].append(row)
            by_text[row.question].append(row)
        self._path, splits = path, {split for split, _ in files}
        ids = {question.id for _, questions in files for question in questions}
        self._rows: dict[Question, Row] = {}
        owners: dict[Row, Question] = {}
        for split, questions in files:
            for question in questions:
                text, others = folded(question.text), splits - {split}
                named = [row for name in _names(question) for row in by_id[name] if row.split not in others]
                named = [row for row in named if row.question in ("", text)]
                worded = [row for row in by_text[text] if row.split not in others]
                # Ids that the dataset does not have are another program's, and the text decides.
                for row in named or [row for row in worded if row.id not in ids]:
                    self._attach(row, question, owners.setdefault(row, question))

    def contexts(self, questions: Sequence[Question]) -> list[Context | None]:
        found = [self._context(question) for question in questions]
        if not any(found):
            raise InputError(
                f"{self._path} has no context for {questions[0].id} or any other question of its split."
            )
        return found

    def _attach(self, row: Row, question: Question, owner: Question) -> None:
        remedy = "Give each row its split, or both its id and its question."
        if owner.content != question.content:
            raise InputError(
                f"{self._path}: one context fits two questions, with the ids {owner.id} and {question.id}. "
                + remedy
            )
        earlier = self._rows.setdefault(question, row)
        if (earlier.context, earlier.decision) != (row.context, row.decision):
            raise InputError(f"{self._path} has two contexts for the question {question.id}. {remedy}")

    def _context(self, question: Question) -> Context | None:
        if not ((row := self._rows.get(question)) and row.context):
            return None
        context = parse_imported(row.context, question.options)
        if row.decision:
            return replace(context, decision=parse_decision(row.decision, question.options))
        return context


def _names(question: Question) -> list[str]:
    """An archive names a question without an id by its file's split and its place from 0: test_0007."""
    by_row = re.fullmatch(r".*(train|dev|test).*:(\d+)", question.id)
    return [question.id, *([f"{by_row[1]}_{int(by_row[2]) - 1:04}"] if by_row else [])]


def _from_table(path: Path) -> list[Row]:
    def parse(fields: Fields) -> Row:
        split = fields.text("split", False).lower()
        if split and split not in _SPLITS:
            raise ValueError(f"field split: must be train, valid or test, not {split}")
        return Row(
            fields.text("id", False),
            folded(fields.text("question", "id" not in fields)),
            _SPLITS.get(split, ""),
            fields.text("context", False),
            fields.text("decision", False),
        )

    def is_header(names: Sequence[str]) -> bool:
        found = {_ALIASES.get(name, name) for name in names}
        return "context" in found and not found.isdisjoint({"id", "question"})

    rows = read_rows(path, is_header, "the columns context, and id or question")
    return list(parse_rows(path, rows, parse, _ALIASES).values())


def _from_archive(path: Path) -> list[Row]:
    """Reads MIRAGE's layout (Xiong et al. 2024): each `<split>_<id>.json` is a list that holds a reply."""
    written, size = [], 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if (size := size + member.size) > MAX_FILE_BYTES:
                    raise InputError(f"{path} unpacks to over {MAX_FILE_BYTES // 1_000_000} MB. Split it.")
                if member.name.endswith(".json") and (
                    stream := member.isfile() and archive.extractfile(member)
                ):
                    name, reply = Path(member.name).stem, text_of((json.load(stream) or [""])[0])
                    split, _, number = name.partition("_")
                    said = _field(reply, "step_by_step_thinking") or reply, _field(reply, "answer_choice")
                    written.append(Row(number, "", _SPLITS.get(split, ""), *said))
                    if re.fullmatch(r"\d{4}", number):
                        written.append(Row(name, "", "", *said))
    except (OSError, EOFError, tarfile.TarError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is not an archive of replies, each a JSON list of one text: {error}"
        ) from None
    return written


def _field(reply: str, name: str) -> str:
    """The model was asked for JSON, and often left quotation marks or line breaks unescaped."""
    found = re.search(_IN_BROKEN_JSON.format(name), reply, re.DOTALL)
    return found[1].replace("\\n", "\n").replace('\\"', '"') if found else ""
