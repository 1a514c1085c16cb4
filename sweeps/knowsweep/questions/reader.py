"""Reads questions in the published layouts or a user's own table, and checks every one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from knowsweep.errors import InputError
from knowsweep.io.fields import Fields, parse_rows
from knowsweep.io.rows import Pairs, Rows, read_rows
from knowsweep.questions.answers import Answer, AnswerStyle, resolve_answers
from knowsweep.questions.options import Options, has_option_columns, options_of
from knowsweep.questions.questions import Question

_ALIASES = {
    **dict.fromkeys(("qtext", "stem", "question_stem", "question_text", "sent1"), "question"),
    **dict.fromkeys(("choices", "answers", "endings"), "options"),
    "sent2": "lead_in",
    "images": "image",
    "exp": "explanation",
    "subject_name": "subject",
    "topic_name": "topic",
}
_NOTES = ("explanation", "subject", "topic")
_KEY = re.compile(r"(?:answer|correct|gold|correct_answer|correct_option)_?(?:key|idx|index|id|letter|label)")
_OTHER_KEYS = ("key", "cop", "ra", "label")
_ANSWER = re.compile(
    r"(?:(?:correct|right|gold|true)_?)?(?:answer|ans)(?:_text)?|(?:correct|gold)(?:_option|_choice)?"
)
# What the published files say about a question.
_HARMLESS = re.compile(
    "|".join(_NOTES) + "|qid|question_id|choice_type|dataset_split|meta_info|metamap_phrases|question_concept"
)
_WITHHELD = "-1"  # in the hub's copy of MedMCQA's test split


class _Row(NamedTuple):
    question: Question
    options: Options
    answers: dict[str, Answer]  # by column


def read_questions(path: Path, style: AnswerStyle | None = None, with_notes: bool = False) -> list[Question]:
    """Explanations and topics are read only `with_notes`, so that a fault in them stops nobody else."""
    rows = read_rows(path, _is_header, "a question column and option columns such as A and B", _mmlu_header)
    parse = partial(_row, with_notes=with_notes)
    parsed = parse_rows(path, _flatten_exams(rows), parse, _ALIASES, _HARMLESS, needs="questions")
    columns: dict[str, dict[int, Answer]] = defaultdict(dict)
    for number, row in parsed.items():
        for column, answer in row.answers.items():
            columns[column][number] = answer
    answers = resolve_answers(path, {number: row.options for number, row in parsed.items()}, columns, style)
    repeats = Counter(row.question.id for row in parsed.values())
    questions = []
    for number, (question, _, _) in parsed.items():
        own_id = question.id if repeats[question.id] == 1 else ""
        questions.append(replace(question, id=own_id or f"{path.stem}:{number}", answer=answers.get(number)))
    return questions


def typed_question(text: str, options: Sequence[str]) -> Question:
    try:
        return _row(Fields(Pairs([("id", "asked"), ("question", text), ("options", list(options))]))).question
    except ValueError as error:
        raise InputError(str(error)) from None


def _is_header(names: Sequence[str]) -> bool:
    return "question" in (_ALIASES.get(name, name) for name in names) and has_option_columns(names)


def _mmlu_header(cells: Sequence[str]) -> list[str]:
    fits = "".join(cells[5:]).strip().lower() in list("abcd")
    return ["question", *"abcd", "answer"] * fits


def _flatten_exams(rows: Rows) -> Rows:
    """HEAD-QA is one object, of exams that each number their questions anew."""
    place = 0
    for number, row in rows:
        if not isinstance(exams := _pairs(row).get("exams"), Pairs):
            yield number, row
            continue
        for name, exam in exams:
            for each in listed if type(listed := _pairs(exam).get("data")) is list else [None]:
                place += 1
                given = each if isinstance(each, Pairs) else ()
                yield place, Pairs([("id", f"{name}:{_pairs(each).get('qid')}"), *given])


def _pairs(value: object) -> dict[str, Any]:
    return dict(value) if isinstance(value, Pairs) else {}


def _row(fields: Fields, with_notes: bool = False) -> _Row:
    # CommonsenseQA and OpenBookQA nest the question and its options, and some of the hub's copies everything.
    for name in ("data", "question"):
        if isinstance(fields.get(name), Pairs):
            fields.add(fields.pop(name), _ALIASES)
    if isinstance(fields.get("options"), str) and has_option_columns(list(fields)):  # a column named Answers
        fields.add(Pairs([("answer", fields.pop("options"))]))
    options = options_of(fields)
    text = " ".join(filter(None, [fields.text("question"), fields.text("lead_in", False)]))
    notes = [fields.text(name, False) if with_notes else "" for name in _NOTES]
    identifier, needs_image = fields.text("id", False), bool(fields.take("image"))
    question = Question(identifier, fields.context(text) + text, options.texts, None, needs_image, *notes)
    answers = {}
    for name in fields:
        is_key = name in _OTHER_KEYS or bool(_KEY.fullmatch(name))
        if (is_key or _ANSWER.fullmatch(name)) and (typed := fields.texts(name)):
            if len(typed) > 1:
                raise ValueError(f"field {fields.written(name)}: must hold one answer")
            if not (is_key and typed[0] == _WITHHELD):
                answers[name] = Answer(typed[0], is_key)
    return _Row(question, options, answers)
