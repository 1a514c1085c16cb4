"""Teacher-forced prediction and free generation for stacked rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from knowsweep.toolkit import generation
from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.packing import Pack
from knowsweep_editing.encoding import Encoded
from knowsweep_editing.interventions import Intervention, hooks_for

NOT_FINITE = -1  # predicted where the logits hold NaN or infinity; it matches no token


def forcing(examples: Sequence[Encoded], device: torch.device, **placing: Any) -> tuple[Pack, Tensor]:
    """The pack for teacher forcing, and the tokens in it whose outputs predict the continuations."""
    pack = Pack([example.inputs for example in examples], device, **placing)
    ends = pack.ends.tolist()
    spans = [range(end - len(each.continuation), end) for end, each in zip(ends, examples, strict=True)]
    return pack, torch.tensor([token for span in spans for token in span])


@torch.inference_mode()
def predict(
    backbone: Backbone, examples: Sequence[Encoded], interventions: Sequence[Intervention | None]
) -> list[list[int]]:
    """The most likely token at each position of each continuation."""
    pack, read = forcing(examples, backbone.device)
    best, tokens = backbone.logits(pack, read, hooks_for(pack, interventions)).max(-1)
    tokens[~best.isfinite()] = NOT_FINITE
    return [row.tolist() for row in tokens.cpu().split([len(example.continuation) for example in examples])]


generate = partial(generation.generate, hooks=hooks_for)
