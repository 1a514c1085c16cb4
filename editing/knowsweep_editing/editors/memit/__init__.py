"""ROME (Meng et al. 2022) and MEMIT (Meng et al. 2023): find the subject a new value, and solve for it."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import NonNegativeFloat, NonNegativeInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import digest
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.covariance.specs import ValueSettings, covariance_needs, prefix_need, read_corpus
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.base import MODES, FixedEdit, Mode, Splits
from knowsweep_editing.editors.common.layered import Layered
from knowsweep_editing.editors.context import Setup, Workbench

if TYPE_CHECKING:
    from torch import Tensor

    from knowsweep.models.backbone import Weight
    from knowsweep_editing.editors.memit.solver import Step
    from knowsweep_editing.interventions.weight_update import Stack
    from knowsweep_editing.many.merged import Merged


class Memit(Layered, ValueSettings):
    prefixes: NonNegativeInt
    covariance_weight: NonNegativeFloat  # λ
    covariance_tokens: NonNegativeInt = 100_000  # at least; 0 takes the identity for C
    corpus: Path | None = None  # by default, text that the backbone writes itself

    site: ClassVar[Literal["down", "block"]] = "block"  # δ is added to this output of the last layer
    modes: ClassVar[tuple[Mode, ...]] = MODES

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
            *covariance_needs(setup, checkpoint, layers, self.covariance_tokens, self.corpus),
        ]

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.data.subjects import locate_subject
        from knowsweep_editing.editors.memit.prompts import contexts_of
        from knowsweep_editing.training.values import value_bytes

        # Until it is guessed, a missing subject is taken to be at the start, which costs most.
        span = locate_subject(request.prompt, None, bench.setup.text.instruction)[0] or (0, 1)
        contexts = contexts_of(bench, request, span, shared[0].facts["texts"], self.stop_token)
        return value_bytes(bench.backbone, self._steps(bench)[1], contexts)

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[FixedEdit]:
        stack, losses = self._solve(bench, shared, requests, None)
        return [FixedEdit(stack, slot, curve) for slot, curve in enumerate(losses)]

    def extend(
        self, bench: Workbench, shared: Sequence[Item], so_far: Merged, requests: Sequence[Request]
    ) -> Stack:
        from knowsweep_editing.many.merged import in_every_pass, summed

        with in_every_pass(so_far.stack):
            return summed(so_far.stack, self._solve(bench, shared, requests, so_far)[0])

    def factors(self, bench: Workbench, weights: Sequence[Weight], items: Sequence[Item]) -> list[Tensor]:
        """What `directions` needs of each layer's covariance."""
        from knowsweep_editing.covariance.linalg import inverses

        return inverses(bench.backbone, weights, items)

    def directions(
        self,
        factor: Tensor | None,
        weight: Weight,
        keys: Tensor,
        requests: Sequence[Request],
        so_far: Merged | None,
    ) -> Tensor:
        """The rows of A for one layer. Without `so_far`, each key is an edit of its own."""
        from knowsweep_editing.covariance.linalg import times
        from knowsweep_editing.editors.memit.solver import dual_directions

        white = times(keys, factor)
        if so_far is None:
            return white / (self.covariance_weight + (keys * white).sum(-1, keepdim=True))
        return dual_directions(keys, white, self.covariance_weight)

    def _solve(
        self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request], so_far: Merged | None
    ) -> tuple[Stack, list[list[float]]]:
        import torch

        from knowsweep_editing.editors.memit.prompts import Contexts, contexts_of, subject_spans
        from knowsweep_editing.editors.memit.solver import solve
        from knowsweep_editing.training.values import find_values

        backbone, (steps, layer) = bench.backbone, self._steps(bench)
        weights, sites = [step.weight for step in steps], list(dict.fromkeys(step.site for step in steps))
        factors = dict(zip_longest(weights, self.factors(bench, weights, shared[1:])))

        def find(batch: Sequence[Request]) -> list[tuple[Contexts, Tensor, list[float]]]:
            cases = [
                contexts_of(bench, request, span, shared[0].facts["texts"], self.stop_token)
                for request, span in zip(batch, subject_spans(bench, batch), strict=True)
            ]
            return list(zip(cases, *find_values(backbone, layer, sites, cases, self), strict=True))

        def directions(weight: Weight, keys: Tensor) -> Tensor:
            return self.directions(factors[weight], weight, keys, requests, so_far)

        cases, values, losses = zip(*self.in_batches(bench, shared, requests, find), strict=True)
        by_site = dict(zip(sites, torch.stack(values, 1), strict=True))
        stack = solve(backbone, steps, cases, by_site, self.key_shares(), directions, so_far is not None)
        return stack, list(losses)

    def _steps(self, bench: Workbench) -> tuple[list[Step], int]:
        """Also the lowest layer that holds a δ."""
        from knowsweep_editing.editors.memit.solver import steps_for

        weights = bench.backbone.weights(["down"], self.chosen(bench.backbone.layers))
        steps = steps_for(bench.backbone, weights, self.site == "block")
        return steps, weights[0 if steps[0].site is weights[0].module else -1].layer

    def key_shares(self) -> list[float]:
        """Each prompt's share in the key. The bare one counts as much as all the prefixed ones."""
        return [0.5, *[0.5 / self.prefixes] * self.prefixes] if self.prefixes else [1.0]


class Rome(Memit):
    """One layer, δ on its `down` output, and λ = 0, so that the key maps exactly to the new value."""

    covariance_weight: Literal[0] = 0
    site: ClassVar[Literal["down", "block"]] = "down"
    modes: ClassVar[tuple[Mode, ...]] = ("single", "sequential")
    why_not: ClassVar[str] = "it solves for one key at a time (memit solves for many)"

    def check(self, checkpoint: Checkpoint) -> None:
        super().check(checkpoint)
        if len(self.chosen(checkpoint.layers)) > 1:
            raise InputError("ROME edits one layer. For several, use editor=memit.")

    def key_shares(self) -> list[float]:
        return [1 / (1 + self.prefixes)] * (1 + self.prefixes)
