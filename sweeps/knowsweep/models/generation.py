"""Free generation for packed rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from knowsweep.models.decoder import Decoder, Hook
from knowsweep.models.packing import KeyValues, Pack

TOP_K = 5


@dataclass(frozen=True)
class Generation:
    """Greedy, or, given one uniform draw for each new token, sampled from the likeliest few."""

    prompt: list[int]
    intervention: Any  # for `hooks`
    max_new_tokens: int
    draws: Sequence[float] | None = None
    finished: Callable[[list[int]], bool] = lambda _: False


@torch.inference_mode()
def generate(
    decoder: Decoder,
    jobs: Sequence[Generation],
    top_k: int = TOP_K,
    hooks: Callable[[Pack, list[Any]], Iterable[tuple[nn.Module, Hook]]] = lambda *_: (),
    opening: KeyValues | None = None,
) -> list[list[int]]:
    """Each job's new tokens, with every prompt following the `opening`. A finished row leaves the pack."""
    made: list[list[int]] = [[] for _ in jobs]
    live = [index for index, job in enumerate(jobs) if job.max_new_tokens > 0]
    past = KeyValues(max((len(job.prompt) + job.max_new_tokens for job in jobs), default=0), opening)
    rows, starts = [jobs[index].prompt for index in live], [0] * len(live)
    while live:
        pack = Pack(rows, decoder.device, starts, past)
        logits = decoder.logits(pack, pack.ends - 1, hooks(pack, [jobs[i].intervention for i in live]))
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
            going = past.thin(going)
        live = [live[row] for row in going]
        rows = [made[index][-1:] for index in live]
        starts = [len(jobs[index].prompt) + len(made[index]) - 1 for index in live]
    return made


def _sample(logits: Tensor, draws: Sequence[float], top_k: int) -> list[int]:
    top, tokens = logits.topk(min(top_k, logits.shape[-1]))
    thresholds = torch.tensor(draws, device=logits.device)[:, None]
    choice = (top.softmax(-1).cumsum(-1)[:, :-1] < thresholds).sum(-1, keepdim=True)
    return tokens.gather(1, choice)[:, 0].tolist()
