"""The backward pass of a stack, with loss scaling in fp16."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_FP16_SCALED_LOSS = 1024.0


class Backward:
    """Leaves true gradients in `parameters`, each [slots, rows, columns].

    In fp16 each slot has a scale of its own, so that one case's overflow costs the others nothing.
    """

    def __init__(self, parameters: Sequence[Tensor], fp16: bool) -> None:
        self._parameters, self._fp16 = parameters, fp16
        self._scaled_loss = torch.full((len(parameters[0]),), _FP16_SCALED_LOSS)

    def __call__(self, losses: Tensor, again: Callable[[], Tensor]) -> Tensor:
        """After an overflow the slots' `losses` are computed `again`: skipping would cost a case a step."""
        if not self._fp16:
            losses.sum().backward()
        while self._fp16 and not self._scaled(losses):
            losses = again()
        return losses

    def _scaled(self, losses: Tensor) -> bool:
        values = losses.detach().cpu()
        # Gradients shrink with the loss, so the scale grows as it falls. Powers of two scale exactly.
        scales = (self._scaled_loss / values.nan_to_num(1.0).clamp(1e-3, 1.0)).log2().floor().exp2()
        (losses * scales.to(losses.device)).sum().backward()
        gradients = [each.grad for each in self._parameters if each.grad is not None]
        totals = torch.stack([gradient.sum((1, 2)).to(losses.device) for gradient in gradients]).sum(0)
        # A case that overflows with no scaling left has diverged; its NaN is let through to mark it.
        overflowed = (
            ~totals.isfinite().cpu() & values.isfinite() & (self._scaled_loss > 1 / _FP16_SCALED_LOSS)
        )
        if overflowed.any():
            self._scaled_loss[overflowed] /= 8
            return False
        on_device = {device: scales.to(device)[:, None, None] for device in {g.device for g in gradients}}
        for gradient in gradients:
            gradient /= on_device[gradient.device]
        return True
