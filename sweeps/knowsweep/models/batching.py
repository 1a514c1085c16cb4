"""A worker's memory budget, and batches sized in bytes."""

import gc
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

type Recipe = tuple[torch.device, Callable[[torch.device], Tensor]]


@dataclass
class Budget:
    """Counts the bytes that a worker may use beside its weights, for batches and for cached matrices."""

    total: int
    kept: dict[Hashable, Tensor] = field(default_factory=dict)

    @property
    def spare(self) -> int:
        return self.total - sum(each.nbytes for each in self.kept.values() if each.is_cuda)

    def place(self, device: torch.device, needed: int) -> torch.device:
        return device if needed <= self.spare else torch.device("cpu")

    def keep(self, recipes: Mapping[Hashable, Recipe], workspace: int = 0) -> list[Tensor]:
        """Return each recipe's matrix, making only those that are not cached. All others are dropped.

        Making one takes `workspace` bytes. One that would leave less than that is kept on the host.
        """
        self.kept = {key: matrix for key, matrix in self.kept.items() if key in recipes}
        for key, (device, make) in recipes.items():
            if key not in self.kept:
                made = make(self.place(device, workspace))
                self.kept[key] = made.to(self.place(made.device, workspace + made.nbytes))
                del made  # or the next would be made beside it
        return [self.kept[key] for key in recipes]


def in_batches[Input, Output](
    work: Callable[[Sequence[Input]], Sequence[Output]],
    inputs: Sequence[Input],
    cost: Callable[[Input], int],
    budget: Budget,
) -> list[Output]:
    """Apply `work` to batches of like size that fit the budget. Outputs follow the order of `inputs`.

    An input larger than the budget goes alone. A batch that runs a GPU out of memory is tried again at
    half the size, so `work` must be repeatable. The budget then stays lower for later calls.
    """
    costs = [cost(each) for each in inputs]
    waiting = sorted(range(len(inputs)), key=lambda index: -costs[index])
    outputs: dict[int, Output] = {}
    # One call at most halves the budget: a small batch may fail only because of the one that it runs within.
    limit, least = budget.total, budget.spare // 2
    while waiting:
        batch = waiting[: _next_batch_size([costs[index] for index in waiting], min(limit, budget.spare))]
        try:
            outputs.update(zip(batch, work([inputs[index] for index in batch]), strict=True))
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
            limit = sum(costs[index] for index in batch) // 2
            budget.total -= max(0, budget.spare - max(limit, least))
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
