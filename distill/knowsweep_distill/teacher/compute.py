"""Computes the distill task's artefacts on a worker."""

import math
from collections.abc import Sequence

import torch

from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.aliases import AliasLinker
from knowsweep.graphs.linking.scispacy import spacy_pipeline
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.words import Span, word_spans
from knowsweep.llm.local import LocalChat
from knowsweep.models.decoder import Decoder
from knowsweep.models.files import ModelFiles
from knowsweep.models.packing import Pack
from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import plain_ids
from knowsweep.task import Items
from knowsweep_distill.teacher.prompt import Demonstrations, briefing_of
from knowsweep_distill.keywords.phrases import phrases, runs
from knowsweep_distill.privacy.gate import Flagged, Payload, admit
from knowsweep_distill.privacy.terms import recased
from knowsweep_distill.privacy.screen import screen
from knowsweep_distill.privacy.vocabulary import Vocabulary
from knowsweep_distill.teacher.replies import replies_of
from knowsweep_distill.settings import KeywordSettings
from knowsweep_distill.keywords.tagging import tag
from knowsweep_distill.workshop import Workshop


def prepare(workshop: Workshop, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    """Those of one job come from one trial, and so differ only in their questions."""
    first = artefacts[0]
    if first.kind in ("screening", "briefing", "payload"):
        return _gate(workshop, artefacts, items)
    decoder = workshop.helper("decoder", first.means, lambda files: LocalChat(Decoder(files.on_this_node())))
    if first.kind == "context":
        return replies_of(decoder.replies, artefacts, items)
    return [_bits(decoder.decoder, each, items) for each in artefacts]


def _gate(workshop: Workshop, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    first = artefacts[0]
    vocabulary = Vocabulary.from_item(items[first.needs[0].key])
    if first.kind == "screening":
        tagger = workshop.helper("screen", first.means, _tagger)
        found = screen(tagger, [each.spec["content"] for each in artefacts], vocabulary)
        return [Item({"flagged": each}) for each in found]
    settings = KeywordSettings.model_construct(**first.spec["keywords"])
    if first.kind == "briefing":
        written = Demonstrations.parse(first.spec["demonstrations"])
        flagged = _flagged(first, written.contents(), items)
        return [
            Item(briefing_of(written, flagged, settings, vocabulary, first.spec["max_tokens"]).model_dump())
        ]
    contents = [each.spec["content"] for each in artefacts]
    keywords = _extract(workshop, first, [recased(content[0], vocabulary) for content in contents], items)
    return [
        Item(admit(content, spans, _flagged(each, [content], items)[0], settings, vocabulary).model_dump())
        for each, content, spans in zip(artefacts, contents, keywords, strict=True)
    ]


def _flagged(artefact: Artefact, contents: Sequence[Sequence[str]], items: Items) -> list[Flagged]:
    screenings = [items[need.key].facts["flagged"] for need in artefact.needs if need.kind == "screening"]
    return screenings or [[[]] * len(each) for each in contents]


def _tagger(files: ModelFiles) -> Pretrained:
    return Pretrained(files, "AutoModelForTokenClassification")


def _extract(workshop: Workshop, payload: Artefact, texts: Sequence[str], items: Items) -> list[list[Span]]:
    settings = payload.spec["keywords"]
    match settings["extractor"]:
        case "graph":
            key = payload.needs[-1].key
            linker = workshop.helper("lexicon", key, lambda _: AliasLinker(Graph.from_item(items[key])))
            return [[(mention.start, mention.end) for mention in each] for each in linker(texts)]
        case "tagger":
            tags = tag(workshop.helper("tagger", payload.means, _tagger), texts)
            return [
                runs(
                    text,
                    [
                        span
                        for span, kinds in zip(word_spans(text), each, strict=True)
                        if sum(kinds.values()) > 0.5
                    ],
                )
                for text, each in zip(texts, tags, strict=True)
            ]
        case "scispacy":
            documents = workshop.helper("scispacy", settings["pipeline"], spacy_pipeline).pipe(texts)
            return [[(entity.start_char, entity.end_char) for entity in each.ents] for each in documents]
    return phrases(texts)


@torch.inference_mode()
def _bits(decoder: Decoder, artefact: Artefact, items: Items) -> Item:
    """The negative log2 likelihood, tokens and characters of the keywords and of the raw text."""
    tokenizer, keywords = decoder.tokenizer, Payload.parse(items[artefact.needs[0].key].facts).keywords
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    facts = {}
    for name, text in (("keywords", " ".join(keywords)), ("question", artefact.spec["text"])):
        (ids,), nats = plain_ids(tokenizer, [text]), 0.0
        for at in range(0, len(ids), decoder.max_positions):  # a longer text starts afresh
            part = ids[at : at + decoder.max_positions]
            logits = decoder.logits(Pack([[start, *part[:-1]]], decoder.device), torch.arange(len(part)))
            nats += float(
                torch.nn.functional.cross_entropy(
                    logits, torch.tensor(part, device=logits.device), reduction="sum"
                )
            )
        facts[name] = [nats / math.log(2), len(ids), len(text)]
    return Item(facts)
