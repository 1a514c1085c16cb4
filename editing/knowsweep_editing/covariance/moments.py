"""The second moment of the keys of several layers, in as few passes over a corpus as memory allows."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

import torch
from tqdm import tqdm

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.backbone import Backbone, Weight
from knowsweep.models.batching import in_batches
from knowsweep.models.packing import Pack
from knowsweep.task import Items
from knowsweep_editing.covariance.specs import ROW_TOKENS, TOKENS_A_FEATURE, CovarianceSpec
from knowsweep_editing.training.activations import capture

_ROWS_A_PASS = 32  # fixed, so that the sums round alike on every machine


def covariances(backbone: Backbone, artefacts: Sequence[Artefact], items: Items) -> list[Item]:
    made = []
    for (tokens, text, needs), alike in groupby(
        artefacts, lambda each: (each.spec["tokens"], each.spec["text"], each.needs)
    ):
        written = "\n".join(each for need in needs for each in items[need.key].facts["texts"])
        weights = backbone.weights(
            ["down"], [CovarianceSpec.parse(artefact.spec).layer for artefact in alike]
        )
        rows = corpus_rows(backbone, text or written, tokens)
        if text and (count := sum(map(len, rows))) < (least := TOKENS_A_FEATURE * weights[0].inputs):
            raise InputError(
                f"editor.corpus has {count} tokens, and this backbone's covariance needs {least}."
            )
        backbone.budget.keep({})
        work, cost = partial(_second_moments, backbone, rows), partial(covariance_bytes, backbone)
        made += in_batches(work, weights, cost, backbone.budget)
    return made


def covariance_bytes(backbone: Backbone, weight: Weight) -> int:
    """Estimates the memory of the sum in float64, of one pass's product in float32, and of that pass."""
    return (8 + 4) * weight.inputs**2 + _ROWS_A_PASS * (ROW_TOKENS + 1) * backbone.token_bytes.forward


def corpus_rows(backbone: Backbone, text: str, tokens: int) -> list[list[int]]:
    """Cuts the text into rows of tokens, each of which begins as a prompt would."""
    tokenizer = backbone.tokenizer
    ids = tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids[
        :tokens
    ]
    begin = [token for token in tokenizer("a").input_ids[:1] if token in tokenizer.all_special_ids]
    return [begin + ids[start : start + ROW_TOKENS] for start in range(0, len(ids), ROW_TOKENS)]


def _second_moments(backbone: Backbone, rows: Sequence[list[int]], weights: Sequence[Weight]) -> list[Item]:
    tokens = sum(map(len, rows))
    sums = [
        torch.zeros(each.inputs, each.inputs, dtype=torch.float64, device=each.device) for each in weights
    ]
    for start in tqdm(range(0, len(rows), _ROWS_A_PASS), "covariance", unit="pass", delay=5, mininterval=5):
        pack = Pack(rows[start : start + _ROWS_A_PASS], backbone.device)
        for total, (keys, _) in zip(
            sums, capture(backbone, pack, [each.module for each in weights]), strict=True
        ):
            total += keys.float().T @ keys.float()
    if not all(total.isfinite().all() for total in sums):
        raise InputError("The corpus gives NaN or infinite activations. Try a wider backbone.dtype.")
    return [
        Item({"tokens": tokens}, {"second_moment": total.div_(tokens).float().cpu().numpy()})
        for total in sums
    ]
