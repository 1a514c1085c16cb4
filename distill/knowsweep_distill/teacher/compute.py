"""Computes the pipeline's artefacts on a worker. Those of one call differ only in their questions."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.llm.local import LocalChat
from knowsweep.models.decoder import Decoder
from knowsweep.models.files import ModelFiles
from knowsweep.models.packing import Pack
from knowsweep.models.tokens import plain_ids
from knowsweep.questions.training import Trainer
from knowsweep.task import Items
from knowsweep_distill.keywords.extractors import extract
from knowsweep_distill.keywords.tagging import load_tagger
from knowsweep_distill.privacy.gate import Flagged, admit
from knowsweep_distill.privacy.screen import screen
from knowsweep_distill.privacy.terms import recased
from knowsweep_distill.privacy.vocabulary import Vocabulary
from knowsweep_distill.settings import KeywordSettings
from knowsweep_distill.teacher.pipeline import ask_teacher, payload_of
from knowsweep_distill.teacher.prompt import Demonstrations, shared_prompt


def screenings(trainer: Trainer[Any, Any], artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    tagger = trainer.auxiliary("screen", artefacts[0].resources, load_tagger)
    found = screen(tagger, [each.spec["content"] for each in artefacts], _vocabulary(artefacts[0], items))
    return [Item({"flagged": each}) for each in found]


def shared_prompts(_: object, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    (artefact,) = artefacts
    written, vocabulary = Demonstrations.parse(artefact.spec["demonstrations"]), _vocabulary(artefact, items)
    settings = KeywordSettings.model_construct(**artefact.spec["keywords"])
    flagged, max_tokens = _flagged(artefact, written.contents(), items), artefact.spec["max_tokens"]
    prompt = shared_prompt(written, flagged, settings, vocabulary, max_tokens)
    return [Item(prompt.model_dump() | {"structured": "structured" in artefact.spec})]


def payloads(trainer: Trainer[Any, Any], artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    first, vocabulary = artefacts[0], _vocabulary(artefacts[0], items)
    settings = KeywordSettings.model_construct(**first.spec["keywords"])
    contents = [each.spec["content"] for each in artefacts]
    keywords = extract(trainer, first, [recased(content[0], vocabulary) for content in contents], items)
    return [
        Item(admit(content, spans, _flagged(each, [content], items)[0], settings, vocabulary).model_dump())
        for each, content, spans in zip(artefacts, contents, keywords, strict=True)
    ]


def local_replies(trainer: Trainer[Any, Any], artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    return ask_teacher(trainer.auxiliary("decoder", artefacts[0].resources, _chat).replies, artefacts, items)


def surprisals(trainer: Trainer[Any, Any], artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    decoder, found = trainer.auxiliary("decoder", artefacts[0].resources, _chat).decoder, []
    for each in artefacts:
        texts = {"keywords": " ".join(payload_of(each, items).keywords), "question": each.spec["text"]}
        found.append(Item({name: _bits(decoder, text) for name, text in texts.items()}))
    return found


def _chat(files: ModelFiles) -> LocalChat:
    return LocalChat(Decoder(files.on_this_node()))


def _vocabulary(artefact: Artefact, items: Items) -> Vocabulary:
    return Vocabulary.from_item(items[artefact.needs[0].key])


def _flagged(artefact: Artefact, contents: Sequence[Sequence[str]], items: Items) -> list[Flagged]:
    found = [items[need.key].facts["flagged"] for need in artefact.needs if need.kind == "screening"]
    return found or [[[]] * len(each) for each in contents]


@torch.inference_mode()
def _bits(decoder: Decoder, text: str) -> list[float]:
    """Returns a text's negative log2 likelihood, its count of tokens and its count of characters."""
    tokenizer = decoder.tokenizer
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    (ids,), nats = plain_ids(tokenizer, [text]), 0.0
    for at in range(0, len(ids), decoder.max_positions):  # a longer text starts afresh
        part = ids[at : at + decoder.max_positions]
        logits = decoder.logits(Pack([[start, *part[:-1]]], decoder.device), torch.arange(len(part)))
        nats += float(cross_entropy(logits, torch.tensor(part, device=logits.device), reduction="sum"))
    return [nats / math.log(2), len(ids), len(text)]
