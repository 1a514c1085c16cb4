"""A set like MedFE from questions: one with its answer is the fact, and its explanation the target."""

import random
import re
from collections import defaultdict
from itertools import chain

from knowsweep.errors import InputError
from knowsweep.io.splits import SPLITS, SplitName, split_by_hash
from knowsweep.io.words import folded
from knowsweep.models.files import find_model
from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import read_questions
from knowsweep.settings import preset
from knowsweep_editing.data.builder.neighbours import nearest_texts
from knowsweep_editing.data.builder.settings import Benchmark, BuildSettings, Row
from knowsweep_editing.data.builder.teacher import ask_teacher, authorship_note
from knowsweep_editing.data.subjects import find_subject

_FEWEST_WORDS = 8  # a shorter explanation only repeats the answer
_NEEDS_THE_OTHER_OPTIONS = re.compile(
    r"(?:all|none|both|neither)\b|[a-d1-4](?:\W+(?:and )?[a-d1-4])+$", re.IGNORECASE
)
_EXAMPLES = """Say each fact again in one sentence of other words, keeping its answer exactly as given.

Fact: Drug of choice for absence seizures is: Ethosuximide
Rephrase: Absence seizures are best treated with Ethosuximide.

Fact: Which nerve supplies the diaphragm? Phrenic nerve
Rephrase: The diaphragm receives its supply from the Phrenic nerve.

"""


def build_benchmark(settings: BuildSettings) -> Benchmark:
    dataset, encoder = settings.dataset, Pretrained(find_model(settings.backbone))
    files = dataset.split_files().values()
    read = [each for file in files for each in read_questions(file, dataset.answers, with_notes=True)]
    usable = {folded(_fact(each)): each for each in read if _stands_alone(each)}
    draw = random.Random(settings.seed)
    shuffled = [usable[fact] for fact in draw.sample(sorted(usable), len(usable))]
    cases: dict[SplitName, list[tuple[Question, Question, Question]]] = {}
    for split in SPLITS:
        pool = [each for each in shuffled if split_by_hash(folded(each.text)) == split]
        by_topic = defaultdict(list)
        for each in pool:
            by_topic[_topic(each)].append(each)
        with_partner = [each for each in pool if _topic(each) and len(by_topic[_topic(each)]) > 1]
        if not (chosen := with_partner[: settings.quota(split)]):
            raise InputError(
                f"{dataset.name} has too few questions for a {split} split. Each needs an answer, "
                "an explanation and a topic that another shares."
            )
        pool = list(dict.fromkeys([*chosen, *pool]))[: len(chosen) + settings.text_pool]
        nearest = nearest_texts(encoder, list(map(_fact, pool)), len(chosen))
        cases[split] = []
        for each, near in zip(chosen, nearest, strict=True):
            same_topic = next(other for other in draw.sample(by_topic[_topic(each)], 2) if other != each)
            cases[split].append((each, same_topic, pool[near]))

    edited = [each for each, _, _ in chain(*cases.values())]
    rephrases = _rephrases(settings, edited, set(usable))
    instruction = preset("dataset", "medfe")["instruction"].rstrip() + " \n "  # as published
    rows: dict[str, list[Row]] = {
        s: [_row(instruction, *case, rephrases.get(case[0])) for case in cases[s]] for s in SPLITS
    }
    return Benchmark(
        rows,
        [each.subject or each.topic for each in edited],
        f"{dataset.name}: {len(usable):,} of its {len(read):,} questions are explained and stand alone",
        [
            "A fact is a question with its right option. Its target is the explanation that came with it, "
            "unchanged.",
            f"Locality probes: another fact on the same topic (`topic`), and the nearest by the embeddings "
            f"of {encoder.files.name} (`tokenSem`). {sum(not each.topic for each in edited)} cases name no "
            "topic, and use their subject.",
            authorship_note(settings, len(rephrases), len(edited), "rephrases"),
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
    """Return those of the teacher's rephrases that keep the answer, say more than it, and are new."""
    queries, kept = [f"Fact: {' '.join(_fact(each).split())}\nRephrase:" for each in questions], {}
    for question, lines in zip(questions, ask_teacher(settings, _EXAMPLES, queries), strict=True):
        text, answer = "".join(lines[:1]).removeprefix("Rephrase:").strip(), _answer(question)
        says_more = len(text.split()) > len(answer.split()) + 2
        if find_subject(text, answer) and says_more and folded(text) not in taken:
            kept[question] = text
            taken.add(folded(text))
    return kept


def _row(instruction: str, own: Question, same_topic: Question, near: Question, rephrase: str | None) -> Row:
    return {
        "subject": _answer(own),
        "subject_type": own.subject,
        "topic_type": own.topic,
        "prompt": instruction + _fact(own),
        "target_new": own.explanation,
        "rephrase_prompt": instruction + (rephrase or f'"{_answer(own)}" is the answer to this: {own.text}'),
        "locality_topic_prompt": instruction + _fact(same_topic),
        "locality_topic_ground_truth": same_topic.explanation,
        "locality_tokenSem_prompt": instruction + _fact(near),
        "locality_tokenSem_ground_truth": near.explanation,
        "llm_written": "rephrase_prompt" if rephrase else "",
    }
