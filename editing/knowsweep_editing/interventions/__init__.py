"""What an edit may do to the model for one input, and the hooks that do it, row by row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from knowsweep.errors import InputError
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep_editing.interventions.weight_update import WeightUpdate, update_hooks


@dataclass(frozen=True, eq=False)
class Lookup:
    """At one position, a module outputs the value of the key nearest its input, if within its radius."""

    module: nn.Module
    position: int
    keys: Tensor  # [entries, inputs]
    radii: Tensor
    values: Tensor  # [entries, outputs]

    def replace(self, token: Tensor, source: Tensor, output: Tensor) -> Tensor:
        token = token.to(output.device)
        distance, nearest = (self.keys - source[token].float()).norm(dim=-1).min(0)
        value = self.values[nearest].to(output.dtype)
        return output.index_copy(0, token, value.where(distance <= self.radii[nearest], output[token]))


@dataclass(frozen=True)
class Preface:
    """Text that goes before the prompt."""

    text: str


type Intervention = WeightUpdate | Lookup | Preface | None


def hooks_for(pack: Pack, interventions: Sequence[Intervention]) -> list[tuple[nn.Module, Hook]]:
    """Hooks for `Backbone.logits` that send row i through `interventions[i]`."""
    for each in interventions:
        if not isinstance(each, WeightUpdate | Lookup | Preface | None):
            raise InputError(
                f"An edit gave an intervention of type {type(each).__name__}, which nothing can apply. "
                "It must be a WeightUpdate, a Lookup, a Preface or None."
            )
    hooks = update_hooks(pack, [each if isinstance(each, WeightUpdate) else None for each in interventions])
    lookups = {row: each for row, each in enumerate(interventions) if isinstance(each, Lookup)}
    positions = pack.positions.cpu() if lookups else torch.empty(0)
    for row, lookup in lookups.items():
        # While an answer is generated, the pack holds only later positions.
        if len(token := ((pack.row_of_token == row) & (positions == lookup.position)).nonzero()[:, 0]):
            hooks.append((lookup.module, partial(lookup.replace, token)))
    return hooks
