"""Free generation for packed rows."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from knowsweep.models.decoder import Decoder, Hook
from knowsweep.models.packing import KeyValues, Pack

TOP_K = 5


@dataclass(frozen=True)
class Generation:
    """Asks for one continuation. It is greedy, or top-k sampled if `draws` has a uniform number per token."""

    prompt: list[int]
    intervention: Any  # for `hooks`
    max_new_tokens: int
    draws: Sequence[float] | None = None
    finished: Callable[[list[int]], bool] = lambda _: False  # called after every token
    allowed: Callable[[], Tensor] | None = None  # marks the tokens that may come next


@torch.inference_mode()
def generate(
    decoder: Decoder,
    jobs: Sequence[Generation],
    top_k: int = TOP_K,
    hooks: Callable[[Pack, list[Any]], Iterable[tuple[nn.Module, Hook]]] = lambda *_: (),
    opening: KeyValues | None = None,
    kind: Callable[[Any], Hashable] = id,
) -> list[list[int]]:
    """Return each job's new tokens. All prompts follow the cached `opening`. Finished rows leave the pack.

    Prompts whose interventions are of one `kind` share the work on the tokens that they begin with.
    """
    outputs: list[list[int]] = [[] for _ in jobs]
    live = [index for index, job in enumerate(jobs) if job.max_new_tokens > 0]
    past = KeyValues(max((len(job.prompt) + job.max_new_tokens for job in jobs), default=0), opening)
    while live:
        if not outputs[live[0]]:
            prompts, kinds = [jobs[i].prompt for i in live], [kind(jobs[i].intervention) for i in live]
            pack = Pack.sharing_prefixes(prompts, decoder.device, kinds, [1] * len(live), past)
        else:
            starts = [len(jobs[i].prompt) + len(outputs[i]) - 1 for i in live]
            pack = Pack([outputs[i][-1:] for i in live], decoder.device, starts, past)
        logits = decoder.logits(pack, pack.ends - 1, hooks(pack, [jobs[i].intervention for i in live]))
        for row, index in enumerate(live):
            if allowed := jobs[index].allowed:
                logits[row].masked_fill_(~allowed().to(logits.device), -torch.inf)
        # A draw of zero takes the top token.
        draws = [draws[len(outputs[i])] if (draws := jobs[i].draws) else 0.0 for i in live]
        for index, token in zip(live, _sample(logits, draws, top_k), strict=True):
            outputs[index].append(token)
        unfinished = [
            row
            for row, index in enumerate(live)
            if not jobs[index].finished(outputs[index]) and len(outputs[index]) < jobs[index].max_new_tokens
        ]
        if 0 < len(unfinished) < len(live):
            unfinished = past.compact(unfinished)
        live = [live[row] for row in unfinished]
    return outputs


def _sample(logits: Tensor, draws: Sequence[float], top_k: int) -> list[int]:
    top, tokens = logits.topk(min(top_k, logits.shape[-1]))
    thresholds = torch.tensor(draws, device=logits.device)[:, None]
    choice = (top.softmax(-1).cumsum(-1)[:, :-1] < thresholds).sum(-1, keepdim=True)
    return tokens.gather(1, choice)[:, 0].tolist()
