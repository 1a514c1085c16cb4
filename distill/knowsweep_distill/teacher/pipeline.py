"""The way from a question to its context: payload, shared prompt and reply. Nothing here imports torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from knowsweep.io.artefacts import Artefact, ArtefactCache, Item
from knowsweep.llm.chat import Reply, SharedPrompt
from knowsweep.llm.layout import Layout
from knowsweep.llm.settings import EndpointTeacher, LocalTeacher
from knowsweep.models.files import ModelFiles
from knowsweep.questions.questions import Question
from knowsweep.settings import Config
from knowsweep.task import Items
from knowsweep_distill.privacy.gate import Payload, refuse_if_little_passes
from knowsweep_distill.privacy.text import plain
from knowsweep_distill.privacy.vocabulary import VERSION, Vocabulary
from knowsweep_distill.settings import KeywordSettings
from knowsweep_distill.teacher.prompt import Demonstrations, reply_layout

# The kinds are the cache's folder names. A "briefing" is the shared prompt.
_FUNCTIONS = {
    "screening": "knowsweep_distill.teacher.compute.screenings",
    "briefing": "knowsweep_distill.teacher.compute.shared_prompts",
    "payload": "knowsweep_distill.teacher.compute.payloads",
    "context": "knowsweep_distill.teacher.compute.local_replies",
    "surprisal": "knowsweep_distill.teacher.compute.surprisals",
}
type Ask = Callable[[SharedPrompt, Sequence[str], Sequence[Layout]], Sequence[Reply]]


@dataclass(frozen=True)
class TeacherPipeline:
    """A reply's only inputs are a payload and the shared prompt, and both have passed the gate."""

    teacher: LocalTeacher | EndpointTeacher
    demonstrations: Demonstrations | Artefact  # or the shared prompt that this gate has made of them
    keywords: KeywordSettings
    models: dict[str, ModelFiles]  # by role: screen, tagger and teacher, where each is used
    graph: Artefact | None
    vocabulary: Artefact
    structured: bool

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
        } | ({"structured": True} if self.structured else {})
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
        return _artefact("payload", self.models.get("tagger"), spec, needs, batch_size=256)

    def _reply(self, payload: Artefact) -> Artefact:
        teacher, needs = self.teacher, (payload, self.prompt)
        if isinstance(teacher, LocalTeacher):
            return _artefact("context", self.models["teacher"], {}, needs, teacher.batch)
        spec = {"endpoint": {"url": teacher.url, "model": teacher.model}}
        return Artefact("remote context", spec, needs, 100_000, on_driver=True, resources=teacher.limits)

    def _screening(self, content: Sequence[str]) -> list[Artefact]:
        screen = self.models.get("screen")
        return [_artefact("screening", screen, {"content": content}, (self.vocabulary,))] if screen else []


def surprisal(model: ModelFiles, question: Question, reply: Artefact) -> Artefact:
    return _artefact("surprisal", model, {"text": question.text}, reply.needs[:1])


def _artefact(
    kind: str, model: ModelFiles | None, spec: Config, needs: tuple[Artefact, ...], batch_size: int = 64
) -> Artefact:
    spec = {"version": VERSION, "model": model and model.fingerprint, **spec}
    return Artefact(kind, spec, needs, batch_size, resources=model, compute=_FUNCTIONS[kind])


def payload_of(reply: Artefact, items: Items) -> Payload:
    return Payload.parse(items[reply.needs[0].key].facts)


def prompt_of(reply: Artefact, items: Items) -> SharedPrompt:
    return SharedPrompt.parse(items[reply.needs[1].key].facts)


def ask_teacher(ask: Ask, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    """Every request to a teacher goes through here. Of a reply that was cut off, only that fact is kept."""
    payloads = [payload_of(each, items) for each in artefacts]
    prompt, asked = prompt_of(artefacts[0], items), [each for each in payloads if not each.is_empty]
    layouts = [reply_layout(len(each.options)) for each in asked if prompt.structured]
    given = iter(ask(prompt, [each.query for each in asked], layouts) if asked else ())
    replies = [Reply("", False) if payload.is_empty else next(given) for payload in payloads]
    return [Item({"text": reply.text * reply.complete, "complete": reply.complete}) for reply in replies]


def fetch(artefacts: Sequence[Artefact], items: Items, folder: Path) -> list[Item]:
    """Asks an endpoint from the driver, which alone can keep to a rate and a budget."""
    from knowsweep.llm.endpoint import LOG, Endpoint  # noqa: PLC0415 (openai is slow to import)

    endpoint = Endpoint(**artefacts[0].spec["endpoint"], limits=artefacts[0].resources, log=folder / LOG)
    return ask_teacher(endpoint.replies, artefacts, items)
