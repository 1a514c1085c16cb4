"""A question and its rephrase for each subject and relation, from templates or a chat model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from pydantic import TypeAdapter

from knowsweep.errors import InputError
from knowsweep.graphs.names import name_key
from knowsweep.io.words import folded
from knowsweep_editing.data.builder.settings import BuildSettings
from knowsweep_editing.data.builder.writer import written_lines
from knowsweep_editing.data.subjects import find_subject

_SHIPPED = Path(__file__).parent / "templates.json"
_OPENING = """Write a question that asks what the subject has this relation to, then the same question in \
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


@dataclass(frozen=True)
class Wording:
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
            raise InputError(
                f"templates={own} must give each relation a list of two texts: {error}"
            ) from None
        for relation, pair in pairs.items():
            if not all("{}" in each for each in pair) or folded(pair[0]) == folded(pair[1]):
                raise InputError(
                    f"templates={own}: {relation} needs two different texts, with {{}} for the subject."
                )
            self._known[relation.casefold()] = pair

    def wording(self, subject: str, relation: str) -> Wording:
        words = _spoken(relation)
        general = [
            f'What completes the fact "{{}} {words}"?',
            f'To what does {{}} have the relation "{words}"?',
        ]
        question, rephrase = (
            each.replace("{}", subject) for each in self._known.get(relation.casefold(), general)
        )
        return Wording(question, rephrase)


def _spoken(relation: str) -> str:
    return relation.replace("_", " ").lower()


def word_all(
    settings: BuildSettings, templates: Templates, answers: Mapping[tuple[str, str], Sequence[str]]
) -> dict[tuple[str, str], Wording]:
    """By subject and relation. A model's wording must name the subject, give no answer, and be new."""
    wordings = {asked: templates.wording(*asked) for asked in answers}
    templated = [text for each in wordings.values() for text in (each.question, each.rephrase)]
    taken = set(map(folded, templated))
    if len(set(map(name_key, templated))) < len(templated):
        raise InputError("Two relations have a template in common, so their questions cannot be told apart.")
    queries = [
        f"Subject: {subject}\nRelation: {_spoken(relation)}\nQuestion:" for subject, relation in answers
    ]
    for asked, lines in zip(answers, written_lines(settings, _OPENING, queries), strict=True):
        texts = [
            line.removeprefix(label).strip()
            for line, label in zip(lines, ("Question:", "Rephrase:"), strict=False)
        ]
        fresh = set(map(folded, texts)) - taken
        fit = all(
            text.endswith("?")
            and asked[0] in text
            and not any(find_subject(text.replace(asked[0], ""), answer) for answer in answers[asked])
            for text in texts
        )
        if fit and len(fresh) == 2:
            wordings[asked] = Wording(texts[0], texts[1], by_model=True)
            taken |= fresh
    return wordings
