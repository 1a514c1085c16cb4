"""Names the artefacts from which the model's inputs are made. Naming them imports no torch."""

import math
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
from knowsweep_fusion.settings import ExplainSettings, FusionSettings, ModelSettings, PathSettings

VERSION = 1  # raise it with any change to what an artefact holds
_LINK_VERSION = 2  # raise it with any change to what a linker finds
NAMES_IN_A_PART = 20_000
_QUESTIONS_IN_A_PART = 128
_UNEXPLAINED = ExplainSettings(questions=0, pictures=0)
_CONCEPT_SETTINGS = {"form", "question", "concepts", "neighbours", "max_concepts", "nodes"}
_FUNCTIONS = {
    "text vector": "knowsweep_fusion.model.inputs.text_vectors",
    "sentence vector": "knowsweep_fusion.sentences.sentence_vectors",
    "name vector": "knowsweep_fusion.graph.training.name_vectors",
    "graph encoder": "knowsweep_fusion.graph.training.graph_encoder",
    "rewired graph": "knowsweep_fusion.graph.edges.rewired_graph",
    "link": "knowsweep_fusion.graph.concepts.links",
    "similar link": "knowsweep_fusion.graph.similar.similar_links",
    "datastore": "knowsweep_fusion.paths.datastore.datastore",
    "option feature": "knowsweep_fusion.paths.features.option_features",
    "path set": "knowsweep_fusion.paths.search.path_sets",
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

    def to_save(self, model: ModelSettings | PathSettings) -> dict[str, list[Artefact]]:
        """Returns, by role, what a saved model needs in order to read a new question."""
        own = self.for_concepts(model) if isinstance(model, ModelSettings) else {"edges": [self.edges]}
        return {"graph": [self.graph], **own} | (
            {"names": [*self.names]} if self.linker.name == "embedding" else {}
        )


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
        return _to_explain_and_save(self)


@dataclass(frozen=True)
class PathData:
    """One split's questions, with their artefacts for the path model."""

    questions: Sequence[Question]
    model: PathSettings
    features: Artefact
    datastore: Artefact | None
    kg: GraphArtefacts | None = None
    links: Artefact | None = None
    paths: Artefact | None = None
    explain: ExplainSettings = _UNEXPLAINED

    @property
    def needs(self) -> list[Artefact]:
        return [self.features, *filter(None, [self.paths])]

    @property
    def evaluation_needs(self) -> list[Artefact]:
        return [*filter(None, [self.datastore]), *_to_explain_and_save(self)]


def _to_explain_and_save(data: FusionData | PathData) -> list[Artefact]:
    saved = data.kg.to_save(data.model).values() if data.kg else ()
    return [*filter(None, [data.links]), *(each for role in saved for each in role)]


class DataBuilder:
    """Makes a split's data, and hashes its text once however many trials use it."""

    def __init__(self) -> None:
        self._text, self._sentences, self._links = cache(_text), cache(_sentences), cache(self._linked)
        self.datastore, self._features = cache(self._datastore), cache(self._option_features)

    def for_attention(
        self, split: Split, model: ModelSettings, backbone: str, kg: GraphArtefacts | None
    ) -> FusionData:
        encoding = {"form": model.form, "max_tokens": model.max_tokens, "question": model.question}
        text = [] if model.unfreeze else self._text(split, backbone=backbone, **encoding)
        if not kg:
            return FusionData(split.questions, model, text)
        links, sources = self._links(split, backbone, kg), kg.for_concepts(model)
        spec = {"roles": [role for role, each in sources.items() for _ in each]}
        needs = [links, *(need for each in sources.values() for need in each)]
        concepts = _artefact("concept set", spec | model.model_dump(include=_CONCEPT_SETTINGS), *needs)
        return FusionData(split.questions, model, text, kg, links, concepts)

    def for_paths(
        self,
        split: Split,
        model: PathSettings,
        backbone: str,
        kg: GraphArtefacts | None,
        datastore: Artefact | None,
        is_training: bool = False,
    ) -> PathData:
        features = self._features(split, backbone, datastore, model.nearest, is_training)
        if not kg:
            return PathData(split.questions, model, features, datastore)
        links = self._links(split, backbone, kg)
        paths = _artefact("path set", model.model_dump(include={"hops", "max_paths"}), links, kg.edges)
        return PathData(split.questions, model, features, datastore, kg, links, paths)

    def _datastore(self, train: Split, backbone: str, size: int) -> Artefact:
        kept = train.questions[:size]
        spec = {"texts": [each.text for each in kept], "answers": [each.answer for each in kept]}
        parts = self._sentences(train, backbone)[: math.ceil(size / _QUESTIONS_IN_A_PART)]
        return _artefact("datastore", spec, *parts)

    def _option_features(
        self, split: Split, backbone: str, datastore: Artefact | None, nearest: int, are_stored: bool
    ) -> Artefact:
        spec = {
            "questions": [each.content for each in split.questions],
            "nearest": nearest,
            "are_stored": are_stored,
        }
        return _artefact(
            "option feature", spec, *([datastore, *self._sentences(split, backbone)] if datastore else [])
        )

    def _linked(self, split: Split, backbone: str, kg: GraphArtefacts) -> Artefact:
        questions, by_vector = [each.content for each in split.questions], kg.linker.name == "embedding"
        linker = (LinkerSettings.parse({}) if by_vector else kg.linker).model_dump(exclude={"path"})
        spec = {"version": _LINK_VERSION, "linker": linker, "questions": questions}
        links = _artefact("link", spec, kg.graph, *filter(None, [kg.semrep]))
        if not by_vector:
            return links
        spec = {"questions": questions, "threshold": kg.linker.threshold, "name_parts": len(kg.names)}
        return _artefact("similar link", spec, links, *kg.names, *self._sentences(split, backbone))


def _text(split: Split, **spec: Any) -> list[Artefact]:
    questions = [[each.id, *each.content] for each in split.questions]
    return [
        _artefact("text vector", spec | {"questions": questions[start : start + _QUESTIONS_IN_A_PART]})
        for start in range(0, len(questions), _QUESTIONS_IN_A_PART)
    ]


def _sentences(split: Split, backbone: str) -> list[Artefact]:
    parts = batched((each.content for each in split.questions), _QUESTIONS_IN_A_PART, strict=False)
    return [_artefact("sentence vector", {"backbone": backbone, "questions": part}) for part in parts]


def graph_artefacts(settings: FusionSettings, backbone: str) -> GraphArtefacts | None:
    model, training = settings.fusion, settings.graph_encoder
    if model.concepts == "none" if isinstance(model, ModelSettings) else not model.hops:
        return None
    graph = graph_artefact(settings.graph)
    edges = _artefact("rewired graph", {"seed": training.seed}, graph) if model.rewired else graph
    names = tuple(
        _artefact("name vector", {"backbone": backbone, "start": start}, graph)
        for start in range(0, ArtefactCache().facts(graph)["nodes"], NAMES_IN_A_PART)
    )
    spec = {"settings": training.model_dump()}
    has_encoder = isinstance(model, ModelSettings) and model.nodes != "names"
    encoder = _artefact("graph encoder", spec, edges, *names) if has_encoder else None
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
