"""A text as the sentence encoder sees it, token by token."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.words import FUNCTION_WORDS, stems
from knowsweep.models.backbone import Backbone
from knowsweep.models.embedding import token_states
from knowsweep.models.files import AuxiliaryModel
from knowsweep_editing.data.subjects import after_instruction

_MAX_TOKENS = 512


@dataclass(frozen=True)
class Reading:
    text: str  # without the dataset's instruction
    rounded: np.ndarray  # [tokens, features], in 16 bits, as an edit stores them
    offsets: np.ndarray  # [tokens, 2]

    @classmethod
    def of_tensors(cls, tensors: Mapping[str, Tensor]) -> Reading:
        return cls(tensor_text(tensors["text"]), tensors["states"].numpy(), tensors["offsets"].numpy())

    def tensors(self) -> dict[str, Tensor]:
        arrays = {"states": self.rounded, "offsets": self.offsets, "vector": self.vector}
        return {"text": text_tensor(self.text)} | {name: torch.tensor(each) for name, each in arrays.items()}

    @cached_property
    def states(self) -> np.ndarray:
        return self.rounded.astype(np.float32)

    @cached_property
    def vector(self) -> np.ndarray:
        return unit(self.states.sum(0))

    @cached_property
    def wording(self) -> Wording:
        return Wording.of(self.text)


@dataclass(frozen=True)
class Wording:
    words: frozenset[str]
    trigrams: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Wording:
        words = stems(text)
        line = f" {' '.join(words)} "
        return cls(
            frozenset(words) - FUNCTION_WORDS, frozenset(line[i : i + 3] for i in range(len(line) - 2))
        )


class Reader:
    def __init__(
        self, backbone: Backbone, encoder: AuxiliaryModel, fingerprint: str, instruction: str
    ) -> None:
        self._encoder, self._instruction = backbone.auxiliary(encoder), instruction
        if self._encoder.files.fingerprint != fingerprint:
            raise InputError(
                f"editor.encoder.path={encoder.path} is not the encoder that this edit learnt with."
            )

    def read(self, prompts: Sequence[str]) -> list[Reading]:
        texts = [prompt[after_instruction(prompt, self._instruction) :].strip() for prompt in prompts]
        return [
            Reading(text, states.astype(np.float16), offsets)
            for text, (states, offsets) in zip(
                texts, token_states(self._encoder, texts, _MAX_TOKENS), strict=True
            )
        ]


def lesson_reader(backbone: Backbone, lesson: Artefact) -> Reader:
    return Reader(backbone, lesson.means, lesson.spec["encoder"], lesson.spec["instruction"])


def demonstrations(backbone: Backbone, lesson: Artefact) -> Item:
    """IKE's training cases, with a vector for each prompt."""
    cases = lesson.spec["cases"]
    readings = lesson_reader(backbone, lesson).read([case["request"]["prompt"]["text"] for case in cases])
    vectors = np.stack([reading.vector for reading in readings])
    return Item({"encoder": lesson.spec["encoder"], "cases": cases}, {"vectors": vectors})


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))


def text_tensor(text: str) -> Tensor:
    return torch.tensor(list(text.encode()), dtype=torch.uint8)


def tensor_text(tensor: Tensor) -> str:
    return tensor.numpy().tobytes().decode()
