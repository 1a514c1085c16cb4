"""Teacher-forced prediction and free generation for stacked rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from knowsweep.toolkit.backbone import Backbone
from knowsweep.toolkit.packing import KeyValues, Pack
from knowsweep_editing.encoding import Encoded
from knowsweep_editing.interventions import Intervention, hooks_for

TOP_K = 5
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


@dataclass(frozen=True)
class Generation:
    """Greedy, or, given one uniform draw for each new token, sampled from the likeliest few."""

    prompt: list[int]
    intervention: Intervention | None
    max_new_tokens: int
    draws: Sequence[float] | None = None
    finished: Callable[[list[int]], bool] = lambda _: False


@torch.inference_mode()
def generate(backbone: Backbone, jobs: Sequence[Generation], top_k: int = TOP_K) -> list[list[int]]:
    """Each job's new tokens. A finished row leaves the pack."""
    made: list[list[int]] = [[] for _ in jobs]
    live = [index for index, job in enumerate(jobs) if job.max_new_tokens > 0]
    past = KeyValues(max((len(job.prompt) + job.max_new_tokens for job in jobs), default=0))
    rows, starts = [jobs[index].prompt for index in live], [0] * len(live)
    while live:
        pack = Pack(rows, backbone.device, starts, past)
        logits = backbone.logits(pack, pack.ends - 1, hooks_for(pack, [jobs[i].intervention for i in live]))
        # A draw of zero takes the top token.
        draws = [draws[len(made[i])] if (draws := jobs[i].draws) else 0.0 for i in live]
        for index, token in zip(live, _sample(logits, draws, top_k), strict=True):
            made[index].append(token)
        going = [
            row
            for row, index in enumerate(live)
            if len(made[index]) < jobs[index].max_new_tokens and not jobs[index].finished(made[index])
        ]
        if 0 < len(going) < len(live):
            past.keep(going)
        live = [live[row] for row in going]
        rows = [made[index][-1:] for index in live]
        starts = [len(jobs[index].prompt) + len(made[index]) - 1 for index in live]
    return made


def _sample(logits: Tensor, draws: Sequence[float], top_k: int) -> list[int]:
    top, tokens = logits.topk(min(top_k, logits.shape[-1]))
    thresholds = torch.tensor(draws, device=logits.device)[:, None]
    choice = (top.softmax(-1).cumsum(-1)[:, :-1] < thresholds).sum(-1, keepdim=True)
    return tokens.gather(1, choice)[:, 0].tolist()
