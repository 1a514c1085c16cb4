"""Applies many independent weight updates in one pass, each row through its own."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from knowsweep.models.backbone import Backbone, Weight
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Grid, Pack

BRANCH_PARTS = ("attention", "mlp")


@dataclass(frozen=True, eq=False)
class Branch:
    """One weight's update for every slot, in fp32: h = W₀x + (α / r)·BAx. Without A, B is all of it."""

    weight: Weight
    a: Tensor | None  # [slots, rank, inputs]
    b: Tensor  # [slots, rank, outputs], that is Bᵀ

    @property
    def rank(self) -> int:
        return self.b.shape[1]


@dataclass(frozen=True, eq=False)
class Stack:
    """The updates of edits that were trained together, one slot each."""

    branches: Sequence[Branch]
    slots: int

    @property
    def factors(self) -> list[Tensor]:
        return [factor for branch in self.branches for factor in (branch.a, branch.b) if factor is not None]

    @classmethod
    def of_tensors(cls, backbone: Backbone, tensors: Mapping[str, Tensor]) -> Stack:
        """One slot, from what `tensors` gave."""
        branches = []
        for weight in backbone.weights(list(backbone.architecture.weights), range(backbone.layers)):
            a, b = (tensors.get(f"{weight.path}.{name}") for name in "ab")
            if b is not None:
                branches.append(
                    Branch(
                        weight, None if a is None else a[None].to(weight.device), b[None].to(weight.device)
                    )
                )
        return cls(branches, 1)

    def tensors(self, slot: int) -> dict[str, Tensor]:
        return {
            f"{branch.weight.path}.{name}": factor[slot]
            for branch in self.branches
            for name, factor in (("a", branch.a), ("b", branch.b))
            if factor is not None
        }


@dataclass(frozen=True, eq=False)
class WeightUpdate:
    """One edit's update, at the strength that it has for one input."""

    stack: Stack
    slot: int
    alphas: np.ndarray | None = None  # [attention and MLP, layers]; without them α / r is 1

    def scale(self, branch: Branch) -> float:
        if self.alphas is None:
            return 1.0
        return float(self.alphas[BRANCH_PARTS.index(branch.weight.part), branch.weight.layer]) / branch.rank


def update_hooks(pack: Pack, interventions: Sequence[WeightUpdate | None]) -> list[tuple[nn.Module, Hook]]:
    """Hooks for `Backbone.logits` that send row i through `interventions[i]`."""
    rows_of: dict[Stack, dict[int, WeightUpdate]] = {}
    for row, intervention in enumerate(interventions):
        if intervention:
            rows_of.setdefault(intervention.stack, {})[row] = intervention
    return [hook for stack, rows in rows_of.items() for hook in _stack_hooks(pack, stack, rows)]


def _stack_hooks(pack: Pack, stack: Stack, rows: dict[int, WeightUpdate]) -> Iterator[tuple[nn.Module, Hook]]:
    members = torch.tensor(list(rows))
    tokens = torch.isin(pack.row_of_token, members).nonzero()[:, 0]
    member_of_token = torch.searchsorted(members, pack.row_of_token[tokens])
    slots = torch.tensor([intervention.slot for intervention in rows.values()])
    grid = Grid(slots[member_of_token], stack.slots, pack.ids.device)
    # [part, layer, slot, cell, 1]. Zero in spare cells keeps them out of the gradients.
    cell_alphas = None
    if given := [each.alphas for each in rows.values() if each.alphas is not None]:
        alphas = torch.tensor(np.stack(given)).float()[member_of_token]
        cell_alphas = grid.spread(alphas.to(pack.ids.device)).permute(2, 3, 0, 1) * grid.filled
        cell_alphas = cell_alphas.contiguous()[..., None]
    cells = _Cells(grid)

    def add(branch: Branch, scale: Tensor, source: Tensor, output: Tensor) -> Tensor:
        apply: Callable[..., Tensor] = _AddBranch.apply
        if len(rows) == len(pack.ends):
            return apply(source, output, branch.b, branch, scale, cells)
        index = tokens.to(output.device)
        updated = apply(source[index], output[index], branch.b, branch, scale, cells)
        return output.index_copy(0, index, updated)

    for branch in stack.branches:
        weight = branch.weight
        if cell_alphas is None:
            scale = grid.filled.float()[..., None]
        else:
            scale = cell_alphas[BRANCH_PARTS.index(weight.part), weight.layer] / branch.rank
        yield weight.module, partial(add, branch, scale.to(weight.device))


class _Cells:
    """Batched products over a grid, through a few reused buffers that stay in the processor's cache."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._buffers: dict[tuple[int, torch.dtype, torch.device], Tensor] = {}

    def spread(self, packed: Tensor) -> Tensor:
        """In fp32, and valid until the next call."""
        return self._grid.spread_into(packed, self._buffer(packed)).float()

    def product(self, low: Tensor, factor: Tensor) -> Tensor:
        """[slots, cells, rank] @ [slots, rank, features], as packed tokens."""
        buffer = None if self._grid.is_view else self._buffer(factor)
        return self._grid.collect(torch.bmm(low, factor, out=buffer))

    def _buffer(self, like: Tensor) -> Tensor:
        key = (like.shape[-1], like.dtype, like.device)
        if key not in self._buffers:
            self._buffers[key] = like.new_empty(*self._grid.shape, like.shape[-1])
        return self._buffers[key]


class _AddBranch(torch.autograd.Function):
    """output + scale·BAx for packed tokens.

    Written by hand to spare memory traffic, which costs more here than arithmetic. The backward pass keeps
    one packed x, shared by q, k and v, and overwrites the factors' own `grad` tensors, which must exist.
    `trainable` only tells autograd that there is a backward pass to run.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, output: Tensor, trainable: Tensor, branch: Branch, scale: Tensor, cells: _Cells
    ) -> Tensor:
        spread = cells.spread(x)
        low = spread * scale if branch.a is None else torch.bmm(spread, branch.a.mT).mul_(scale)
        ctx.save_for_backward(x, low)
        ctx.branch, ctx.scale, ctx.cells = branch, scale, cells
        return cells.product(low, branch.b).add_(output).to(output.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, low), branch, cells = ctx.saved_tensors, ctx.branch, ctx.cells
        cell_grad = cells.spread(grad)
        torch.bmm(low.mT, cell_grad, out=branch.b.grad)
        if branch.weight.columns is not None:
            # B starts at zero, so the other parts of a fused weight never move.
            branch.b.grad *= branch.weight.columns
        grad_x = None
        if branch.a is not None:
            grad_low = torch.bmm(cell_grad, branch.b.mT).mul_(ctx.scale)
            torch.bmm(grad_low.mT, cells.spread(x), out=branch.a.grad)
            grad_x = cells.product(grad_low, branch.a).to(x.dtype) if ctx.needs_input_grad[0] else None
        elif ctx.needs_input_grad[0]:
            grad_x = cells.product(cell_grad * ctx.scale, branch.b.mT).to(x.dtype)
        return grad_x, grad, None, None, None, None
