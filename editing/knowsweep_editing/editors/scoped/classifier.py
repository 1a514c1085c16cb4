"""The scope classifier: a small network that tells whether an input asks what an edit asks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.words import folded
from knowsweep.models.backbone import Backbone
from knowsweep.task import Items
from knowsweep_editing.editors.common.sentences import Sentence, SentenceEncoder
from knowsweep_editing.editors.scoped.features import similarity_features

_WIDTH, _STEPS, _RATE, _DECAY = 32, 300, 0.01, 3.0
_SIMILAR, _RANDOM_PAIRS = 2, 200  # texts of other cases: for each case, and at least this many in all
_MISS_WEIGHT = 4  # the most by which a missed rephrase outweighs a false match
_LEAST_SPREAD = 0.05  # a feature that hardly varies in training must not be blown up when it does


def log_odds(scope: Mapping[str, Tensor], features: Tensor) -> Tensor:
    hidden = ((features - scope["mean"]) / scope["spread"]) @ scope["first"] + scope["first_bias"]
    return hidden.tanh() @ scope["second"] + scope["second_bias"]


def train_classifiers(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    return [_train(backbone, artefact) for artefact in artefacts]


def _train(backbone: Backbone, artefact: Artefact) -> Item:
    cases, seed = artefact.spec["cases"], artefact.spec["seed"] % 2**32
    texts = sorted({text for case in cases for text in (case["prompt"], *case["inside"], *case["outside"])})
    sentences = dict(zip(texts, SentenceEncoder.of_artefact(backbone, artefact).encode(texts), strict=True))
    rows = [
        (similarity_features(sentences[case["prompt"]], subject, sentences[text]), is_inside)
        for case, text, is_inside in _pairs(cases, sentences, seed)
        for subject in dict.fromkeys([case["subject"], None])  # an edit may come without its subject
    ]
    labels = torch.tensor([is_inside for _, is_inside in rows]).float()
    if not 0 < labels.sum() < len(labels):
        raise InputError(
            "editor=scoped needs training prompts that differ, and rephrases that differ from them."
        )
    scope = _fit(torch.tensor(np.stack([features for features, _ in rows])), labels, seed)
    facts = {"encoder": artefact.spec["encoder"], "pairs": len(rows)}
    return Item(facts, {name: each.detach().numpy() for name, each in scope.items()})


def _pairs(
    cases: Sequence[Any], sentences: Mapping[str, Sentence], seed: int
) -> Iterator[tuple[Any, str, bool]]:
    """Pairs each case with its rephrases, its locality probes and texts of other cases.

    The most similar of those are what an edit meets among thousands. Random ones are plainly outside.
    """
    asked = [(folded(case["prompt"]), text) for case in cases for text in (case["prompt"], *case["inside"])]
    vectors = np.stack([sentences[text].vector for _, text in asked])
    generator = np.random.default_rng(seed)
    for case in cases:
        question = folded(case["prompt"])
        by_similarity = np.argsort(-(vectors @ sentences[case["prompt"]].vector))
        similar = islice((index for index in by_similarity if asked[index][0] != question), _SIMILAR)
        drawn = generator.integers(len(asked), size=math.ceil(_RANDOM_PAIRS / len(cases)))
        strangers = [asked[index][1] for index in (*similar, *drawn) if asked[index][0] != question]
        labels = dict.fromkeys([*case["outside"], *strangers], False)
        labels |= dict.fromkeys(case["inside"], True)
        yield from ((case, text, label) for text, label in labels.items() if folded(text) != question)


def _fit(features: Tensor, labels: Tensor, seed: int) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(seed)

    def drawn(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator).div((3 * shape[0]) ** 0.5).requires_grad_()

    learnt = {
        "first": drawn(features.shape[1], _WIDTH),
        "first_bias": drawn(_WIDTH),
        "second": drawn(_WIDTH),
        "second_bias": torch.zeros(1, requires_grad=True),
    }
    scope = learnt | {"mean": features.mean(0), "spread": features.std(0).clamp(min=_LEAST_SPREAD)}
    optimiser = torch.optim.Adam(learnt.values(), lr=_RATE, weight_decay=_DECAY / len(labels))
    balance = ((1 - labels).sum() / labels.sum()).clamp(max=_MISS_WEIGHT)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(log_odds(scope, features), labels, pos_weight=balance).backward()
        optimiser.step()
    return scope
