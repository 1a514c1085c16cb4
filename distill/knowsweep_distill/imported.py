"""Contexts that were made elsewhere: a table, or an archive of one JSON file a question."""

import json
import re
import tarfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.toolkit.choice.questions import Question
from knowsweep.toolkit.fields import Fields, parse_rows, text_of
from knowsweep.toolkit.rows import MAX_FILE_BYTES, read_rows
from knowsweep.toolkit.words import folded
from knowsweep_distill.parsing import Context, parse_decision, parse_imported

_ALIASES = {
    **dict.fromkeys(("rationale", "explanation", "reply", "step_by_step_thinking"), "context"),
    "answer_choice": "decision",
}
_IN_BROKEN_JSON = r'"{}"\s*:\s*"(.*?)"\s*(?:,\s*"\w+"\s*:|\}})'


class Imports:
    def __init__(self, path: Path) -> None:
        self._path = path
        is_archive = path.name.lower().endswith((".tar", ".tar.gz", ".tgz"))
        self._written = _from_archive(path) if is_archive else _from_table(path)

    def contexts(self, questions: Sequence[Question]) -> list[Context | None]:
        """By a question's id, or else by its text."""
        found = [self._context(question) for question in questions]
        if not any(found):
            raise InputError(
                f"{self._path} has no context for {questions[0].id} or any other question of its split."
            )
        return found

    def _context(self, question: Question) -> Context | None:
        keys = [question.id]
        if by_row := re.fullmatch(r".*(train|dev|test).*:(\d+)", question.id):
            # how an archive names a question without an id
            keys.append(f"{by_row[1]}_{int(by_row[2]) - 1:04}")
        if not (key := next(filter(self._written.__contains__, [*keys, folded(question.text)]), None)):
            return None
        text, decision = self._written[key]
        if not text:
            return None
        context = parse_imported(text, question.options)
        return replace(context, decision=parse_decision(decision, question.options)) if decision else context


def _from_table(path: Path) -> dict[str, tuple[str, str]]:
    written: dict[str, tuple[str, str]] = {}

    def add(fields: Fields) -> None:
        key = fields.text("id") if "id" in fields else folded(fields.text("question"))
        entry = fields.text("context", False), fields.text("decision", False)
        if written.setdefault(key, entry) != entry:
            raise ValueError("an earlier row gives this question another context. Tell them apart by id")

    def is_header(names: Sequence[str]) -> bool:
        return "context" in (_ALIASES.get(name, name) for name in names) and bool(
            {"id", "question"} & set(names)
        )

    parse_rows(path, read_rows(path, is_header, "the columns context, and id or question"), add, _ALIASES)
    return written


def _from_archive(path: Path) -> dict[str, tuple[str, str]]:
    """As MIRAGE (Xiong et al. 2024) publishes them: `<split>_<id>.json`, a list that holds the reply."""
    written, size = {}, 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if (size := size + member.size) > MAX_FILE_BYTES:
                    raise InputError(f"{path} unpacks to over {MAX_FILE_BYTES // 1_000_000} MB. Split it.")
                if member.name.endswith(".json") and (
                    stream := member.isfile() and archive.extractfile(member)
                ):
                    name, reply = Path(member.name).stem, text_of((json.load(stream) or [""])[0])
                    key = name if re.fullmatch(r"[a-z]+_\d{4}", name) else name.partition("_")[2]
                    written[key] = (
                        _field(reply, "step_by_step_thinking") or reply,
                        _field(reply, "answer_choice"),
                    )
    except (OSError, EOFError, tarfile.TarError, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path} is not an archive of replies, each a JSON list of one text: {error}"
        ) from None
    return written


def _field(reply: str, name: str) -> str:
    """The model was asked for JSON, and often left quotation marks or line breaks unescaped."""
    found = re.search(_IN_BROKEN_JSON.format(name), reply, re.DOTALL)
    return found[1].replace("\\n", "\n").replace('\\"', '"') if found else ""
