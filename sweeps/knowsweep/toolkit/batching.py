"""Batches sized in bytes."""

import gc
from collections.abc import Callable, Sequence

import torch


def in_batches[Input, Output](
    work: Callable[[Sequence[Input]], Sequence[Output]],
    inputs: Sequence[Input],
    cost: Callable[[Input], int],
    budget: int,
) -> list[Output]:
    """Apply `work` to batches of like size that fit `budget` bytes. Outputs follow the order of `inputs`.

    An input larger than the budget goes alone. A batch that runs a GPU out of memory is tried again at
    half the size, as are those after it, so `work` must be repeatable.
    """
    costs = [cost(each) for each in inputs]
    waiting = sorted(range(len(inputs)), key=lambda index: -costs[index])
    outputs: dict[int, Output] = {}
    while waiting:
        batch = waiting[: _next_batch_size([costs[index] for index in waiting], budget)]
        try:
            outputs.update(zip(batch, work([inputs[index] for index in batch]), strict=True))
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            budget = sum(costs[index] for index in batch) // 2
        else:
            del waiting[: len(batch)]
            continue
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        gc.collect()
        torch.cuda.empty_cache()
    return [outputs[index] for index in range(len(inputs))]


def _next_batch_size(costs: list[int], budget: int) -> int:
    """Aim at an even share of what is left, so that the last batch is not a slow, small remainder."""
    total = sum(costs)
    share = total / max(1, -(-total // max(1, budget)))
    used = 0
    for size, cost in enumerate(costs):
        if size and (used + cost > budget or used >= share > 0):
            return size
        used += cost
    return len(costs)
