"""Trains a stack of independent weight updates, one case a slot."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import batched, cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knowsweep.io.files import seed_from
from knowsweep.models.backbone import Backbone, Weight
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.interventions import Branch, Stack, WeightUpdate, hooks_for
from knowsweep_editing.training.activations import inputs_to
from knowsweep_editing.training.adam import Curves, Stop, run_adam
from knowsweep_editing.training.cuda_graphs import Replayed
from knowsweep_editing.training.forcing import TeacherForcing, pass_bytes

MINIBATCH = 16  # fixed, so that results do not depend on memory


def new_stack(ranks: Mapping[Weight, int], seeds: Sequence[int]) -> Stack:
    """Starts LoRA as PEFT does, with A uniform within ±1/√inputs and B zero, in a slot for each seed.

    A is drawn on the CPU, so that a seed means the same on every device. A 7B model takes 30 million numbers
    a case and one generator has one thread, so the weights are drawn side by side.
    """

    def draw(weight: Weight) -> Tensor:
        a, generator = torch.empty(len(seeds), ranks[weight], weight.inputs), torch.Generator()
        bound = weight.inputs**-0.5
        for slot, seed in enumerate(seeds):
            a[slot].uniform_(-bound, bound, generator=generator.manual_seed(seed_from(seed, weight.path)))
        return a

    with ThreadPoolExecutor() as pool:
        branches = [
            Branch(
                weight, a.to(weight.device), torch.zeros(*a.shape[:2], weight.outputs, device=weight.device)
            )
            for weight, a in zip(ranks, pool.map(draw, ranks, buffersize=32), strict=True)
        ]
    return Stack(branches, len(seeds))


def training_bytes(backbone: Backbone, ranks: Mapping[Weight, int], example: Encoded) -> int:
    """Estimates the memory of one case's factors, gradients and two Adam moments, and of its passes."""
    state = 4 * 4 * sum(rank * (weight.inputs + weight.outputs) for weight, rank in ranks.items())
    lowest = min(weight.layer for weight in ranks)
    return state + 4 * len(example.inputs) * sum(ranks.values()) + pass_bytes(backbone, lowest, example)


def train(
    backbone: Backbone,
    stack: Stack,
    examples: Sequence[Encoded],
    alphas: Sequence[np.ndarray | None],
    lr: float,
    steps: int,
) -> Curves:
    """Trains slot i in place on `examples[i]`, by mean cross-entropy, and returns each slot's losses."""
    return train_to_stops(backbone, stack, examples, alphas, [(steps, 0)], lr=lr)[0][1]


def train_to_stops(
    backbone: Backbone,
    stack: Stack,
    examples: Sequence[Encoded],
    alphas: Sequence[np.ndarray | None],
    stops: Sequence[Stop],
    **options: Any,
) -> list[tuple[Stack, Curves]]:
    """Trains as `train` does, and returns the stack as it was at each stop. `options` are `run_adam`'s."""
    lowest = min(branch.weight.layer for branch in stack.branches)
    hidden = inputs_to(backbone, lowest, [example.inputs for example in examples])

    @lru_cache(maxsize=1)
    def prepared(live: tuple[int, ...]) -> Callable[[], Tensor]:
        interventions = [WeightUpdate(stack, slot, alphas[slot]) for slot in live]
        forced = TeacherForcing(
            backbone, [examples[slot] for slot in live], lowest, [hidden[slot] for slot in live]
        )
        hooks = hooks_for(forced.pack, interventions)

        def losses() -> Tensor:
            return forced.losses(forced.logits(hooks))

        is_replayed = backbone.checkpoint.settings.cuda_graphs and backbone.device.type == "cuda"
        return Replayed(losses) if is_replayed else losses

    fp16 = backbone.dtype == torch.float16
    ends = run_adam(stack.factors, lambda live: prepared(live)(), stops, fp16=fp16, **options)
    return [(stack.with_factors(factors), curves) for factors, curves in ends]


def train_together(
    backbone: Backbone,
    stack: Stack,
    examples: Sequence[Encoded],
    alphas: np.ndarray | None,
    stop: Stop,
    on_step: Callable[[], object] = lambda: None,
    **options: Any,
) -> None:
    """Trains the one slot on all the examples, each step of `stop` being a pass over them."""
    lowest = min(branch.weight.layer for branch in stack.branches)
    passes = [
        TeacherForcing.from_tokens(backbone, batch, lowest)
        for batch in batched(examples, MINIBATCH, strict=False)
    ]
    turns = cycle(passes)

    def loss(_: tuple[int, ...]) -> Tensor:
        on_step()
        forced = next(turns)
        hooks = hooks_for(forced.pack, [WeightUpdate(stack, 0, alphas)] * len(forced.lengths))
        return forced.losses(forced.logits(hooks)).mean()[None]

    steps, below = stop[0] * len(passes), stop[1] * (len(passes) == 1)  # one minibatch says nothing of others
    run_adam(stack.factors, loss, [(steps, below)], fp16=backbone.dtype == torch.float16, **options)
