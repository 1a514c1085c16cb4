"""LoRA (Hu et al. 2022): the same rank and α in every layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, get_args

import numpy as np
from pydantic import PositiveFloat, PositiveInt, field_validator

from knowsweep.errors import InputError, alternatives
from knowsweep.io.artefacts import Item
from knowsweep.io.files import seed_from
from knowsweep.models.checkpoints import Checkpoint, Role
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.base import MODES, Editor, Mode
from knowsweep_editing.editors.common.layered import Layers, check_layers
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import EditSet, MergedUpdate, Tensors
from knowsweep_editing.editors.lazy import interventions, torch, training

if TYPE_CHECKING:
    from knowsweep.models.backbone import Weight
    from knowsweep_editing.interventions import Stack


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
    layers: Layers = None
    stop_token: bool = True
    modes: ClassVar[tuple[Mode, ...]] = MODES
    after_training: ClassVar[tuple[str, ...]] = ()
    by_slot: ClassVar[tuple[str, ...]] = ("lr", "alpha")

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

    def request_bytes(self, context: EditContext, shared: Sequence[Item], request: Request) -> int:
        return training.training_bytes(
            context.backbone, self.ranks(context, shared), context.encode(request, self.stop_token)
        )

    def edit(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[LoraEdit]:
        def train(
            slots: Sequence[tuple[Lora, Request]], stops: Sequence[training.Stop]
        ) -> list[tuple[Stack, training.Curves]]:
            seeds = [initial_seed(context.setup.seed, request) for _, request in slots]
            stack = training.new_stack(self.ranks(context, shared), seeds)
            examples = [context.encode(request, self.stop_token) for _, request in slots]
            alphas = [editor.alphas(context, request, request.prompt) for editor, request in slots]
            rates = [editor.lr for editor, _ in slots]
            return training.train_to_stops(context.backbone, stack, examples, alphas, stops, lr=rates)

        stack, losses = self.trained_stack(context, requests, train)
        return [
            LoraEdit(self, context, request, stack, slot, losses[slot])
            for slot, request in enumerate(requests)
        ]

    def extend(
        self, context: EditContext, shared: Sequence[Item], so_far: MergedUpdate, requests: Sequence[Request]
    ) -> Stack:
        """Goes on training the one adapter."""
        stack, first = so_far.stack, requests[0]
        if not stack.branches:
            stack = training.new_stack(self.ranks(context, shared), [initial_seed(context.setup.seed, first)])
        examples = [context.encode(request, self.stop_token) for request in requests]
        training.train_together(
            context.backbone,
            stack,
            examples,
            self.alphas(context, first, first.prompt),
            self.stopping_point,
            lr=self.lr,
        )
        return stack

    def restore(self, context: EditContext, requests: Sequence[Request], tensors: Tensors) -> EditSet:
        return Adapter(self, context, requests, tensors)

    def rank_shares(self, context: EditContext, shared: Sequence[Item]) -> np.ndarray:
        """Returns each layer's share of `rank`, [attention and MLP, layers]."""
        return np.ones((2, context.backbone.layers))

    def alphas(self, context: EditContext, request: Request, prompt: Prompt) -> np.ndarray:
        """Returns each layer's α when the edit of `request` meets `prompt`, [attention and MLP, layers]."""
        return np.full((2, context.backbone.layers), self.alpha)

    def input_notes(self, context: EditContext, request: Request, prompts: Sequence[Prompt]) -> Record:
        """Returns further facts for the record of a case with these inputs."""
        return {}

    def ranks(self, context: EditContext, shared: Sequence[Item]) -> dict[Weight, int]:
        roles: Any = WEIGHT_SETS[self.weights] if isinstance(self.weights, str) else self.weights
        shares = dict(zip(("attention", "mlp"), self.rank_shares(context, shared), strict=True))
        weights = context.backbone.weights(roles, sorted(set(self.layers or range(context.backbone.layers))))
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
    """One slot of a stack that was just trained. Its α is worked out for each input, and is not saved."""

    editor: Lora
    context: EditContext
    request: Request
    stack: Stack
    slot: int
    losses: list[float]

    def intervention(self, prompt: Prompt) -> interventions.WeightUpdate:
        alphas = self.editor.alphas(self.context, self.request, prompt)
        return interventions.WeightUpdate(self.stack, self.slot, alphas)

    def tensors(self) -> dict[str, torch.Tensor]:
        return self.stack.tensors(self.slot)

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        ranks: dict[str, list[int]] = {}
        for branch in self.stack.branches:
            by_layer = ranks.setdefault(branch.weight.part, [0] * self.context.backbone.layers)
            by_layer[branch.weight.layer] = branch.rank
        notes = self.editor.input_notes(self.context, self.request, prompts)
        return {"losses": self.losses, "ranks": ranks, **notes}


class Adapter(MergedUpdate):
    """A saved edit, or the one adapter that holds many."""

    def __init__(self, editor: Lora, context: EditContext, requests: Sequence[Request], tensors: Tensors):
        super().__init__(editor.extend, context, requests, tensors)
        self._alphas = editor.alphas

    def intervention(self, prompt: Prompt) -> interventions.WeightUpdate:
        return interventions.WeightUpdate(self.stack, 0, self._alphas(self.context, self.requests[0], prompt))
