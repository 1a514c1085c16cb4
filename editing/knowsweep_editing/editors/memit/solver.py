"""The solver: low-rank updates of `down` matrices that take each subject's key to its new value."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from knowsweep.models.backbone import Backbone, Weight
from knowsweep.models.batching import in_batches
from knowsweep.models.packing import Pack
from knowsweep_editing.editors.memit.prompts import Contexts
from knowsweep_editing.interventions.weight_update import Branch, Stack, WeightUpdate, update_hooks
from knowsweep_editing.training.activations import inputs_to, mlp_gain, record


@dataclass(frozen=True)
class Step:
    """`weight` makes up `share` of what the output of `site` still lacks of its new value."""

    weight: Weight
    site: nn.Module
    share: float


def steps_for(backbone: Backbone, weights: Sequence[Weight], at_block: bool) -> list[Step]:
    """With `at_block`, the weights take equal shares of one δ at the last one's block, as in MEMIT.

    Where a norm follows the MLP, no `down` output can move a block by a δ that was chosen freely. There, as
    without `at_block`, each weight has a δ of its own at its own output.
    """
    gains = [mlp_gain(backbone, weight) if at_block else None for weight in weights]
    block = backbone.blocks[weights[-1].layer]
    return [
        Step(weight, block, 1 / (len(weights) - done) / gain)
        if gain and all(gains)
        else Step(weight, weight.module, 1)
        for done, (weight, gain) in enumerate(zip(weights, gains, strict=True))
    ]


def solve(
    backbone: Backbone,
    steps: Sequence[Step],
    cases: Sequence[Contexts],
    values: Mapping[nn.Module, Tensor],
    key_shares: Sequence[float],
    directions_of: Callable[[Weight, Tensor], Tensor],
    together: bool,
) -> Stack:
    """From the lowest weight up, each takes its step towards its site's `values`, [cases, features].

    `directions_of` turns keys into the rows of A. Each case gets a slot, or, `together`, all share one.
    """
    heads = [[row.head for row in case.prompts] for case in cases]
    each, lowest = len(key_shares), steps[0].weight.layer

    def for_all(work: Callable[[Sequence[int]], Sequence[Tensor]]) -> list[Tensor]:
        size = backbone.token_bytes.forward
        return in_batches(work, range(len(cases)), lambda i: size * sum(map(len, heads[i])), backbone.budget)

    def inputs(batch: Sequence[int]) -> list[Tensor]:
        states = inputs_to(backbone, lowest, [row for case in batch for row in heads[case]])
        return [torch.cat(states[start : start + each]) for start in range(0, len(states), each)]

    def keys_and_outputs(step: Step, so_far: Stack, batch: Sequence[int]) -> Sequence[Tensor]:
        pack = Pack([row for case in batch for row in heads[case]], backbone.device)
        updates = [WeightUpdate(so_far, 0 if together else case) for case in batch for _ in range(each)]
        with backbone.starting_at(lowest, torch.cat([hidden[case] for case in batch])):
            (seen, _), (_, outputs) = record(
                backbone, pack, [step.weight.module, step.site], update_hooks(pack, updates)
            )
        at_subjects = seen[pack.ends - 1].double().unflatten(0, (-1, each))
        keys = at_subjects.new_tensor(key_shares) @ at_subjects
        return torch.cat([keys, outputs[pack.ends[::each] - 1].to(keys)], 1).unbind()

    hidden, slots, axis = for_all(inputs), 1 if together else len(cases), 0 if together else 1
    branches: list[Branch] = []
    for step in steps:
        weight = step.weight
        both = torch.stack(for_all(partial(keys_and_outputs, step, Stack(tuple(branches), slots))))
        keys, outputs = both.tensor_split([weight.inputs], 1)
        residuals = step.share * (values[step.site].to(weight.device) - outputs.float())
        directions = directions_of(weight, keys).float().contiguous()
        branches.append(Branch(weight, directions.unsqueeze(axis), residuals.unsqueeze(axis)))
    return Stack(branches, slots)


def dual_directions(keys: Tensor, white: Tensor, weight: float) -> Tensor:
    """Kᵀ(λC + KKᵀ)⁻¹, as (λI + KᵀC⁻¹K)⁻¹KᵀC⁻¹, which also holds at λ = 0."""
    return _ridge(white @ keys.T, weight, white)


def primal_directions(keys: Tensor, spared: Tensor, weight: float) -> Tensor:
    """Kᵀ(λI + SSᵀ)⁻¹, where the keys S include K."""
    if len(spared) < spared.shape[1]:  # Woodbury's identity makes the system as small as the keys are few
        return (keys - _ridge(spared @ spared.T, weight, spared @ keys.T).T @ spared) / weight
    return _ridge(spared.T @ spared, weight, keys.T).T


def _ridge(gram: Tensor, weight: float, right: Tensor) -> Tensor:
    gram.diagonal().add_(weight)
    solved: Tensor = torch.linalg.solve(gram, right)
    return solved
