"""LoRA (Hu et al. 2022): the same rank and α in every layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from knowsweep.errors import InputError, alternatives
from knowsweep.io.artefacts import Item
from knowsweep.io.files import seed_from
from knowsweep.models.checkpoints import Checkpoint, Role
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.base import MODES, Editor, Mode, check_layers, loss_notes
from knowsweep_editing.editors.context import Workbench

if TYPE_CHECKING:
    from knowsweep.models.backbone import Weight
    from knowsweep_editing.interventions.weight_update import Stack, WeightUpdate
    from knowsweep_editing.many.merged import Merged

# The nine sets of the MedLaSA paper.
WEIGHT_SETS: dict[str, tuple[Role, ...]] = {
    "qv": ("q", "v"),
    "ko": ("k", "o"),
    "attention": ("q", "k", "v", "o"),
    "up": ("up",),
    "down": ("down",),
    "mlp": ("up", "down", "gate"),
    "qv_up_down": ("q", "v", "up", "down"),
    "qv_mlp": ("q", "v", "up", "down", "gate"),
    "all": get_args(Role),
}


class Lora(Editor):
    rank: PositiveInt
    alpha: PositiveFloat
    weights: str | tuple[str, ...]
    lr: PositiveFloat
    steps: PositiveInt
    layers: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)] | None = None
    stop_token: bool = True
    modes: ClassVar[tuple[Mode, ...]] = MODES

    @field_validator("weights")
    @classmethod
    def _known_weights(cls, weights: str | tuple[str, ...]) -> str | tuple[str, ...]:
        if isinstance(weights, str) and weights not in WEIGHT_SETS:
            raise ValueError(f"not a named set or a list of roles. {alternatives(weights, WEIGHT_SETS)}")
        if not weights:
            raise ValueError("name at least one role")
        return weights

    def check(self, checkpoint: Checkpoint) -> None:
        # A named set means those of its roles that the backbone has; a list means exactly what it says.
        present = checkpoint.architecture.weights
        for role in () if isinstance(self.weights, str) else self.weights:
            if role not in present:
                raise InputError(
                    f"editor.weights: this backbone has no {role}. {alternatives(role, present)}"
                )
        if isinstance(self.weights, str) and present.keys().isdisjoint(WEIGHT_SETS[self.weights]):
            raise InputError(f"editor.weights={self.weights}: this backbone has only {', '.join(present)}.")
        check_layers(self.layers, checkpoint)

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.training.updates import training_bytes

        return training_bytes(
            bench.backbone, self._ranks(bench, shared), bench.encode(request, self.stop_token)
        )

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[LoraEdit]:
        from knowsweep_editing.training.updates import new_stack, train

        seeds = [initial_seed(bench.setup.seed, request) for request in requests]
        stack = new_stack(self._ranks(bench, shared), seeds)
        examples = [bench.encode(request, self.stop_token) for request in requests]
        alphas = [self.alphas(bench, request, request.prompt) for request in requests]
        losses = train(bench.backbone, stack, examples, alphas, self.lr, self.steps)
        return [
            LoraEdit(self, bench, request, stack, slot, losses[slot]) for slot, request in enumerate(requests)
        ]

    def extend(
        self, bench: Workbench, shared: Sequence[Item], so_far: Merged, requests: Sequence[Request]
    ) -> Stack:
        """One adapter goes on learning."""
        from knowsweep_editing.training.updates import new_stack, train_together

        stack, first = so_far.stack, requests[0]
        if not stack.branches:
            stack = new_stack(self._ranks(bench, shared), [initial_seed(bench.setup.seed, first)])
        examples = [bench.encode(request, self.stop_token) for request in requests]
        train_together(
            bench.backbone, stack, examples, self.alphas(bench, first, first.prompt), self.lr, self.steps
        )
        return stack

    def holding(self, bench: Workbench, request: Request, stack: Stack) -> LoraEdit:
        return LoraEdit(self, bench, request, stack, 0, [])

    def rank_shares(self, bench: Workbench, shared: Sequence[Item]) -> np.ndarray:
        """Each layer's share of `rank`, [attention and MLP, layers]."""
        return np.ones((2, bench.backbone.layers))

    def alphas(self, bench: Workbench, request: Request, prompt: Prompt) -> np.ndarray:
        """Each layer's α when the edit of `request` meets `prompt`, [attention and MLP, layers]."""
        return np.full((2, bench.backbone.layers), self.alpha)

    def input_notes(self, bench: Workbench, request: Request, prompts: Sequence[Prompt]) -> Record:
        return {}

    def _ranks(self, bench: Workbench, shared: Sequence[Item]) -> dict[Weight, int]:
        roles: Any = WEIGHT_SETS[self.weights] if isinstance(self.weights, str) else self.weights
        shares = dict(zip(("attention", "mlp"), self.rank_shares(bench, shared), strict=True))
        weights = bench.backbone.weights(roles, sorted(set(self.layers or range(bench.backbone.layers))))
        ranks = {weight: math.ceil(self.rank * shares[weight.part][weight.layer]) for weight in weights}
        if not any(ranks.values()):
            raise InputError(
                "Every chosen layer has rank 0. Choose more editor.layers or raise editor.floor."
            )
        return {weight: rank for weight, rank in ranks.items() if rank}


def initial_seed(run_seed: int, request: Request) -> int:
    return seed_from("lora", run_seed, request.prompt.text, request.target)


@dataclass(frozen=True)
class LoraEdit:
    editor: Lora
    bench: Workbench
    request: Request
    stack: Stack
    slot: int
    losses: list[float]

    def intervention(self, prompt: Prompt) -> WeightUpdate:
        from knowsweep_editing.interventions.weight_update import WeightUpdate

        return WeightUpdate(self.stack, self.slot, self.editor.alphas(self.bench, self.request, prompt))

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        ranks: dict[str, list[int]] = {}
        for branch in self.stack.branches:
            by_layer = ranks.setdefault(branch.weight.part, [0] * self.bench.backbone.layers)
            by_layer[branch.weight.layer] = branch.rank
        return {
            **loss_notes(self.losses),
            "ranks": ranks,
            **self.editor.input_notes(self.bench, self.request, prompts),
        }
