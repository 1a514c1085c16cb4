"""Runs the extractor that `keywords.extractor` names."""

from collections.abc import Sequence
from typing import Any

from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.aliases import AliasLinker
from knowsweep.graphs.linking.scispacy import spacy_pipeline
from knowsweep.io.artefacts import Artefact
from knowsweep.io.words import Span, word_spans
from knowsweep.questions.training import Trainer
from knowsweep.task import Items
from knowsweep_distill.keywords.phrases import phrases, runs
from knowsweep_distill.keywords.tagging import Tags, load_tagger, tag


def extract(
    trainer: Trainer[Any, Any], payload: Artefact, texts: Sequence[str], items: Items
) -> list[list[Span]]:
    """Returns each text's spans. The `payload` artefact gives the settings, and the graph or the tagger."""
    settings = payload.spec["keywords"]
    match settings["extractor"]:
        case "graph":
            key = payload.needs[-1].key
            linker = trainer.auxiliary("linker", key, lambda _: AliasLinker(Graph.from_item(items[key])))
            return [[(mention.start, mention.end) for mention in each] for each in linker(texts)]
        case "tagger":
            tags = tag(trainer.auxiliary("tagger", payload.resources, load_tagger), texts)
            return list(map(_entities, texts, tags, strict=True))
        case "scispacy":
            documents = trainer.auxiliary("scispacy", settings["pipeline"], spacy_pipeline).pipe(texts)
            return [[(entity.start_char, entity.end_char) for entity in each.ents] for each in documents]
    return phrases(texts)


def _entities(text: str, tags: Tags) -> list[Span]:
    words = zip(word_spans(text), tags, strict=True)
    return runs(text, [span for span, kinds in words if sum(kinds.values()) > 0.5])
