"""Asking a saved student, from Python and as `knowsweep ask`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item, cache_folder
from knowsweep.io.files import digest
from knowsweep.llm.settings import EndpointTeacher
from knowsweep.models.files import BackboneSettings, find_model
from knowsweep.questions.questions import Question
from knowsweep.questions.reader import typed_question
from knowsweep.questions.saved_model import WEIGHTS, Asked, print_answer, read_saved
from knowsweep.settings import Config
from knowsweep.task import Items
from knowsweep_distill.teacher.prompt import demonstrations_in, read_demonstrations
from knowsweep_distill.students.data import Material
from knowsweep_distill.teacher.parsing import Context, parse_imported
from knowsweep_distill.teacher.compute import prepare
from knowsweep_distill.privacy.vocabulary import VERSION, vocabulary_artefact
from knowsweep_distill.teacher.replies import fetch
from knowsweep_distill.trainer import examples_of
from knowsweep_distill.students.storage import GRAPH, LABEL, StudentManifest
from knowsweep_distill.settings import SCREEN
from knowsweep_distill.students.models import student_of
from knowsweep_distill.teacher.pipeline import Tutor
from knowsweep_distill.workshop import Workshop


@dataclass(frozen=True)
class Answer:
    probabilities: list[float]
    sent: str | None  # what the teacher was asked
    context: Context | None


class Student:
    """`backbone` are settings under `backbone.`, such as the `path` of a copy."""

    def __init__(
        self, file: str | Path, teacher_url: str | None = None, dollars: float = 5, **backbone: Any
    ) -> None:
        saved = read_saved(file, LABEL)
        manifest = StudentManifest.parse(saved.facts, str(file))
        self._settings, self._tutor = manifest.student, _tutor(manifest, saved, teacher_url, dollars)
        self._workshop = Workshop(manifest.find_backbone(backbone))
        self._model = student_of(self._workshop.student, manifest.student).to(self._workshop.student.device)
        self._model.restore(saved.part(WEIGHTS))

    def ask(self, question: str, options: Sequence[str], context: str | None = None) -> Answer:
        """A `context` stands in for the teacher's."""
        return self.ask_all([typed_question(question, options)], context)[0]

    def ask_all(self, questions: Sequence[Question], context: str | None = None) -> list[Answer]:
        material = Material(questions, self._settings)
        if context is not None:
            material = replace(
                material, imported=[parse_imported(context, each.options) for each in questions]
            )
        elif tutor := self._tutor:
            material = replace(material, replies=tutor.replies(questions))
        elif self._settings.context != "none":
            raise InputError(
                "This student learnt from imported contexts, so it has no teacher. Give context=."
            )
        items = ArtefactCache().resolve(material.needs, self._prepare)
        found = self._model.probabilities(examples_of(self._workshop.student, material, items))
        sent = material.queries(items) or [None] * len(questions)
        return list(
            map(Answer, [each.tolist() for each in found], sent, material.contexts(items), strict=True)
        )

    def _prepare(self, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
        if artefacts[0].on_driver:
            return fetch(artefacts, items, cache_folder())
        return prepare(self._workshop, artefacts, items)


def _tutor(manifest: StudentManifest, saved: Item, url: str | None, dollars: float) -> Tutor | None:
    teacher, graph = manifest.teacher, None
    if not (teacher and manifest.briefing and manifest.keywords):
        return None
    if isinstance(teacher, EndpointTeacher):
        # Someone else's file must not decide where keywords and the API key go, nor leave out the screen.
        if not url:
            raise InputError(
                f"This student's teacher was at {teacher.url}. Give the address to use as teacher.url."
            )
        limits = teacher.limits.model_dump() | {"dollars": dollars}
        teacher = EndpointTeacher.parse(teacher.model_dump() | {"url": url, "limits": limits}, "teacher")
        manifest.models.setdefault("screen", BackboneSettings(path=SCREEN))
    if arrays := saved.part(GRAPH):
        graph = Artefact("graph", {"saved": digest([each.tobytes().hex() for each in arrays.values()])})
        ArtefactCache().get(graph, lambda: Item({}, arrays))
    models = {role: find_model(settings, role) for role, settings in manifest.models.items()}
    briefing, keywords = manifest.briefing, manifest.keywords
    if manifest.gate == 1 and briefing.system == read_demonstrations("general").role:
        keywords = keywords.model_copy(update={"vocabulary": "general"})
    vocabulary = vocabulary_artefact(keywords.vocabulary, graph)
    if manifest.gate == VERSION:
        passed = Artefact("briefing", {"saved": briefing.model_dump()})
        ArtefactCache().get(passed, lambda: Item(briefing.model_dump()))
    else:
        # Another gate made it. Its keywords have been thinned or replaced already.
        whole = keywords.model_copy(update={"send": "keywords", "share": 1.0})
        passed = Tutor(teacher, demonstrations_in(briefing), whole, models, graph, vocabulary).briefing
    return Tutor(teacher, passed, keywords, models, graph, vocabulary)


class _Ask(Asked):
    context: str | None
    teacher: dict[str, Any]


def ask(config: Config) -> None:
    command = _Ask.parse(config)
    questions = command.all_questions()
    if command.context is not None and len(questions) > 1:
        raise InputError("context= belongs to one question. Ask one at a time.")
    student = Student(
        command.model, command.teacher["url"], command.teacher["limits"]["dollars"], **command.backbone
    )
    for question, answer in zip(questions, student.ask_all(questions, command.context), strict=True):
        print_answer(question, answer.probabilities)
        if answer.sent:
            said = answer.context.overall if answer.context else "[no whole reply]"
            print(f"The teacher's part:\n{answer.sent} {said}")
