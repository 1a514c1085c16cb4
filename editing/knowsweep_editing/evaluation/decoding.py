"""Teacher-forced prediction and free generation for stacked rows."""

from collections.abc import Sequence
from functools import partial

import torch

from knowsweep.models import generation
from knowsweep.models.backbone import Backbone
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.interventions import Intervention, hooks_for
from knowsweep_editing.interventions.base import prefix_key
from knowsweep_editing.training import forcing_pack
from knowsweep_editing.training.losses import token_losses

NOT_FINITE = -1  # predicted where the logits hold NaN or infinity; it matches no token


@torch.inference_mode()
def predict(
    backbone: Backbone, examples: Sequence[Encoded], interventions: Sequence[Intervention | None]
) -> list[list[int]]:
    """Returns the most likely token at each position of each continuation."""
    pack, read = forcing_pack(examples, backbone.device, list(map(prefix_key, interventions)))
    best, tokens = backbone.logits(pack, read, hooks_for(pack, interventions)).max(-1)
    tokens[~best.isfinite()] = NOT_FINITE
    return [row.tolist() for row in tokens.cpu().split([len(example.continuation) for example in examples])]


@torch.inference_mode()
def surprisals(
    backbone: Backbone, examples: Sequence[Encoded], interventions: Sequence[Intervention | None]
) -> list[list[float]]:
    """Returns the loss at each token of each continuation, in nats. NaN logits make it infinite."""
    pack, read = forcing_pack(examples, backbone.device, list(map(prefix_key, interventions)))
    labels = torch.tensor([token for example in examples for token in example.continuation])
    losses = token_losses(backbone.logits(pack, read, hooks_for(pack, interventions)), labels)[0]
    rows = losses.nan_to_num(torch.inf, torch.inf).cpu().split([len(each.continuation) for each in examples])
    return [row.tolist() for row in rows]


generate = partial(generation.generate, hooks=hooks_for, kind=prefix_key)
