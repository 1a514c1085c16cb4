"""A set like MedFE from questions: one with its answer is the fact, and its explanation the target."""

import random
import re
from collections import defaultdict
from itertools import chain

from knowsweep.errors import InputError
from knowsweep.io.splits import SPLITS, SplitName, cut_of
from knowsweep.io.words import folded
from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import read_questions
from knowsweep.settings import preset
from knowsweep_editing.data.builder.nearness import nearest_texts
from knowsweep_editing.data.builder.settings import BuildSettings, Built, Row
from knowsweep_editing.data.builder.writer import credit, written_lines
from knowsweep_editing.data.subjects import find_subject

_FEWEST_WORDS = 8  # a shorter explanation only repeats the answer
_NEEDS_THE_OTHER_OPTIONS = re.compile(
    r"(?:all|none|both|neither)\b|[a-d1-4](?:\W+(?:and )?[a-d1-4])+$", re.IGNORECASE
)
_OPENING = """Say each fact again in one sentence of other words, keeping its answer exactly as given.

Fact: Drug of choice for absence seizures is: Ethosuximide
Rephrase: Absence seizures are best treated with Ethosuximide.

Fact: Which nerve supplies the diaphragm? Phrenic nerve
Rephrase: The diaphragm receives its supply from the Phrenic nerve.

"""


def explanations(settings: BuildSettings, encoder: Pretrained) -> Built:
    files = settings.dataset.split_files().values()
    read = [
        each for file in files for each in read_questions(file, settings.dataset.answers, with_notes=True)
    ]
    usable = {folded(_fact(each)): each for each in read if _stands_alone(each)}
    draw = random.Random(settings.seed)
    shuffled = [usable[fact] for fact in draw.sample(sorted(usable), len(usable))]
    cases: dict[SplitName, list[tuple[Question, Question, Question]]] = {}
    for split in SPLITS:
        pool, by_topic = [each for each in shuffled if cut_of(folded(each.text)) == split], defaultdict(list)
        for each in pool:
            by_topic[_topic(each)].append(each)
        chosen = [each for each in pool if _topic(each) and len(by_topic[_topic(each)]) > 1][
            : settings.quota(split)
        ]
        if not chosen:
            raise InputError(
                f"{settings.dataset.name} has too few questions for a {split} split. Each needs an answer, "
                "an explanation and a topic that another shares."
            )
        pool = list(dict.fromkeys([*chosen, *pool]))[: len(chosen) + settings.text_pool]
        nearest = nearest_texts(encoder, list(map(_fact, pool)), len(chosen))
        mates = [
            next(other for other in draw.sample(by_topic[_topic(each)], 2) if other != each)
            for each in chosen
        ]
        cases[split] = list(zip(chosen, mates, [pool[place] for place in nearest], strict=True))

    edited = [each for each, _, _ in chain(*cases.values())]
    rephrases = _rephrases(settings, edited, set(usable))
    instruction = preset("dataset", "medfe")["instruction"].rstrip() + " \n "  # as published
    return Built(
        {
            split: [_row(instruction, *case, rephrases.get(case[0])) for case in chosen]
            for split, chosen in cases.items()
        },
        [each.subject or each.topic for each in edited],
        f"{settings.dataset.name}: {len(usable):,} of its {len(read):,} questions are explained and stand "
        f"alone",
        [
            "A fact is a question with its right option. Its target is the explanation that came with it, "
            "unchanged.",
            f"Locality probes: another fact on the same topic (`topic`), and the nearest by the embeddings "
            f"of {encoder.files.name} (`tokenSem`). {sum(not each.topic for each in edited)} cases name no "
            "topic, and use their subject.",
            credit(settings, len(rephrases), len(edited), "rephrases"),
        ],
    )


def _answer(question: Question) -> str:
    return question.options[question.answer or 0]


def _fact(question: Question) -> str:
    return f"{question.text} {_answer(question)}"


def _topic(question: Question) -> str:
    return folded(f"{question.subject} {question.topic}")


def _stands_alone(question: Question) -> bool:
    is_explained = question.answer is not None and len(question.explanation.split()) >= _FEWEST_WORDS
    return is_explained and not question.needs_image and not _NEEDS_THE_OTHER_OPTIONS.match(_answer(question))


def _rephrases(settings: BuildSettings, questions: list[Question], taken: set[str]) -> dict[Question, str]:
    """Those of the model's that keep the answer, say more than it, and are new."""
    queries, kept = [f"Fact: {' '.join(_fact(each).split())}\nRephrase:" for each in questions], {}
    for question, lines in zip(questions, written_lines(settings, _OPENING, queries), strict=True):
        text, answer = "".join(lines[:1]).removeprefix("Rephrase:").strip(), _answer(question)
        if (
            find_subject(text, answer)
            and len(text.split()) > len(answer.split()) + 2
            and folded(text) not in taken
        ):
            kept[question] = text
            taken.add(folded(text))
    return kept


def _row(instruction: str, own: Question, mate: Question, near: Question, rephrase: str | None) -> Row:
    return {
        "subject": _answer(own),
        "subject_type": own.subject,
        "topic_type": own.topic,
        "prompt": instruction + _fact(own),
        "target_new": own.explanation,
        "rephrase_prompt": instruction + (rephrase or f'"{_answer(own)}" is the answer to this: {own.text}'),
        "locality_topic_prompt": instruction + _fact(mate),
        "locality_topic_ground_truth": mate.explanation,
        "locality_tokenSem_prompt": instruction + _fact(near),
        "locality_tokenSem_ground_truth": near.explanation,
        "llm_written": "rephrase_prompt" if rephrase else "",
    }
