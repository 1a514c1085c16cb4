"""Passes through part of the model, so that activations that an edit cannot change are computed once."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import torch
from torch import Tensor, nn

from knowsweep.models.backbone import Backbone, Weight
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack


class _StopForward(Exception):
    pass


@torch.no_grad()
def capture(
    backbone: Backbone, pack: Pack, modules: Sequence[nn.Module], hooks: Iterable[tuple[nn.Module, Hook]] = ()
) -> list[tuple[Tensor, Tensor]]:
    """Returns each module's input and output, [tokens, features]. The pass ends with the last of them."""
    seen: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    wanted = set(modules)

    def note(module: nn.Module, source: Tensor, output: Tensor) -> Tensor:
        seen[module] = (source, output)
        if len(seen) == len(wanted):
            raise _StopForward
        return output

    with suppress(_StopForward):
        backbone.logits(
            pack, pack.ends - 1, [*hooks, *((module, partial(note, module)) for module in wanted)]
        )
    return [seen[module] for module in modules]


def inputs_to(backbone: Backbone, layer: int, rows: Sequence[Sequence[int]]) -> list[Tensor]:
    """Returns each row's input to that layer, [tokens, features], for `Backbone.starting_at`."""
    below = backbone.blocks[layer - 1] if layer else backbone.embeddings
    ((_, hidden),) = capture(backbone, Pack(rows, backbone.device), [below])
    return list(hidden.split([len(row) for row in rows]))


def mlp_gain(backbone: Backbone, down: Weight) -> float | None:
    """Measures how far the block's output moves for a unit change of its `down` output.

    The gain is 1 in most models, and Granite scales it. Gemma and OLMo 2 normalise their MLP's output, so
    they have none. It is measured, so that no module map can leave it out.
    """
    pattern = 1 - 2 * (torch.arange(down.outputs, device=down.device) % 2).to(backbone.dtype)
    outputs = torch.stack([0 * pattern, 64 * pattern, 128 * pattern])
    pack, hooks = Pack([[0]] * 3, backbone.device), [(down.module, lambda *_: outputs)]
    with backbone.starting_at(down.layer, torch.zeros_like(outputs)):
        ((_, moved),) = capture(backbone, pack, [backbone.blocks[down.layer]], hooks)
    gain, doubled = ((moved[1:].float() - moved[0]) * pattern).mean(-1).div(64).tolist()
    if not math.isclose(doubled, 2 * gain, rel_tol=0.05):
        return None
    return 1.0 if math.isclose(gain, 1, rel_tol=0.01) else float(gain)
