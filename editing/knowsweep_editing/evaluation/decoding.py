"""Teacher-forced prediction and free generation for stacked rows."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch

from knowsweep.models import generation
from knowsweep.models.backbone import Backbone
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.interventions import Intervention, hooks_for
from knowsweep_editing.interventions.base import prefix_key
from knowsweep_editing.training import forcing_pack
from knowsweep_editing.training.losses import token_losses

NOT_FINITE = -1  # predicted where the logits hold NaN or infinity; it matches no token


class Forced(NamedTuple):
    """What a model makes of each position of a continuation."""

    tokens: list[int]  # the most likely
    losses: list[float]  # of the continuation's own, in nats; NaN logits make them infinite


@torch.inference_mode()
def force(
    backbone: Backbone, examples: Sequence[Encoded], interventions: Sequence[Intervention | None]
) -> list[Forced]:
    pack, read = forcing_pack(examples, backbone.device, list(map(prefix_key, interventions)))
    logits = backbone.logits(pack, read, hooks_for(pack, interventions))
    best, tokens = logits.max(-1)
    tokens[~best.isfinite()] = NOT_FINITE
    labels = torch.tensor([token for example in examples for token in example.continuation])
    losses = token_losses(logits, labels)[0].nan_to_num(torch.inf, torch.inf)
    lengths = [len(example.continuation) for example in examples]
    rows = zip(tokens.cpu().split(lengths), losses.cpu().split(lengths), strict=True)
    return [Forced(likeliest.tolist(), own.tolist()) for likeliest, own in rows]


generate = partial(generation.generate, hooks=hooks_for, kind=prefix_key)
