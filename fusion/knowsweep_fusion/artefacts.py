"""Names the artefacts from which the model's inputs are made. Naming them imports no torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched
from typing import Any

from knowsweep.errors import InputError
from knowsweep.graphs.linking.mentions import LinkerSettings
from knowsweep.graphs.linking.semrep import read_semrep
from knowsweep.graphs.sources import graph_artefact
from knowsweep.io.artefacts import Artefact, ArtefactCache, Compute, Item, json_array
from knowsweep.models.files import cached_file_digest
from knowsweep.questions.datasets import Split
from knowsweep.questions.questions import Question
from knowsweep.settings import Config
from knowsweep_fusion.settings import ExplainSettings, FusionSettings, ModelSettings

VERSION = 1  # raise it with any change to what an artefact holds
_LINK_VERSION = 2  # raise it with any change to what a linker finds
NAMES_IN_A_PART = 20_000
_QUESTIONS_IN_A_PART = 128
_UNEXPLAINED = ExplainSettings(questions=0, pictures=0)
_CONCEPT_SETTINGS = {"form", "question", "concepts", "neighbours", "max_concepts", "nodes"}
_FUNCTIONS = {
    "text vector": "knowsweep_fusion.model.inputs.text_vectors",
    "sentence vector": "knowsweep_fusion.model.sentences.sentence_vectors",
    "name vector": "knowsweep_fusion.graph.training.name_vectors",
    "graph encoder": "knowsweep_fusion.graph.training.graph_encoder",
    "rewired graph": "knowsweep_fusion.graph.edges.rewired_graph",
    "link": "knowsweep_fusion.graph.concepts.links",
    "concept set": "knowsweep_fusion.graph.concepts.concept_sets",
}


def itemwise(function: Callable[..., Item]) -> Compute:
    """Turns `function(backbone, spec, *needed items)`, for one artefact, into an `Artefact.compute`."""
    return lambda trainer, artefacts, items: [
        function(trainer.backbone, each.spec, *(items[need.key] for need in each.needs)) for each in artefacts
    ]


def _artefact(kind: str, spec: Config, *needs: Artefact) -> Artefact:
    return Artefact(kind, {"version": VERSION, **spec}, needs, compute=_FUNCTIONS[kind])


@dataclass(frozen=True)
class GraphArtefacts:
    """The graph, with what is derived from it before any question is read."""

    graph: Artefact
    edges: Artefact  # the graph itself, or its rewired copy
    names: tuple[Artefact, ...]
    encoder: Artefact | None
    linker: LinkerSettings
    semrep: Artefact | None = None

    def for_concepts(self, model: ModelSettings) -> dict[str, list[Artefact]]:
        """Returns, by role, the artefacts that an input's concept vectors are made from."""
        return {
            "edges": [self.edges] * bool(model.neighbours or model.nodes == "subgraph"),
            "names": list(self.names) if model.nodes != "graph" else [],
            "encoder": [self.encoder] if self.encoder else [],
        }


@dataclass(frozen=True)
class FusionData:
    """One split's questions, with their artefacts."""

    questions: Sequence[Question]
    model: ModelSettings
    text: Sequence[Artefact] = ()  # none if the text encoder is trained
    kg: GraphArtefacts | None = None
    links: Artefact | None = None
    concepts: Artefact | None = None
    explain: ExplainSettings = _UNEXPLAINED

    @property
    def needs(self) -> list[Artefact]:
        return [*self.text, *filter(None, [self.concepts])]

    @property
    def evaluation_needs(self) -> list[Artefact]:
        return [self.kg.graph, *self.concepts.needs] if self.kg and self.concepts else []


class DataBuilder:
    """Makes `FusionData`, and hashes each split's text once however many trials use it."""

    def __init__(self) -> None:
        self._text, self._links = cache(_text), cache(_links)

    def of(self, split: Split, model: ModelSettings, backbone: str, kg: GraphArtefacts | None) -> FusionData:
        encoding = {"form": model.form, "max_tokens": model.max_tokens, "question": model.question}
        text = [] if model.unfreeze else self._text(split, backbone=backbone, **encoding)
        if not kg:
            return FusionData(split.questions, model, text)
        links, sources = self._links(split, kg.graph, kg.semrep, kg.linker), kg.for_concepts(model)
        spec = {"roles": [role for role, each in sources.items() for _ in each]}
        needs = [links, *(need for each in sources.values() for need in each)]
        concepts = _artefact("concept set", spec | model.model_dump(include=_CONCEPT_SETTINGS), *needs)
        return FusionData(split.questions, model, text, kg, links, concepts)


def _text(split: Split, **spec: Any) -> list[Artefact]:
    questions = [[each.id, *each.content] for each in split.questions]
    return [
        _artefact("text vector", spec | {"questions": questions[start : start + _QUESTIONS_IN_A_PART]})
        for start in range(0, len(questions), _QUESTIONS_IN_A_PART)
    ]


def _sentences(split: Split, backbone: str) -> list[Artefact]:
    parts = batched((each.content for each in split.questions), _QUESTIONS_IN_A_PART, strict=False)
    return [_artefact("sentence vector", {"backbone": backbone, "questions": part}) for part in parts]


def _links(split: Split, graph: Artefact, semrep: Artefact | None, linker: LinkerSettings) -> Artefact:
    spec = {"version": _LINK_VERSION, "linker": linker.model_dump(exclude={"path"})}
    questions = [each.content for each in split.questions]
    return _artefact("link", spec | {"questions": questions}, graph, *filter(None, [semrep]))


def graph_artefacts(settings: FusionSettings, backbone: str) -> GraphArtefacts | None:
    model, training = settings.fusion, settings.graph_encoder
    if model.concepts == "none":
        return None
    graph = graph_artefact(settings.graph)
    edges = _artefact("rewired graph", {"seed": training.seed}, graph) if model.rewired else graph
    names = tuple(
        _artefact("name vector", {"backbone": backbone, "start": start}, graph)
        for start in range(0, ArtefactCache().facts(graph)["nodes"], NAMES_IN_A_PART)
    )
    spec = {"settings": training.model_dump()}
    encoder = None if model.nodes == "names" else _artefact("graph encoder", spec, edges, *names)
    return GraphArtefacts(graph, edges, names, encoder, settings.linker, semrep_artefact(settings.linker))


def semrep_artefact(linker: LinkerSettings) -> Artefact | None:
    if linker.name != "semrep":
        return None
    if not linker.path or not (path := linker.path.expanduser()).is_file():
        raise InputError(f"linker.path={linker.path} is not a file. Point it at the output of `semrep -F`.")
    artefact = Artefact("semrep", {"version": VERSION, "file": cached_file_digest(path)})
    if artefact not in (stored := ArtefactCache()):
        stored[artefact] = Item({}, {"sentences": json_array(read_semrep(path))})
    return artefact
