"""A question and its rephrase for each subject and relation, from templates or a chat model."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml
from pydantic import TypeAdapter

from knowsweep.errors import InputError
from knowsweep.graphs.names import name_key
from knowsweep.io.words import folded
from knowsweep_editing.data.builder.settings import BuildSettings
from knowsweep_editing.data.builder.teacher import ask_teacher
from knowsweep_editing.data.subjects import find_subject

_SHIPPED = Path(__file__).parent / "templates.json"
_GENERAL = ('What completes the fact "{} RELATION"?', 'To what does {} have the relation "RELATION"?')
_LABELS = ("Question:", "Rephrase:")
_EXAMPLES = """Write a question that asks what the subject has this relation to, then the same question in \
other words. Both name the subject exactly as given, and neither gives an answer.

Subject: warfarin
Relation: may interact with
Question: With which drug can warfarin interact?
Rephrase: Which medicine is known to have an interaction with warfarin?

Subject: Lyme disease
Relation: is spread by
Question: What spreads Lyme disease?
Rephrase: Through which carrier is Lyme disease passed on?

"""


class QuestionPair(NamedTuple):
    question: str
    rephrase: str
    by_model: bool = False


class Templates:
    def __init__(self, own: Path | None) -> None:
        self._known: dict[str, Sequence[str]] = json.loads(_SHIPPED.read_bytes())
        try:
            given = yaml.safe_load(own.expanduser().read_bytes()) if own else {}
            pairs = TypeAdapter(dict[str, tuple[str, str]]).validate_python(given)
        except (OSError, ValueError, yaml.YAMLError) as error:
            raise InputError(f"templates={own} must list two texts for each relation: {error}") from None
        for relation, pair in pairs.items():
            if not all("{}" in each for each in pair) or folded(pair[0]) == folded(pair[1]):
                raise InputError(
                    f"templates={own}: {relation} needs two different texts, with {{}} for the subject."
                )
            self._known[relation.casefold()] = pair

    def fill(self, subject: str, relation: str) -> QuestionPair:
        general = [each.replace("RELATION", _as_words(relation)) for each in _GENERAL]
        question, rephrase = self._known.get(relation.casefold(), general)
        return QuestionPair(question.replace("{}", subject), rephrase.replace("{}", subject))


def _as_words(relation: str) -> str:
    return relation.replace("_", " ").lower()


def write_questions(
    settings: BuildSettings, templates: Templates, answers: Mapping[tuple[str, str], Sequence[str]]
) -> dict[tuple[str, str], QuestionPair]:
    """Word each (subject, relation). A teacher's texts must name the subject, give no answer, and be new."""
    pairs = {query: templates.fill(*query) for query in answers}
    templated = [text for each in pairs.values() for text in (each.question, each.rephrase)]
    taken = set(map(folded, templated))
    if len(set(map(name_key, templated))) < len(templated):
        raise InputError("Two relations have a template in common, so their questions cannot be told apart.")
    messages = [f"Subject: {name}\nRelation: {_as_words(relation)}\nQuestion:" for name, relation in answers]
    for query, lines in zip(answers, ask_teacher(settings, _EXAMPLES, messages), strict=True):
        texts = [line.removeprefix(label).strip() for line, label in zip(lines, _LABELS, strict=False)]
        fresh = set(map(folded, texts)) - taken
        subject, known = query[0], answers[query]
        leaks = any(find_subject(text.replace(subject, ""), answer) for text in texts for answer in known)
        if len(fresh) == 2 and not leaks and all(text.endswith("?") and subject in text for text in texts):
            pairs[query] = QuestionPair(texts[0], texts[1], by_model=True)
            taken |= fresh
    return pairs
