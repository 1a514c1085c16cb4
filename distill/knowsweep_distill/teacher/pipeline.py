"""Names the artefacts that lead from a question to its context. Naming them imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from knowsweep.io.artefacts import Artefact, ArtefactCache
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import ModelFiles
from knowsweep.questions.questions import Question
from knowsweep.settings import Config
from knowsweep_distill.privacy.gate import refuse_if_little_passes
from knowsweep_distill.privacy.text import plain
from knowsweep_distill.privacy.vocabulary import VERSION, Vocabulary
from knowsweep_distill.settings import KeywordSettings
from knowsweep_distill.teacher.prompt import Demonstrations

# The kinds are the cache's folder names. A "briefing" is the shared prompt.
_FUNCTIONS = {
    "screening": "knowsweep_distill.teacher.compute.screenings",
    "briefing": "knowsweep_distill.teacher.compute.shared_prompts",
    "payload": "knowsweep_distill.teacher.compute.payloads",
    "context": "knowsweep_distill.teacher.compute.local_replies",
    "surprisal": "knowsweep_distill.teacher.compute.surprisals",
}


@dataclass(frozen=True)
class TeacherPipeline:
    """A reply's only inputs are a payload and the shared prompt, and both have passed the gate."""

    teacher: LocalTeacher | EndpointTeacher
    demonstrations: Demonstrations | Artefact  # or the shared prompt that this gate has made of them
    keywords: KeywordSettings
    models: dict[str, ModelFiles]  # by role: screen, tagger and teacher, where each is used
    graph: Artefact | None
    vocabulary: Artefact

    def __hash__(self) -> int:
        return hash((self.teacher, self.prompt, self.keywords))

    @cached_property
    def prompt(self) -> Artefact:
        if isinstance(written := self.demonstrations, Artefact):
            return written
        spec = {
            "demonstrations": written.model_dump(),
            "keywords": self.keywords.model_dump(exclude={"tagger"}),
            "max_tokens": self.teacher.max_tokens,
        }
        screenings = [each for content in written.contents() for each in self._screening(content)]
        return _artefact("briefing", None, spec, (self.vocabulary, *screenings))

    def replies(self, questions: Sequence[Question]) -> list[Artefact]:
        refuse_if_little_passes(questions, Vocabulary.from_item(ArtefactCache()[self.vocabulary]))
        return [self._reply(self._payload(question)) for question in questions]

    def _payload(self, question: Question) -> Artefact:
        content = list(map(plain, question.content))
        lexicon = [self.graph] if self.graph and self.keywords.extractor == "graph" else []
        needs = (self.vocabulary, *self._screening(content), *lexicon)
        spec = {"content": content, "keywords": self.keywords.model_dump(exclude={"tagger"})}
        return _artefact("payload", self.models.get("tagger"), spec, needs, together=256)

    def _reply(self, payload: Artefact) -> Artefact:
        teacher, needs = self.teacher, (payload, self.prompt)
        if isinstance(teacher, LocalTeacher):
            return _artefact("context", self.models["teacher"], {}, needs, teacher.batch)
        spec = {"endpoint": {"url": teacher.url, "model": teacher.model}}
        return Artefact("remote context", spec, needs, 100_000, on_driver=True, means=teacher.limits)

    def _screening(self, content: Sequence[str]) -> list[Artefact]:
        screen = self.models.get("screen")
        return [_artefact("screening", screen, {"content": content}, (self.vocabulary,))] if screen else []


def surprisal(model: ModelFiles, question: Question, reply: Artefact) -> Artefact:
    return _artefact("surprisal", model, {"text": question.text}, reply.needs[:1])


def _artefact(
    kind: str, model: ModelFiles | None, spec: Config, needs: tuple[Artefact, ...], together: int = 64
) -> Artefact:
    spec = {"version": VERSION, "model": model and model.fingerprint, **spec}
    return Artefact(kind, spec, needs, together, means=model, compute=_FUNCTIONS[kind])
