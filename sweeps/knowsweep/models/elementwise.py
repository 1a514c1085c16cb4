"""Fewer passes over memory for a frozen model's element-wise work. Results stay equal to rounding."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation


def fuse_activations(model: nn.Module) -> None:
    """GPT-2 and GPT-J spell GELU out in eight operations, most of which keep a tensor for backward."""
    for name, module in list(model.named_modules()):
        if type(module) is NewGELUActivation:
            model.set_submodule(name, nn.GELU(approximate="tanh"))


class FusedNorms:
    """Replaces the forward pass of a model's RMSNorms, in fp32 on a CPU, while it is enabled."""

    def __init__(self, model: nn.Module) -> None:
        self._norms = [module for module in model.modules() if _is_plain_rms_norm(module)]

    def enable(self, enabled: bool = True) -> None:
        for norm in self._norms:
            vars(norm).pop("forward", None)
            if enabled:
                vars(norm)["forward"] = partial(_normalise, norm)


@torch.no_grad()
def _is_plain_rms_norm(module: Any) -> bool:
    """Each family has a class of its own, and some differ: Gemma's adds one to its gains."""
    if not (type(module).__name__.endswith("RMSNorm") and hasattr(module, "variance_epsilon")):
        return False
    weight = module.weight
    if not (weight.is_cpu and weight.dtype == torch.float32 and weight.ndim == 1):
        return False
    probe = torch.linspace(-1, 2, len(weight))[None]
    return torch.allclose(module(probe), _normalise(module, probe), atol=1e-6)


def _normalise(norm: Any, inputs: Tensor) -> Tensor:
    if norm.weight.requires_grad:
        return type(norm).forward(norm, inputs)  # type: ignore[no-any-return]
    if inputs.requires_grad:
        return _RmsNorm.apply(inputs, norm.weight, norm.variance_epsilon)  # type: ignore[no-any-return]
    return (inputs * _scale(inputs, norm.variance_epsilon)).mul_(norm.weight)


def _scale(inputs: Tensor, epsilon: float) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(inputs, dim=-1, keepdim=True)
    return (length.square() / inputs.shape[-1] + epsilon).rsqrt()


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, gains: Tensor, epsilon: float) -> Tensor:
        ctx.save_for_backward(inputs, gains, scale := _scale(inputs, epsilon))
        ctx.epsilon = epsilon
        return (inputs * scale).mul_(gains)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        inputs, gains, scale = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative may follow
            scale = _scale(inputs, ctx.epsilon)
        grad = (grad * gains).mul_(scale)
        along = torch.linalg.vecdot(grad, inputs)[..., None] * scale.square() / inputs.shape[-1]
        return torch.addcmul(grad, inputs, along, value=-1), None, None
