"""Applies many independent weight updates in one pass, each row through its own."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from knowsweep.models.backbone import Backbone
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt
from knowsweep_editing.interventions.base import Intervention
from knowsweep_editing.interventions.products import Products, products_for
from knowsweep_editing.interventions.stack import Branch, Stack

BRANCH_PARTS = ("attention", "mlp")


@dataclass(frozen=True, eq=False)
class WeightUpdate(Intervention):
    """One slot of a stack, at the strength that it has for one input."""

    stack: Stack
    slot: int
    alphas: np.ndarray | None = None  # [attention and MLP, layers]; without them α / r is 1
    losses: Sequence[float] = ()  # of its training, for the case's record

    @classmethod
    def hooks(cls, pack: Pack, rows: Mapping[int, Self]) -> list[tuple[nn.Module, Hook]]:
        by_stack: dict[Stack, dict[int, WeightUpdate]] = {}
        for row, update in rows.items():
            by_stack.setdefault(update.stack, {})[row] = update
        return [hook for stack, own in by_stack.items() for hook in _stack_hooks(pack, stack, own)]

    def prefix_key(self) -> Hashable:
        return self.stack, self.slot, None if self.alphas is None else self.alphas.tobytes()

    def scales(self) -> dict[str, float]:
        """Returns α / r for each module path."""
        return {
            branch.weight.path: 1.0
            if self.alphas is None
            else float(self.alphas[BRANCH_PARTS.index(branch.weight.part), branch.weight.layer]) / branch.rank
            for branch in self.stack.branches
        }

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return {"losses": self.losses}

    def to_tensors(self) -> dict[str, Tensor]:
        """Returns the slot's factors, with α / r multiplied into B."""
        tensors = self.stack.tensors(self.slot)
        return tensors | {f"{path}.b": scale * tensors[f"{path}.b"] for path, scale in self.scales().items()}

    @classmethod
    def from_tensors(cls, backbone: Backbone, tensors: Mapping[str, Tensor]) -> Self:
        return cls(Stack.from_tensors(backbone, tensors), 0)


def _stack_hooks(pack: Pack, stack: Stack, rows: dict[int, WeightUpdate]) -> Iterator[tuple[nn.Module, Hook]]:
    members = torch.tensor(list(rows))
    tokens = torch.isin(pack.row_of_token, members).nonzero()[:, 0]
    member_of_token = torch.searchsorted(members, pack.row_of_token[tokens])
    slots = torch.tensor([intervention.slot for intervention in rows.values()])
    products = products_for(slots[member_of_token], stack.slots, pack.ids.device)
    scales, alphas = products.scales(torch.ones(len(tokens), 1, device=pack.ids.device)), None
    if given := [each.alphas for each in rows.values() if each.alphas is not None]:
        by_token = torch.tensor(np.stack(given)).float()[member_of_token].to(pack.ids.device)
        alphas = products.scales(by_token.flatten(1)).movedim(-1, 0).contiguous()[..., None]
        alphas = torch.unflatten(alphas, 0, given[0].shape)  # [part, layer, …]

    def add(branch: Branch, scale: Tensor, source: Tensor, output: Tensor) -> Tensor:
        apply: Callable[..., Tensor] = _AddBranch.apply
        if len(rows) == len(pack.ends):
            return apply(source, output, branch.b, branch, scale, products)
        index = tokens.to(output.device)
        updated = apply(source[index], output[index], branch.b, branch, scale, products)
        return output.index_copy(0, index, updated)

    for branch in stack.branches:
        weight = branch.weight
        part = BRANCH_PARTS.index(weight.part)
        scale = scales if alphas is None else alphas[part, weight.layer] / branch.rank
        yield weight.module, partial(add, branch, scale.to(weight.device))


class _AddBranch(torch.autograd.Function):
    """Computes output + scale·BAx for packed tokens.

    It is written by hand to spare memory traffic, which costs more here than arithmetic. The backward pass
    keeps one packed x, shared by q, k and v, and overwrites the factors' own `grad` tensors, which must
    exist. `trainable` only tells autograd that there is a backward pass to run.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        output: Tensor,
        trainable: Tensor,
        branch: Branch,
        scale: Tensor,
        products: Products,
    ) -> Tensor:
        inputs = products.arrange(x)
        low = inputs * scale if branch.a is None else products.down(inputs, branch.a).mul_(scale)
        ctx.save_for_backward(x, low)
        ctx.branch, ctx.scale, ctx.products = branch, scale, products
        return products.up(low, branch.b).add_(output).to(output.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, low), branch, products = ctx.saved_tensors, ctx.branch, ctx.products
        arranged = products.arrange(grad)
        products.outer(low, arranged, branch.b.grad)
        if branch.weight.columns is not None:
            # B starts at zero, so the other parts of a fused weight never move.
            branch.b.grad *= branch.weight.columns
        grad_x = None
        if branch.a is not None:
            grad_low = products.down(arranged, branch.b).mul_(ctx.scale)
            products.outer(grad_low, products.arrange(x), branch.a.grad)
            grad_x = products.up(grad_low, branch.a).to(x.dtype) if ctx.needs_input_grad[0] else None
        elif ctx.needs_input_grad[0]:
            grad_x = products.up(arranged * ctx.scale, branch.b.mT).to(x.dtype)
        return grad_x, grad, None, None, None, None
