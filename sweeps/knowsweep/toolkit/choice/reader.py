"""Reads questions in the published layouts or a user's own table, and checks every one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.toolkit.choice.answers import AnswerStyle, places
from knowsweep.toolkit.choice.questions import LETTERS, Question
from knowsweep.toolkit.fields import Fields, parse_rows
from knowsweep.toolkit.rows import Pairs, Rows, read_rows

_ALIASES = {
    **dict.fromkeys(("qtext", "stem", "question_stem", "question_text"), "question"),
    **dict.fromkeys(("choices", "answers"), "options"),
    **dict.fromkeys(("answerkey", "answer_key", "answer_idx", "cop", "ra", "label"), "key"),
    **dict.fromkeys(("correct", "correct_answer", "correct_option"), "answer"),
    "atext": "text",
    "aid": "key",
}
_NOTES = {"exp": "explanation", "subject_name": "subject", "topic_name": "topic"}
_OPTION = re.compile(r"(?:op|opt_?|option_?|choice_?|answer_?)?\(?([a-z]|\d\d?)\)?")
_WITHHELD = "-1"  # in the hub's copy of MedMCQA's test split


def read_questions(path: Path, style: AnswerStyle | None = None, with_notes: bool = False) -> list[Question]:
    """Explanations and topics are read only `with_notes`, so that a fault in them stops nobody else."""
    rows = read_rows(path, _is_header, "a question column and option columns such as A and B", _mmlu_header)
    parsed = parse_rows(
        path,
        _out_of_exams(rows),
        partial(_question, with_notes=with_notes),
        _ALIASES | _NOTES if with_notes else _ALIASES,
    )
    if not parsed:
        raise InputError(f"{path} holds no questions.")
    written = {row: (answer, question.options) for row, (question, answer) in parsed.items() if answer}
    answers = places(path, written, style)
    repeats = Counter(question.id for question, _ in parsed.values())
    return [
        replace(
            question,
            id=question.id if question.id and repeats[question.id] == 1 else f"{path.stem}:{row}",
            answer=answers.get(row, question.answer),
        )
        for row, (question, _) in parsed.items()
    ]


def typed_question(text: str, options: Sequence[str]) -> Question:
    try:
        return _question(Fields(id="asked", question=text, options=list(options)))[0]
    except ValueError as error:
        raise InputError(str(error)) from None


def _is_header(names: Sequence[str]) -> bool:
    has_options = sum(bool(_OPTION.fullmatch(name)) for name in names) > 1
    return has_options and "question" in (_ALIASES.get(name, name) for name in names)


def _mmlu_header(cells: Sequence[str]) -> list[str]:
    fits = "".join(cells[5:]).strip().lower() in list("abcd")
    return ["question", *"abcd", "answer"] * fits


def _out_of_exams(rows: Rows) -> Rows:
    """HEAD-QA is one object, of exams that each number their questions anew."""
    for number, row in rows:
        if not (isinstance(row, Pairs) and isinstance(exams := dict(row).get("exams"), Pairs)):
            yield number, row
            continue
        listed = [(name, each) for name, exam in exams for each in _pairs(exam).get("data") or [None]]
        for place, (name, each) in enumerate(listed, start=1):
            yield place, Pairs([("id", f"{name}:{_pairs(each).get('qid')}"), *_pairs(each).items()])


def _pairs(value: object) -> dict[str, Any]:
    return dict(value) if isinstance(value, Pairs) else {}


def _question(fields: Fields, with_notes: bool = False) -> tuple[Question, str]:
    """The question, and its answer as typed unless the options' own labels settle it."""
    if isinstance(fields.get("question"), Pairs):  # CommonsenseQA and OpenBookQA
        fields.update(Fields.of(fields["question"], _ALIASES))
    labels, options = _options(fields)
    if not 2 <= len(options) <= len(LETTERS):
        raise ValueError(f"field options: needs 2 to {len(LETTERS)}, not {len(options)}")
    notes = [fields.text(name, False) if with_notes else "" for name in ("explanation", "subject", "topic")]
    question = Question(
        fields.text("id", False), fields.text("question"), options, None, bool(fields.get("image")), *notes
    )
    answer = fields.text("key" if "key" in fields else "answer", False)
    if "key" in fields and answer.lower() in labels:
        return replace(question, answer=labels.index(answer.lower())), ""
    return question, "" if "key" in fields and answer == _WITHHELD else answer


def _options(fields: Fields) -> tuple[list[str], tuple[str, ...]]:
    """Their labels, if the layout gives each one, and their texts."""
    listed = fields.get("options")
    if listed is None:
        return [], _in_columns(fields)
    if isinstance(listed, Pairs) and isinstance(texts := dict(listed).get("text"), list):  # the hub's copies
        pairs = list(zip(dict(listed).get("label") or LETTERS, texts, strict=False))
    elif isinstance(listed, Pairs):
        pairs = sorted(listed, key=lambda pair: (len(pair[0]), pair[0].lower()))
    elif isinstance(listed, list):
        entries = [
            Fields.of(each, _ALIASES) if isinstance(each, Pairs) else {"text": each} for each in listed
        ]
        pairs = [(entry.get("key", ""), entry.get("text")) for entry in entries]
    else:
        raise ValueError("field options: must be a list, or an object of letters")
    options = tuple(Fields(options=text).text("options") for _, text in pairs)
    return [str(label).strip().lower() for label, _ in pairs if label], options


def _in_columns(fields: Fields) -> tuple[str, ...]:
    columns = {found[1]: name for name in fields if (found := _OPTION.fullmatch(name))}
    start = 0 if "0" in columns else 1
    labels = list(LETTERS) if "a" in columns else [str(start + place) for place in range(len(LETTERS) + 1)]
    count = next((place for place, label in enumerate(labels) if label not in columns), len(labels))
    # A gap would move the later options up, and with them the meaning of the answer.
    if later := [columns[label] for label in labels[count : count + 4] if label in columns]:
        raise ValueError(f"field {later[0]}: follows an empty option")
    return tuple(fields.text(columns[label]) for label in labels[:count])
