"""Passes through part of the model, so that activations that an edit cannot change are computed once."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn

from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.decoder import Hook
from knowsweep.toolkit.packing import Pack


class _Enough(Exception):
    pass


@torch.no_grad()
def record(
    backbone: Backbone, pack: Pack, modules: Sequence[nn.Module], hooks: Iterable[tuple[nn.Module, Hook]] = ()
) -> list[tuple[Tensor, Tensor]]:
    """Each module's input and output, [tokens, features]. The pass ends with the last of them."""
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    wanted = set(modules)

    def note(module: nn.Module, source: Tensor, output: Tensor) -> Tensor:
        seen[module] = (source, output)
        if len(seen) == len(wanted):
            raise _Enough
        return output

    with suppress(_Enough):
        backbone.logits(
            pack, pack.ends - 1, [*hooks, *((module, partial(note, module)) for module in wanted)]
        )
    return [seen[module] for module in modules]


def inputs_to(backbone: Backbone, layer: int, rows: Sequence[Sequence[int]]) -> list[Tensor]:
    """What `Backbone.starting_at(layer)` needs for each row."""
    below = backbone.blocks[layer - 1] if layer else backbone.embeddings
    ((_, hidden),) = record(backbone, Pack(rows, backbone.device), [below])
    return list(hidden.split([len(row) for row in rows]))
