"""One edit's update of the last `down` matrix: a rank for each token of its target.

No attention follows that matrix, so each token's δ is found alone, through the output head only.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.packing import Pack
from knowsweep_editing.activations import record
from knowsweep_editing.decoding import forcing
from knowsweep_editing.descent import descend
from knowsweep_editing.editors.scoped import Scoped
from knowsweep_editing.encoding import Encoded
from knowsweep_editing.locating.solving import dual_directions, whitened
from knowsweep_editing.losses import token_losses
from knowsweep_editing.many.stores import Entry
from knowsweep_editing.metrics import mean_curve


def last_layer_updates(
    backbone: Backbone, examples: Sequence[Encoded], moment: np.ndarray | None, settings: Scoped
) -> list[Entry]:
    (weight,) = backbone.weights(["down"], [backbone.layers - 1])
    pack, read = forcing(examples, backbone.device)
    (keys, _), (_, hidden) = record(backbone, pack, [weight.module, backbone.blocks[-1]])
    labels = torch.tensor([token for example in examples for token in example.continuation])
    deltas, curves = _deltas(backbone, hidden[read], labels, settings)
    keys = keys[read].double()
    white = whitened(keys, moment)
    entries, start = [], 0
    for example in examples:
        own = slice(start, start := start + len(example.continuation))
        directions = dual_directions(keys[own], white[own], settings.covariance_weight)
        factors = {"a": directions.float().cpu(), "b": deltas[own].to("cpu", copy=True)}
        entries.append(Entry(factors, mean_curve(curves[own])))
    return entries


def _deltas(
    backbone: Backbone, hidden: Tensor, labels: Tensor, settings: Scoped
) -> tuple[Tensor, list[list[float]]]:
    scale = hidden.float().square().mean(-1, keepdim=True).sqrt()
    shares = torch.zeros_like(hidden[:, None], dtype=torch.float32)

    def losses(live: tuple[int, ...]) -> Tensor:
        assert shares.grad is not None
        shares.grad.zero_()
        tokens = list(live)
        changed = hidden[tokens] + (scale[tokens] * shares[tokens, 0]).to(hidden.dtype)
        with backbone.starting_at(backbone.layers, changed):
            logits = backbone.logits(Pack([[0]] * len(tokens), backbone.device), torch.arange(len(tokens)))
        return token_losses(logits, labels[tokens])[0]

    fp16 = backbone.dtype == torch.float16
    curves = descend(
        [shares], losses, lr=settings.lr, steps=settings.steps, fp16=fp16, stop_below=settings.stop_loss
    )
    return scale * shares[:, 0], curves
