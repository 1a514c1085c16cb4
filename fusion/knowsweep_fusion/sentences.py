"""Vectors for each sentence of a question and for each of its options, from the frozen encoder."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from knowsweep.io.artefacts import Item
from knowsweep.io.words import sentences
from knowsweep.models.embedding import mean_states, unit
from knowsweep.models.pretrained import Pretrained
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise

_SENTENCE_TOKENS = 128


@dataclass(frozen=True)
class Embedded:
    """One question as vectors of unit length."""

    sentences: np.ndarray
    options: np.ndarray


@itemwise
def sentence_vectors(backbone: Pretrained, spec: Config) -> Item:
    groups = [each for text, *options in spec["questions"] for each in (sentences(text) or [""], options)]
    texts, places = np.unique([text for group in groups for text in group], return_inverse=True)
    vectors = unit(mean_states(backbone, texts.tolist(), _SENTENCE_TOKENS))
    return Item({}, {"vectors": vectors[places], "counts": np.array([len(group) for group in groups])})


def embedded(parts: Iterable[Item]) -> list[Embedded]:
    groups = [
        part.arrays["vectors"][start:end]
        for part in parts
        for start, end in pairwise(np.cumsum([0, *part.arrays["counts"]]))
    ]
    return list(map(Embedded, groups[::2], groups[1::2], strict=True))
