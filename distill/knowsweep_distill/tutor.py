"""The artefacts that lead from a question to its context. Naming them takes no torch."""

from dataclasses import dataclass
from typing import Any

from knowsweep.toolkit.artefacts import Artefact
from knowsweep.toolkit.choice.questions import Question
from knowsweep.toolkit.llm.chat import Briefing
from knowsweep.toolkit.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.toolkit.model_files import ModelFiles
from knowsweep_distill.settings import KeywordSettings

VERSION = 1  # raise it with any change to the screen, the gate or what an artefact holds


@dataclass(frozen=True)
class Tutor:
    """A reply's only input is a payload, so a teacher gets nothing that has not passed the gate."""

    teacher: LocalTeacher | EndpointTeacher
    briefing: Briefing
    keywords: KeywordSettings
    models: dict[str, ModelFiles]  # those in use, of screen, tagger and teacher
    graph: Artefact | None

    def __hash__(self) -> int:
        return hash((self.teacher, self.briefing, self.keywords))

    def payload(self, question: Question) -> Artefact:
        needs = [self.graph] if self.graph else []
        if screen := self.models.get("screen"):
            needs.insert(0, by_model("screening", screen, {"content": question.content}))
        spec = {"content": question.content, "keywords": self.keywords.model_dump(exclude={"tagger"})}
        return by_model("payload", self.models.get("tagger"), spec, tuple(needs), together=256)

    def reply(self, payload: Artefact) -> Artefact:
        teacher, spec = self.teacher, {"briefing": vars(self.briefing)}
        if isinstance(teacher, LocalTeacher):
            return by_model("context", self.models["teacher"], spec, (payload,), teacher.batch)
        spec |= {"endpoint": {"url": teacher.url, "model": teacher.model}}
        return Artefact("remote context", spec, (payload,), 100_000, on_driver=True, means=teacher.limits)


def by_model(
    kind: str,
    model: ModelFiles | None,
    spec: dict[str, Any],
    needs: tuple[Artefact, ...] = (),
    together: int = 64,
) -> Artefact:
    return Artefact(
        kind, {"version": VERSION, "model": model and model.fingerprint, **spec}, needs, together, means=model
    )
