"""ROME (Meng et al. 2022) and MEMIT (Meng et al. 2023): find the subject a new value, and solve for it."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt

from knowsweep.errors import InputError
from knowsweep.toolkit.artefacts import Artefact, Item
from knowsweep.toolkit.checkpoints import Checkpoint
from knowsweep.toolkit.files import digest
from knowsweep_editing.cases import Request
from knowsweep_editing.editors.base import FixedEdit, Splits
from knowsweep_editing.editors.layered import Layered
from knowsweep_editing.locating.specs import ValueSettings, covariance_needs, prefix_need, read_corpus
from knowsweep_editing.workbench import Setup, Workbench


class Memit(Layered, ValueSettings):
    prefixes: NonNegativeInt
    covariance_weight: NonNegativeFloat  # λ
    covariance_tokens: NonNegativeInt = 100_000  # 0 takes the identity for C
    corpus: Path | None = None  # by default, text that the backbone writes itself

    site: ClassVar[Literal["down", "block"]] = "block"  # δ is added to this output of the last layer

    def sources(self) -> dict[str, str]:
        return (
            {self.corpus.name: digest(read_corpus(self.corpus, self.covariance_tokens))}
            if self.corpus
            else {}
        )

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        layers = self.chosen(checkpoint.layers) if self.covariance_tokens else []
        return [
            prefix_need(setup, self.prefixes),
            *covariance_needs(setup, layers, self.covariance_tokens, self.corpus),
        ]

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.locating.contexts import contexts_of
        from knowsweep_editing.locating.values import value_bytes
        from knowsweep_editing.subjects import locate_subject

        # Until it is guessed, a missing subject is taken to be at the start, which costs most.
        span = locate_subject(request.prompt, None, bench.setup.text.instruction)[0] or (0, 1)
        contexts = contexts_of(bench, request, span, shared[0].facts["texts"], self.stop_token)
        return value_bytes(bench.backbone, self.chosen(bench.backbone.layers)[-1], contexts)

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[FixedEdit]:
        from knowsweep_editing.locating.contexts import contexts_of, subject_spans
        from knowsweep_editing.locating.solving import solve
        from knowsweep_editing.locating.values import find_values

        backbone = bench.backbone
        weights = backbone.weights(["down"], self.chosen(backbone.layers))
        site = weights[-1].module if self.site == "down" else backbone.blocks[weights[-1].layer]
        cases = [
            contexts_of(bench, request, span, shared[0].facts["texts"], self.stop_token)
            for request, span in zip(requests, subject_spans(bench, requests), strict=True)
        ]
        values, losses = find_values(backbone, weights[-1].layer, site, cases, self)
        moments = [item.arrays["second_moment"] for item in shared[1:]]
        stack = solve(
            backbone,
            dict(zip_longest(weights, moments)),
            site,
            cases,
            values,
            self.covariance_weight,
            self.key_shares(),
        )
        return [FixedEdit(stack, slot, curve) for slot, curve in enumerate(losses)]

    def key_shares(self) -> list[float]:
        """Each prompt's share in the key. The bare one counts as much as all the prefixed ones."""
        return [0.5, *[0.5 / self.prefixes] * self.prefixes] if self.prefixes else [1.0]


class Rome(Memit):
    """One layer, δ on its `down` output, and λ = 0, so that the key maps exactly to the new value."""

    covariance_weight: Literal[0] = 0
    site: ClassVar[Literal["down", "block"]] = "down"

    def check(self, checkpoint: Checkpoint) -> None:
        super().check(checkpoint)
        if len(self.chosen(checkpoint.layers)) > 1:
            raise InputError("ROME edits one layer. For several, use editor=memit.")

    def key_shares(self) -> list[float]:
        return [1 / (1 + self.prefixes)] * (1 + self.prefixes)
