"""Adam for a stack of independent cases: the one loop behind every editor that optimises."""

from collections.abc import Callable, Sequence
from itertools import compress

import torch
from torch import Tensor

_FP16_SCALED_LOSS = 1024.0


def run_adam(
    parameters: Sequence[Tensor],
    losses_of: Callable[[tuple[int, ...]], Tensor],
    *,
    lr: float,
    steps: int,
    fp16: bool,
    stop_below: float = 0,
    converged: Callable[[], Tensor] | None = None,
    weight_decay: float = 0,
    constrain: Callable[[], object] = lambda: None,
) -> list[list[float]]:
    """Train `parameters`, each [slots, rows, columns], in place. Returns each slot's loss before every step.

    `losses_of` gives the losses of the slots that are still training. Their backward pass must leave the
    gradients in the parameters' existing `grad`. Adam works element by element, so one optimiser over the
    stack is one optimiser for each case. A slot stops once its loss is below `stop_below`, or once
    `converged`, which gives a flag for each slot that is still training, marks it.
    """
    slots = len(parameters[0])
    for parameter in parameters:
        parameter.requires_grad_().grad = torch.empty_like(parameter)
    optimiser = torch.optim.Adam(parameters, lr=lr, weight_decay=weight_decay, fused=True)
    scaler = _RowScaler(slots) if fp16 else None
    live = tuple(range(slots))
    history: list[Tensor] = []
    # Momentum keeps moving a slot that has stopped, so its values are put back at the end.
    stopped: dict[int, tuple[int, list[Tensor]]] = {}
    while len(history) < steps:
        losses = losses_of(live)
        done = converged() if converged else losses < stop_below if stop_below else None
        if len(live) < slots:
            losses = losses.new_full((slots,), torch.nan).index_copy(
                0, losses.new_tensor(live).long(), losses
            )
        for slot in () if done is None else compress(live, done.tolist()):
            stopped[slot] = (len(history) + 1, [parameter[slot].detach().clone() for parameter in parameters])
        if len(stopped) == slots:
            history.append(losses.detach())
            break
        if scaler is None:
            losses.sum().backward()
        if scaler is None or scaler.backward(losses, parameters):
            optimiser.step()
            with torch.no_grad():
                constrain()
            history.append(losses.detach())
            live = tuple(slot for slot in live if slot not in stopped)

    curves: list[list[float]] = torch.stack(history).T.tolist()
    for parameter in parameters:
        parameter.requires_grad_(False).grad = None
    for slot, (length, values) in stopped.items():
        del curves[slot][length:]
        for parameter, value in zip(parameters, values, strict=True):
            parameter[slot] = value
    return curves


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
