"""Asking a saved student, from Python and as `knowsweep ask`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item, cache_folder, compute
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import typed_question
from knowsweep.questions.saved_model import WEIGHTS, AskSettings, print_answer
from knowsweep.settings import Config
from knowsweep.task import Items
from knowsweep_distill.students.data import StudentData
from knowsweep_distill.students.storage import StudentManifest, stored_pipeline
from knowsweep_distill.teacher.parsing import Context, parse_imported
from knowsweep_distill.teacher.pipeline import fetch
from knowsweep_distill.trainer import StudentTrainer


@dataclass(frozen=True)
class Answer:
    probabilities: list[float]
    sent: str | None  # what the teacher was asked
    context: Context | None


class Student:
    """A saved student. `backbone` takes the settings under `backbone.`, such as the `path` of a copy."""

    def __init__(
        self, file: str | Path, teacher_url: str | None = None, dollars: float = 5, **backbone: Any
    ) -> None:
        manifest, saved = StudentManifest.read(file)
        self._data = StudentData((), manifest.student)
        self._pipeline = stored_pipeline(manifest, saved, teacher_url, dollars)
        self._trainer = StudentTrainer(manifest.find_backbone(backbone))
        self._model = self._trainer.restored(self._data, saved.part(WEIGHTS))

    def ask(self, question: str, options: Sequence[str], context: str | None = None) -> Answer:
        """A `context` stands in for the teacher's."""
        return self.ask_all([typed_question(question, options)], context)[0]

    def ask_all(self, questions: Sequence[Question], context: str | None = None) -> list[Answer]:
        data = replace(self._data, questions=questions)
        if context is not None:
            data = replace(data, imported=[parse_imported(context, each.options) for each in questions])
        elif pipeline := self._pipeline:
            data = replace(data, replies=pipeline.replies(questions))
        elif data.student.context != "none":
            raise InputError(
                "This student learnt from imported contexts, so it has no teacher. Give context=."
            )
        items = ArtefactCache().resolve(data.needs, self._compute)
        found = self._model.probabilities(self._trainer.examples(data, items))
        sent = data.queries(items) or [None] * len(questions)
        return list(map(Answer, [each.tolist() for each in found], sent, data.contexts(items), strict=True))

    def _compute(self, artefacts: Sequence[Artefact], items: Items) -> Sequence[Item]:
        if artefacts[0].on_driver:
            return fetch(artefacts, items, cache_folder())
        return compute(self._trainer, artefacts, items)


class _Ask(AskSettings):
    context: str | None
    teacher: dict[str, Any]


def ask(config: Config) -> None:
    command = _Ask.parse(config)
    questions = command.all_questions()
    if command.context is not None and len(questions) > 1:
        raise InputError("context= belongs to one question. Ask one at a time.")
    url, dollars = command.teacher["url"], command.teacher["limits"]["dollars"]
    student = Student(command.model, url, dollars, **command.backbone)
    for question, answer in zip(questions, student.ask_all(questions, command.context), strict=True):
        print_answer(question, answer.probabilities)
        if answer.sent:
            said = answer.context.overall if answer.context else "[no whole reply]"
            print(f"The teacher's part:\n{answer.sent} {said}")
