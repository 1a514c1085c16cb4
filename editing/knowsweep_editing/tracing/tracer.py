"""From trace specs to trace items."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
import torch

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.io.files import seed_from
from knowsweep.models.backbone import Backbone
from knowsweep.models.batching import in_batches
from knowsweep.task import Items
from knowsweep_editing.data.encoding import Encoder
from knowsweep_editing.tracing.maps import Rows, exact_maps, fast_maps
from knowsweep_editing.tracing.runs import PARTS, Corruption, Runs
from knowsweep_editing.tracing.spec import TraceSettings, TraceSpec
from knowsweep_editing.tracing.statements import at_statements
from knowsweep_editing.tracing.subjects import guess_subjects


def traces(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    return trace(backbone, [TraceSpec.parse(artefact.spec) for artefact in artefacts])


def trace(backbone: Backbone, specs: Sequence[TraceSpec]) -> list[Item]:
    items = []
    for (_, method, whole), alike in groupby(specs, lambda spec: (spec.setup, spec.method, spec.whole)):
        work, cost = partial(_trace_batch, backbone, method, whole), partial(_bytes, backbone, method)
        prompts = corruptions(backbone, list(alike))
        if method.traced == "statement":
            prompts = at_statements(backbone, prompts)
        items += in_batches(work, prompts, cost, backbone.budget)
    return items


def corruptions(backbone: Backbone, specs: Sequence[TraceSpec]) -> list[Corruption]:
    """Returns the tokens, subject and noise of specs that share one setup."""
    encoder = Encoder(backbone.tokenizer, specs[0].setup.text)
    encoded = [encoder.encode(spec.prompt, spec.answer or "") for spec in specs]
    if (longest := max(len(row.prompt) for row in encoded)) > backbone.max_positions:
        raise InputError(
            f"A prompt of {longest} tokens is past the backbone's {backbone.max_positions} positions."
        )
    guessed = iter(guess_subjects(backbone, encoder, [spec.prompt for spec in specs if not spec.span]))
    made = []
    for spec, row in zip(specs, encoded, strict=True):
        subject = row.tokens_in(spec.span or next(guessed))
        generator = torch.Generator().manual_seed(seed_from("noise", spec.setup.seed, spec.prompt))
        shape = (spec.method.noise_samples, len(subject), backbone.embeddings.embedding_dim)
        noise = spec.method.noise * backbone.embedding_deviation * torch.randn(shape, generator=generator)
        made.append(Corruption(row.prompt, subject, noise, row.continuation[0] if row.continuation else None))
    return made


def _bytes(backbone: Backbone, method: TraceSettings, prompt: Corruption) -> int:
    sizes = backbone.token_bytes
    recorded = len(PARTS) * backbone.layers * backbone.embeddings.embedding_dim * backbone.dtype.itemsize
    a_token = sizes.backward + recorded if method.tracing == "fast" else sizes.forward + recorded
    a_sample = len(prompt.tail) * a_token + len(prompt.ids) * sizes.past + 3 * sizes.logits
    return prompt.samples * a_sample + len(prompt.ids) * recorded


def _trace_batch(
    backbone: Backbone, method: TraceSettings, whole: bool, prompts: Sequence[Corruption]
) -> list[Item]:
    fast, parts = method.tracing == "fast", PARTS if whole else PARTS[:2]
    runs = Runs(backbone, prompts, differentiable=fast)
    wanted = [
        Rows(index, part, range(prompt.subject.start, len(prompt.ids)) if whole else prompt.subject)
        for index, prompt in enumerate(prompts)
        for part in parts
    ]
    maps = iter(fast_maps(runs, wanted, method, whole) if fast else exact_maps(runs, wanted, method))

    items = []
    for index, prompt in enumerate(prompts):
        corrupted = runs.corrupted_probability[index].mean().item()
        probabilities = np.stack([next(maps) for _ in parts]).astype(np.float32)
        if not np.isfinite(probabilities).all():
            raise InputError("Tracing gave NaN or infinite values. Try a wider backbone.dtype.")
        if whole:  # the noise never reaches earlier tokens, so restoring them changes nothing
            before = ((0, 0), (prompt.subject.start, 0), (0, 0))
            probabilities = np.pad(probabilities, before, constant_values=corrupted)
        facts = {
            "tokens": [backbone.tokenizer.decode(token) for token in prompt.ids],
            "subject": [prompt.subject.start, prompt.subject.stop],
            "answer": backbone.tokenizer.decode(runs.answers[index]),
            "clean_probability": runs.clean_probability[index].item(),
            "corrupted_probability": corrupted,
        }
        items.append(Item(facts, {"probabilities": probabilities}))
    return items
