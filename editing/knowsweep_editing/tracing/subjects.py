"""Guesses a prompt's subject: the words that the unedited model finds most surprising."""

import math
import re
from collections.abc import Sequence
from statistics import fmean

import torch
from torch.nn.functional import cross_entropy

from knowsweep.io.words import COMMONEST_FUNCTION_WORDS, Span
from knowsweep.models.backbone import Backbone
from knowsweep.models.batching import in_batches
from knowsweep.models.packing import Pack
from knowsweep_editing.data.encoding import Encoded, Encoder
from knowsweep_editing.data.subjects import after_instruction

MAX_WORDS = 4
# Surprisal alone favours the odd wording of a question over a term's long, predictable tail. So a word
# also earns nats for each token past its first, up to three, and for not being in lower case.
_SPLIT_BONUS = _CAPITAL_BONUS = 4.0
_WORD = re.compile(r"\w+(?:[-'./+]\w+)*")


def guess_subjects(backbone: Backbone, encoder: Encoder, prompts: Sequence[str]) -> list[Span]:
    rows = [encoder.encode(prompt) for prompt in prompts]
    return [
        most_surprising_words(prompt, after_instruction(prompt, encoder.settings.instruction), row, surprisal)
        for prompt, row, surprisal in zip(prompts, rows, surprisals(backbone, rows), strict=True)
    ]


@torch.inference_mode()
def surprisals(backbone: Backbone, rows: Sequence[Encoded]) -> list[list[float]]:
    """Returns the surprisal of each prompt's tokens, in nats. The first, which nothing predicts, gets 0."""

    def measure(batch: Sequence[Encoded]) -> list[list[float]]:
        pack = Pack([row.prompt for row in batch], backbone.device)
        logits = backbone.logits(pack, torch.arange(len(pack.ids)))
        of_next = cross_entropy(logits, pack.ids.roll(-1).to(logits.device), reduction="none").cpu()
        return [[0.0, *each[:-1].tolist()] for each in of_next.split([len(row.prompt) for row in batch])]

    a_token = backbone.token_bytes.forward + 2 * backbone.token_bytes.logits
    return in_batches(measure, rows, lambda row: len(row.prompt) * a_token, backbone.budget)


def most_surprising_words(prompt: str, start: int, row: Encoded, surprisal: Sequence[float]) -> Span:
    """Finds the best run of content words, the later winning ties. A question's first word is left out."""
    words = [match.span() for match in _WORD.finditer(prompt, start)][0 if start else 1 :]
    mean = fmean(surprisal[1:] or [0])
    best_score, best = -math.inf, (start, len(prompt))
    run: list[tuple[int, float]] = []  # where each word of the current run starts, and its score
    for begin, end in words:
        word, tokens = prompt[begin:end], row.tokens_in((begin, end))
        if word.lower() in COMMONEST_FUNCTION_WORDS or word.lower() == "not":
            run = []
            continue
        bonus = _SPLIT_BONUS * min(len(tokens) - 1, 3) + _CAPITAL_BONUS * (not word.islower())
        run = [*run, (begin, bonus + sum(surprisal[token] - mean for token in tokens))][-MAX_WORDS:]
        for first, (first_begin, _) in enumerate(run):
            if (total := sum(score for _, score in run[first:])) >= best_score:
                best_score, best = total, (first_begin, end)
    return best
