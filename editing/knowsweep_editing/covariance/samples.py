"""Text that the backbone writes itself: prefixes for prompts, and a corpus."""

import random
from collections.abc import Sequence

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import seed_from
from knowsweep.models.backbone import Backbone
from knowsweep.models.batching import in_batches
from knowsweep.models.generation import Generation, generate
from knowsweep.task import Items
from knowsweep_editing.covariance.specs import SampleSpec


def sample(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    specs = [SampleSpec.parse(artefact.spec) for artefact in artefacts]
    return [Item({"texts": continuations(backbone, each.openings, each.seed, each.top_k)}) for each in specs]


def continuations(
    backbone: Backbone, openings: Sequence[tuple[str, int]], seed: int, top_k: int
) -> list[str]:
    """Continues each opening to that many tokens."""
    tokenizer, sizes = backbone.tokenizer, backbone.token_bytes
    start = next(token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id, 0) if token is not None)
    jobs = []
    for index, (opening, tokens) in enumerate(openings):
        prompt = tokenizer(opening).input_ids or [start]
        generator = random.Random(seed_from("sample", seed, index))
        jobs.append(
            Generation(prompt, None, tokens - len(prompt), [generator.random() for _ in range(tokens)])
        )

    def write(batch: Sequence[Generation]) -> list[str]:
        made = generate(backbone, batch, top_k)
        return [
            tokenizer.decode(job.prompt + new, skip_special_tokens=True)
            for job, new in zip(batch, made, strict=True)
        ]

    def cost(job: Generation) -> int:
        return (len(job.prompt) + job.max_new_tokens) * sizes.past + sizes.forward + 2 * sizes.logits

    return in_batches(write, jobs, cost, backbone.budget)
