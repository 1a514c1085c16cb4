"""The solver: low-rank updates of `down` matrices that take each subject's key to its new value."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from knowsweep.errors import InputError
from knowsweep.toolkit.artefacts import Item
from knowsweep.toolkit.backbone import Backbone, Weight
from knowsweep.toolkit.batching import in_batches
from knowsweep.toolkit.packing import Pack
from knowsweep_editing.activations import inputs_to, record
from knowsweep_editing.locating.contexts import Contexts
from knowsweep_editing.stacks import Branch, Stack, WeightUpdate, update_hooks

# A feature that the corpus never excites would make C singular. This is a share of its median diagonal.
RIDGE = 1e-6


def solve(
    backbone: Backbone,
    weights: Sequence[Weight],
    site: nn.Module,
    cases: Sequence[Contexts],
    values: Tensor,
    key_shares: Sequence[float],
    directions_of: Callable[[Weight, Tensor], Tensor],
    together: bool,
) -> Stack:
    """From the lowest weight up, each takes an equal share of what `site` still lacks of `values`.

    `directions_of` turns keys into the rows of A. Each case gets a slot, or, `together`, all share one.
    """
    heads, each, lowest = (
        [[row.head for row in case.prompts] for case in cases],
        len(key_shares),
        weights[0].layer,
    )

    def for_all(work: Callable[[Sequence[int]], Sequence[Tensor]]) -> list[Tensor]:
        size = backbone.token_bytes.forward
        return in_batches(
            work, range(len(cases)), lambda i: size * sum(map(len, heads[i])), backbone.batch_bytes
        )

    def inputs(batch: Sequence[int]) -> list[Tensor]:
        states = inputs_to(backbone, lowest, [row for case in batch for row in heads[case]])
        return [torch.cat(states[start : start + each]) for start in range(0, len(states), each)]

    def keys_and_outputs(weight: Weight, so_far: Stack, batch: Sequence[int]) -> Sequence[Tensor]:
        pack = Pack([row for case in batch for row in heads[case]], backbone.device)
        updates = [WeightUpdate(so_far, 0 if together else case) for case in batch for _ in range(each)]
        with backbone.starting_at(lowest, torch.cat([hidden[case] for case in batch])):
            (seen, _), (_, outputs) = record(
                backbone, pack, [weight.module, site], update_hooks(pack, updates)
            )
        at_subjects = seen[pack.ends - 1].double().unflatten(0, (-1, each))
        keys = at_subjects.new_tensor(key_shares) @ at_subjects
        return torch.cat([keys, outputs[pack.ends[::each] - 1].to(keys)], 1).unbind()

    hidden, slots, axis = for_all(inputs), 1 if together else len(cases), 0 if together else 1
    branches: list[Branch] = []
    for weight in weights:
        both = torch.stack(for_all(partial(keys_and_outputs, weight, Stack(tuple(branches), slots))))
        keys, outputs = both.tensor_split([weight.inputs], 1)
        residuals = (values.to(weight.device) - outputs.float()) / (len(weights) - len(branches))
        directions = directions_of(weight, keys).float().contiguous()
        branches.append(Branch(weight, directions.unsqueeze(axis), residuals.unsqueeze(axis)))
    return Stack(branches, slots)


def whitened(keys: Tensor, moment: np.ndarray | None) -> Tensor:
    """C⁻¹k for each key."""
    if moment is None:
        return keys
    covariance = keys.new_tensor(moment)
    covariance.diagonal().add_(RIDGE * covariance.diagonal().median())
    solved: Tensor = torch.linalg.solve(covariance, keys.T).T
    return solved


def dual_directions(keys: Tensor, white: Tensor, weight: float) -> Tensor:
    """Kᵀ(λC + KKᵀ)⁻¹, as (λI + KᵀC⁻¹K)⁻¹KᵀC⁻¹, which also holds at λ = 0."""
    return _ridge(white @ keys.T, weight, white)


def primal_directions(keys: Tensor, spared: Tensor, weight: float) -> Tensor:
    """Kᵀ(λI + SSᵀ)⁻¹, where the keys S include K."""
    return _ridge(spared.T @ spared, weight, keys.T).T


def _ridge(gram: Tensor, weight: float, right: Tensor) -> Tensor:
    gram.diagonal().add_(weight)
    solved: Tensor = torch.linalg.solve(gram, right)
    return solved


def eigenbasis(moment: Item, device: torch.device) -> Item:
    values, vectors = torch.linalg.eigh(torch.tensor(moment.arrays["second_moment"], device=device).double())
    return Item({}, {"values": values.cpu().numpy(), "vectors": vectors.float().cpu().numpy()})


def null_basis(eigen: Item, threshold: float) -> np.ndarray:
    values = eigen.arrays["values"]
    if values[0] >= threshold:
        raise InputError(
            f"editor.null_threshold={threshold} leaves no direction: the least is {values[0]:.3g}."
        )
    return np.asarray(eigen.arrays["vectors"][:, values < threshold])
