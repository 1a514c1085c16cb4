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
    return [_sample(backbone, SampleSpec.parse(artefact.spec)) for artefact in artefacts]


def _sample(backbone: Backbone, spec: SampleSpec) -> Item:
    tokenizer, sizes = backbone.tokenizer, backbone.token_bytes
    start = next(token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id, 0) if token is not None)
    jobs = []
    for index, (opening, tokens) in enumerate(spec.openings):
        prompt = tokenizer(opening).input_ids or [start]
        generator = random.Random(seed_from("sample", spec.seed, index))
        jobs.append(
            Generation(prompt, None, tokens - len(prompt), [generator.random() for _ in range(tokens)])
        )

    def write(batch: Sequence[Generation]) -> list[str]:
        made = generate(backbone, batch, spec.top_k)
        return [
            tokenizer.decode(job.prompt + new, skip_special_tokens=True)
            for job, new in zip(batch, made, strict=True)
        ]

    def cost(job: Generation) -> int:
        return (len(job.prompt) + job.max_new_tokens) * sizes.past + sizes.forward + 2 * sizes.logits

    return Item({"texts": in_batches(write, jobs, cost, backbone.budget)})
