"""Adam for a stack of independent cases: the one loop behind every editor that optimises."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, groupby
from typing import Any, cast

import torch
from torch import Tensor

from knowsweep_editing.training.backward import Backward

# Training ends after this many steps, or for a slot once its loss is below this. At 0, no loss ends it.
type Stop = tuple[int, float]
type Curves = list[list[float]]  # each slot's loss before every step


def run_adam(
    parameters: Sequence[Tensor],
    losses_of: Callable[[tuple[int, ...]], Tensor],
    stops: Sequence[Stop],
    *,
    lr: float | Sequence[float],
    fp16: bool,
    converged: Callable[[], Tensor | None] = lambda: None,
    weight_decay: float = 0,
    constrain: Callable[[], object] = lambda: None,
) -> list[tuple[Sequence[Tensor], Curves]]:
    """Trains `parameters`, each [slots, rows, columns], and returns their values and curves at each stop.

    All stops are points on one trajectory, which runs once. With only one, the values are `parameters`.
    `lr` may give a rate for each slot.

    `losses_of` gives the losses of the slots that are still training. Their backward pass must leave the
    gradients in the parameters' existing `grad`. Adam works element by element, so one optimiser over the
    stack is one optimiser for each case. `converged` may give a flag for each of those slots, which ends it.
    """
    slots = len(parameters[0])
    for parameter in parameters:
        parameter.requires_grad_().grad = torch.empty_like(parameter)
    optimiser = torch.optim.Adam(_by_rate(parameters, lr), weight_decay=weight_decay, fused=True)
    backward, snapshots = Backward(parameters, fp16), _Snapshots(parameters, stops)

    def by_slot(live: tuple[int, ...], losses: Tensor) -> Tensor:
        if len(live) == slots:
            return losses
        return losses.new_full((slots,), torch.nan).index_copy(
            0, torch.tensor(live).to(losses.device), losses
        )

    def again(live: tuple[int, ...]) -> Tensor:
        return by_slot(live, losses_of(live))

    history: list[Tensor] = []
    while live := snapshots.unfinished(len(history)):
        snapshots.end_slots(len(history), live, losses := losses_of(live), converged())
        losses = by_slot(live, losses)
        if snapshots.unfinished(len(history)):
            losses = backward(losses, partial(again, live))
            optimiser.step()
            with torch.no_grad():
                constrain()
        history.append(losses.detach())
        snapshots.keep(len(history))

    for parameter in parameters:
        parameter.requires_grad_(False).grad = None
    curves: Curves = torch.stack(history).T.tolist()
    return [snapshots.at(stop, curves) for stop in stops]


def _by_rate(parameters: Sequence[Tensor], lr: float | Sequence[float]) -> list[dict[str, Any]]:
    """Makes a parameter group, of views, for each run of slots that have the same rate."""
    if not isinstance(lr, Sequence):
        return [{"params": parameters, "lr": lr}]
    groups, start = [], 0
    for rate, run in groupby(lr):
        slots = slice(start, start := start + len(list(run)))
        views = [parameter.detach()[slots] for parameter in parameters]
        for view, parameter in zip(views, parameters, strict=True):
            view.grad = cast(Tensor, parameter.grad)[slots]
        groups.append({"params": views, "lr": rate})
    return groups


class _Snapshots:
    """Keeps the parameters as they were at each stop. Momentum goes on moving a slot that has ended."""

    def __init__(self, parameters: Sequence[Tensor], stops: Sequence[Stop]) -> None:
        self._parameters = parameters
        self._after: dict[int, list[Tensor]] = {}  # all slots, by the number of steps
        # For each stop, the slots that ended early, with the length of their curve and their values.
        self._ended: dict[Stop, dict[int, tuple[int, list[Tensor]]]] = {stop: {} for stop in stops}

    def unfinished(self, done: int) -> tuple[int, ...]:
        ahead = [ended for (steps, _), ended in self._ended.items() if steps > done]
        return tuple(
            slot for slot in range(len(self._parameters[0])) if any(slot not in each for each in ahead)
        )

    def end_slots(self, done: int, live: Sequence[int], losses: Tensor, converged: Tensor | None) -> None:
        values: dict[int, list[Tensor]] = {}
        for (steps, below), ended in self._ended.items():
            if steps > done and (below or converged is not None):  # otherwise the host need not wait
                flags = losses < (below or -torch.inf)
                for slot in compress(live, (flags if converged is None else flags | converged).tolist()):
                    if slot not in ended:
                        values[slot] = values.get(slot) or [
                            each[slot].detach().clone() for each in self._parameters
                        ]
                        ended[slot] = (done + 1, values[slot])

    def keep(self, done: int) -> None:
        if any(steps == done for steps, _ in self._ended) and self.unfinished(done):
            self._after[done] = [each.detach().clone() for each in self._parameters]

    def at(self, stop: Stop, curves: Curves) -> tuple[Sequence[Tensor], Curves]:
        ended, tensors = self._ended[stop], self._after.get(stop[0], self._parameters)
        if ended and len(self._ended) > 1:
            tensors = [each.clone() for each in tensors]
        for slot, (_, values) in ended.items():
            for tensor, value in zip(tensors, values, strict=True):
                tensor[slot] = value
        return tensors, [
            curve[: ended[slot][0] if slot in ended else stop[0]] for slot, curve in enumerate(curves)
        ]
