"""The artefacts through which questions reach the model. Naming them takes no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from knowsweep.errors import InputError
from knowsweep.graphs.linking.mentions import LinkerSettings
from knowsweep.graphs.linking.semrep import read_semrep
from knowsweep.graphs.sources import graph_artefact
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item, json_array
from knowsweep.models.files import remembered_digest
from knowsweep.questions.datasets import Split
from knowsweep.questions.questions import Question
from knowsweep_fusion.settings import ExplainSettings, FusionSettings, ModelSettings

VERSION = 1  # raise it with any change to what an artefact holds
_LINK_VERSION = 2  # raise it with any change to what a linker finds
NAMES_IN_A_PART = 20_000
_QUESTIONS_IN_A_PART = 128


@dataclass(frozen=True)
class Knowledge:
    """The graph as a model uses it."""

    graph: Artefact
    edges: Artefact  # the graph itself, or its rewired copy
    names: tuple[Artefact, ...]
    encoder: Artefact | None
    linker: LinkerSettings
    semrep: Artefact | None = None

    def for_concepts(self, model: ModelSettings) -> dict[str, list[Artefact]]:
        """What the concepts of an input are made from, by role."""
        return {
            "edges": [self.edges] * bool(model.neighbours or model.nodes == "subgraph"),
            "names": list(self.names) if model.nodes != "graph" else [],
            "encoder": [self.encoder] if self.encoder else [],
        }


@dataclass(frozen=True)
class Material:
    questions: Sequence[Question]
    model: ModelSettings
    explain: ExplainSettings
    text: Sequence[Artefact]  # none if the text encoder is trained
    knowledge: Knowledge | None = None
    links: Artefact | None = None
    concepts: Artefact | None = None

    @property
    def needs(self) -> list[Artefact]:
        return [*self.text, *filter(None, [self.concepts])]

    @property
    def exam_needs(self) -> list[Artefact]:
        return [self.knowledge.graph, *self.concepts.needs] if self.knowledge and self.concepts else []


class Materials:
    """Hashes each split's text once, however many trials use it."""

    def __init__(self) -> None:
        self._text, self._links = cache(_text), cache(_links)

    def of(
        self,
        split: Split,
        model: ModelSettings,
        explain: ExplainSettings,
        backbone: str,
        knowledge: Knowledge | None,
    ) -> Material:
        text = (
            []
            if model.unfreeze
            else self._text(split, backbone, model.form, model.max_tokens, model.question)
        )
        if not knowledge:
            return Material(split.questions, model, explain, text)
        links = self._links(split, knowledge.graph, knowledge.semrep, knowledge.linker)
        sources = knowledge.for_concepts(model)
        chosen = {"form", "question", "concepts", "neighbours", "max_concepts", "nodes"}
        spec = {"version": VERSION, "roles": [role for role, each in sources.items() for _ in each]}
        concepts = Artefact(
            "concept set",
            spec | model.model_dump(include=chosen),
            (links, *(need for each in sources.values() for need in each)),
        )
        return Material(split.questions, model, explain, text, knowledge, links, concepts)


def _text(split: Split, backbone: str, form: str, max_tokens: int, question: bool) -> list[Artefact]:
    spec = {
        "version": VERSION,
        "backbone": backbone,
        "form": form,
        "max_tokens": max_tokens,
        "question": question,
    }
    questions = [[each.id, *each.content] for each in split.questions]
    return [
        Artefact("text vector", spec | {"questions": questions[start : start + _QUESTIONS_IN_A_PART]})
        for start in range(0, len(questions), _QUESTIONS_IN_A_PART)
    ]


def _links(split: Split, graph: Artefact, semrep: Artefact | None, linker: LinkerSettings) -> Artefact:
    spec = {"version": _LINK_VERSION, "linker": linker.model_dump(exclude={"path"})}
    questions = [each.content for each in split.questions]
    return Artefact("link", spec | {"questions": questions}, (graph, *filter(None, [semrep])))


def knowledge_for(settings: FusionSettings, backbone: str) -> Knowledge | None:
    model = settings.fusion
    if model.concepts == "none":
        return None
    graph = graph_artefact(settings.graph)
    rewired = Artefact("rewired graph", {"version": VERSION, "seed": settings.graph_encoder.seed}, (graph,))
    edges = rewired if model.rewired else graph
    names = tuple(
        Artefact("name vector", {"version": VERSION, "backbone": backbone, "start": start}, (graph,))
        for start in range(0, ArtefactCache().facts(graph)["nodes"], NAMES_IN_A_PART)
    )
    spec = {"version": VERSION, "settings": settings.graph_encoder.model_dump()}
    encoder = None if model.nodes == "names" else Artefact("graph encoder", spec, (edges, *names))
    return Knowledge(graph, edges, names, encoder, settings.linker, semrep_artefact(settings.linker))


def semrep_artefact(linker: LinkerSettings) -> Artefact | None:
    if linker.name != "semrep":
        return None
    if not linker.path or not (path := linker.path.expanduser()).is_file():
        raise InputError(f"linker.path={linker.path} is not a file. Point it at the output of `semrep -F`.")
    artefact = Artefact("semrep", {"version": VERSION, "file": remembered_digest(path)})
    if artefact not in (stored := ArtefactCache()):
        stored[artefact] = Item({}, {"sentences": json_array(read_semrep(path))})
    return artefact
