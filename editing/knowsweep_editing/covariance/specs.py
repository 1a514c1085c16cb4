"""The settings and artefacts of ROME and MEMIT, without torch."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact
from knowsweep.models.checkpoints import Checkpoint
from knowsweep.settings import Settings
from knowsweep_editing.editors.context import Setup

ROW_TOKENS = 64  # of the corpus
TOKENS_A_FEATURE = 2
_SAMPLE_ROWS = 256
_OPENINGS = ("The", "Therefore", "Because", "I", "You")  # the authors' choice
_CHARACTERS_A_TOKEN = 10  # more than any tokenizer takes on prose


class ValueSettings(Settings):
    lr: PositiveFloat = 0.5
    steps: PositiveInt = 25
    stop_loss: NonNegativeFloat = 0.05
    kl_weight: NonNegativeFloat = 0.0625
    weight_decay: NonNegativeFloat = 0.001
    max_norm: PositiveFloat = 4  # of δ, as a multiple of the output that it is added to


class SampleSpec(Settings):
    """The item's `texts` continue each opening to that many tokens."""

    version: Literal[1] = 1
    backbone: str
    seed: int
    openings: tuple[tuple[str, int], ...]
    top_k: int

    def artefact(self) -> Artefact:
        return Artefact("sample", self.model_dump(mode="json"))


class CovarianceSpec(Settings):
    """The item's `second_moment` is the mean of kkᵀ, k being the input to the layer's `down`."""

    version: Literal[1] = 1
    backbone: str
    layer: int
    tokens: int
    text: str | None  # without it, the corpus is the samples that the artefact needs


def prefix_need(setup: Setup, count: int) -> Artefact:
    openings = tuple((_OPENINGS[index % 5], 5 if index // 5 % 2 else 10) for index in range(count))
    return SampleSpec(backbone=setup.backbone, seed=setup.seed, openings=openings, top_k=5).artefact()


def covariance_needs(
    setup: Setup, checkpoint: Checkpoint, layers: Sequence[int], tokens: int, corpus: Path | None
) -> list[Artefact]:
    """The same for every seed and prompt format, since C describes the backbone.

    A wide backbone gets more than `tokens`: with few tokens for each feature, C would be nearly singular.
    """
    tokens = max(tokens, TOKENS_A_FEATURE * checkpoint.mlp_width)
    text = read_corpus(corpus, tokens) if corpus and layers else None
    rows = 0 if text else math.ceil(tokens / ROW_TOKENS)
    samples = tuple(
        SampleSpec(
            backbone=setup.backbone,
            seed=start,
            openings=(("", ROW_TOKENS),) * min(_SAMPLE_ROWS, rows - start),
            top_k=1000,
        ).artefact()
        for start in range(0, rows, _SAMPLE_ROWS)
    )
    specs = [
        CovarianceSpec(backbone=setup.backbone, layer=layer, tokens=tokens, text=text) for layer in layers
    ]
    return [
        Artefact("covariance", spec.model_dump(mode="json"), samples, together=len(layers)) for spec in specs
    ]


def read_corpus(path: Path, tokens: int, key: str = "editor.corpus") -> str:
    """No more of it than the budget can use."""
    try:
        with path.expanduser().open(encoding="utf-8-sig") as stream:
            text = stream.read(_CHARACTERS_A_TOKEN * max(1, tokens))
    except (OSError, ValueError) as error:
        raise InputError(f"{key}={path} is not a text file in UTF-8: {error}") from None
    if not text.strip():
        raise InputError(f"{key}={path} is empty.")
    return text
