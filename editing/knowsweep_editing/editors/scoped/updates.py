"""One edit's update of the last `down` matrix: a rank for each token of its target.

No attention follows that matrix, so each token's δ is found alone, through only what follows it.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from knowsweep.io.artefacts import Item
from knowsweep.models.backbone import Backbone, Weight
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep_editing.covariance.linalg import dual_directions, inverses, times
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.editors.common.memory import MemoryEntry
from knowsweep_editing.editors.edits import mean_curve
from knowsweep_editing.training.activations import capture, mlp_gain
from knowsweep_editing.training.adam import Curves, Stop, run_adam
from knowsweep_editing.training.forcing import forcing_pack
from knowsweep_editing.training.losses import token_losses


def optimise(
    backbone: Backbone, examples: Sequence[Encoded], lr: float, stops: Sequence[Stop]
) -> list[tuple[Tensor, Tensor, Curves]]:
    """Returns for each stop every target token's key, its δ on the output of `down`, and its losses."""
    (weight,) = backbone.weights(["down"], [backbone.layers - 1])
    pack, read = forcing_pack(examples, backbone.device)
    seen = capture(
        backbone, pack, [weight.module, backbone.part(weight.layer, "attention"), backbone.blocks[-1]]
    )
    (keys, outputs), (_, attended), (states, hidden) = [
        (source[read], output[read]) for source, output in seen
    ]
    labels = torch.tensor([token for example in examples for token in example.continuation])
    if gain := mlp_gain(backbone, weight):
        ends = _deltas(backbone, hidden, labels, lr, stops, partial(_past_block, backbone))
    else:
        ends = _deltas(
            backbone, outputs, labels, lr, stops, partial(_past_down, backbone, weight, states, attended)
        )
    return [(keys, deltas / (gain or 1), curves) for deltas, curves in ends]


def solve(
    backbone: Backbone,
    examples: Sequence[Encoded],
    moments: Sequence[Item],
    covariance_weight: float,
    keys: Tensor,
    deltas: Tensor,
    curves: Curves,
) -> list[MemoryEntry]:
    """Returns for each example the update that gives its keys their δs."""
    (weight,) = backbone.weights(["down"], [backbone.layers - 1])
    keys = keys.double()
    white = times(keys, next(iter(inverses(backbone, [weight], moments)), None))
    entries, start = [], 0
    for example in examples:
        own = slice(start, start := start + len(example.continuation))
        directions = dual_directions(keys[own], white[own], covariance_weight)
        factors = {"a": directions.float().cpu(), "b": deltas[own].to("cpu", copy=True)}
        entries.append(MemoryEntry(factors, mean_curve(curves[own])))
    return entries


def _past_block(backbone: Backbone, tokens: list[int], hidden: Tensor) -> Tensor:
    """Returns the logits of these outputs of the last block."""
    with backbone.starting_at(backbone.layers, hidden):
        return backbone.logits(Pack([[0]] * len(tokens), backbone.device), torch.arange(len(tokens)))


def _past_down(
    backbone: Backbone, down: Weight, states: Tensor, attended: Tensor, tokens: list[int], outputs: Tensor
) -> Tensor:
    """Returns the logits of these outputs of `down`, where a norm follows it."""
    hooks: list[tuple[nn.Module, Hook]] = [
        (backbone.part(down.layer, "attention"), lambda *_: attended[tokens]),
        (down.module, lambda *_: outputs),
    ]
    with backbone.starting_at(down.layer, states[tokens]):
        return backbone.logits(Pack([[0]] * len(tokens), backbone.device), torch.arange(len(tokens)), hooks)


def _deltas(
    backbone: Backbone,
    hidden: Tensor,
    labels: Tensor,
    lr: float,
    stops: Sequence[Stop],
    logits: Callable[[list[int], Tensor], Tensor],
) -> list[tuple[Tensor, Curves]]:
    scale = hidden.float().square().mean(-1, keepdim=True).sqrt()
    shares = torch.zeros_like(hidden[:, None], dtype=torch.float32)

    def losses(live: tuple[int, ...]) -> Tensor:
        assert shares.grad is not None
        shares.grad.zero_()
        tokens = list(live)
        changed = hidden[tokens] + (scale[tokens] * shares[tokens, 0]).to(hidden.dtype)
        return token_losses(logits(tokens, changed), labels[tokens])[0]

    ends = run_adam([shares], losses, stops, lr=lr, fp16=backbone.dtype == torch.float16)
    return [(scale * found[:, 0], curves) for (found,), curves in ends]
