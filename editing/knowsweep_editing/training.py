"""Trains a stack of independent LoRA updates, one case a slot."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from knowsweep.toolkit.backbone import Backbone, Weight
from knowsweep.toolkit.files import seed_from
from knowsweep_editing.decoding import forcing
from knowsweep_editing.encoding import Encoded
from knowsweep_editing.interventions import Branch, Intervention, Stack, hooks_for

_FP16_SCALED_LOSS = 1024.0


def new_stack(ranks: Mapping[Weight, int], seeds: Sequence[int]) -> Stack:
    """A as PEFT draws it, uniform within ±1/√inputs, and B zero."""
    branches = []
    generator = torch.Generator()
    for weight, rank in ranks.items():
        a = torch.empty(len(seeds), rank, weight.inputs)
        bound = weight.inputs**-0.5
        for slot, seed in enumerate(seeds):
            a[slot].uniform_(-bound, bound, generator=generator.manual_seed(seed_from(seed, weight.path)))
        b = torch.zeros(len(seeds), rank, weight.outputs, device=weight.device)
        branches.append(Branch(weight, a.to(weight.device), b))
    return Stack(branches, len(seeds))


def training_bytes(backbone: Backbone, ranks: Mapping[Weight, int], example: Encoded) -> int:
    """One case's factors, gradients and two Adam moments, its activations, and its logits' four copies."""
    sizes = backbone.token_bytes
    state = 4 * 4 * sum(rank * (weight.inputs + weight.outputs) for weight, rank in ranks.items())
    activations = len(example.inputs) * (sizes.backward + sizes.forward + 4 * sum(ranks.values()))
    return state + activations + 4 * len(example.continuation) * sizes.logits


def train(
    backbone: Backbone,
    stack: Stack,
    examples: Sequence[Encoded],
    alphas: Sequence[np.ndarray],
    lr: float,
    steps: int,
) -> list[list[float]]:
    """Adam on each case's mean cross-entropy. Returns each case's loss before every step.

    Adam works element by element, so one optimiser over the stack is one optimiser for each case.
    """
    pack, read = forcing(examples, backbone.device)
    hooks = hooks_for(pack, [Intervention(stack, slot, alpha) for slot, alpha in enumerate(alphas)])
    lengths = [len(example.continuation) for example in examples]
    labels = torch.tensor([token for example in examples for token in example.continuation])
    factors = [factor.requires_grad_() for branch in stack.branches for factor in (branch.a, branch.b)]
    for factor in factors:
        factor.grad = torch.empty_like(factor)  # each backward pass overwrites it
    optimiser = torch.optim.Adam(factors, lr=lr, fused=True)
    scaler = _RowScaler(stack.slots) if backbone.dtype == torch.float16 else None

    history: list[Tensor] = []
    while len(history) < steps:
        logits = backbone.logits(pack, read, hooks)
        token_losses = cross_entropy(logits, labels.to(logits.device), reduction="none")
        del logits
        losses = torch.stack([row.mean() for row in token_losses.split(lengths)])
        if scaler is None:
            losses.sum().backward()
        if scaler is None or scaler.backward(losses, factors):
            optimiser.step()
            history.append(losses.detach())
    for factor in factors:
        factor.requires_grad_(False).grad = None
    return torch.stack(history).T.tolist()


class _RowScaler:
    """fp16 loss scaling with a scale for each case, so that one's overflow costs the others nothing."""

    def __init__(self, slots: int) -> None:
        self.scaled_loss = torch.full((slots,), _FP16_SCALED_LOSS)

    def backward(self, losses: Tensor, factors: Sequence[Tensor]) -> bool:
        """Fill in true gradients. False asks for the step again: skipping it would cost a case a step."""
        values = losses.detach().cpu()
        # Gradients shrink with the loss, so the scale grows as it falls. Powers of two scale exactly.
        scales = (self.scaled_loss / values.nan_to_num(1.0).clamp(1e-3, 1.0)).log2().floor().exp2()
        (losses * scales.to(losses.device)).sum().backward()
        gradients = [factor.grad for factor in factors if factor.grad is not None]
        totals = torch.stack([gradient.sum((1, 2)).to(losses.device) for gradient in gradients]).sum(0)
        # A case that overflows with no scaling left has diverged; its NaN is let through to mark it.
        overflowed = ~totals.isfinite().cpu() & values.isfinite() & (self.scaled_loss > 1 / _FP16_SCALED_LOSS)
        if overflowed.any():
            self.scaled_loss[overflowed] /= 8
            return False
        on_device = {device: scales.to(device)[:, None, None] for device in {g.device for g in gradients}}
        for gradient in gradients:
            gradient /= on_device[gradient.device]
        return True
