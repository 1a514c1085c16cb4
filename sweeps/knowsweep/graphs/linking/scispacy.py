"""Links from scispaCy's UMLS linker (Neumann et al. 2019), for those who have installed it."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from knowsweep.errors import InputError
from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.mentions import LinkerSettings, Mention, to_mentions


def spacy_pipeline(name: str, *plugins: str) -> Any:
    try:
        for plugin in plugins:
            import_module(plugin)
        return import_module("spacy").load(name)
    except (ImportError, OSError) as error:
        raise InputError(f"This needs scispaCy and the pipeline {name} on every node: {error}") from None


class ScispacyLinker:
    def __init__(self, graph: Graph, settings: LinkerSettings) -> None:
        self._numbers = {identifier: number for number, identifier in enumerate(graph.ids)}
        self._pipeline = spacy_pipeline(settings.pipeline, "scispacy.linking")
        config = {"linker_name": "umls", "threshold": settings.threshold}
        self._pipeline.add_pipe("scispacy_linker", config=config)

    def __call__(self, texts: Sequence[str]) -> list[list[Mention]]:
        return [self._link(document) for document in self._pipeline.pipe(texts)]

    def _link(self, document: Any) -> list[Mention]:
        """Candidates come best first. The first that the graph has is taken."""
        found = {}
        for entity in document.ents:
            if known := [self._numbers[cui] for cui, _ in entity._.kb_ents if cui in self._numbers]:
                found[entity.start_char, entity.end_char] = known[0]
        return to_mentions(document.text, found)
