"""Finds, in a model's own answer, the token that states a fact about the subject.

After a question, the next token is often a newline or the start of a restatement, whose trace says nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from knowsweep.io.words import stems
from knowsweep.models.backbone import Backbone
from knowsweep.models.batching import in_batches
from knowsweep.models.generation import Generation, generate
from knowsweep.models.packing import Pack
from knowsweep_editing.data.encoding import Encoder, TextSettings
from knowsweep_editing.data.subjects import find_subject
from knowsweep_editing.tracing.runs import Corruption
from knowsweep_editing.tracing.spec import FILLERS

_ANSWER_TOKENS = 32
_SAMPLES = 2  # of the noise, which is enough to rank the answer's tokens


def at_statements(backbone: Backbone, prompts: Sequence[Corruption]) -> list[Corruption]:
    """Extends each prompt up to the new word of its greedy answer that depends most on the subject."""
    sizes = backbone.token_bytes

    def cost(prompt: Corruption) -> int:
        rows = (1 + _SAMPLES) * (len(prompt.ids) + _ANSWER_TOKENS)
        return rows * (sizes.forward + 2 * sizes.past) + 3 * _ANSWER_TOKENS * sizes.logits

    return in_batches(partial(_extended, backbone), prompts, cost, backbone.budget)


def _extended(backbone: Backbone, prompts: Sequence[Corruption]) -> list[Corruption]:
    stops = backbone.stop_tokens
    jobs = [
        Generation(
            list(each.ids),
            None,
            min(_ANSWER_TOKENS, backbone.max_positions - len(each.ids)),
            finished=lambda made: made[-1] in stops,
        )
        for each in prompts
    ]
    return [_most_dependent(backbone, *each) for each in zip(prompts, generate(backbone, jobs), strict=True)]


def _most_dependent(backbone: Backbone, prompt: Corruption, answer: list[int]) -> Corruption:
    whole, start = _statement(backbone, prompt, answer)
    known, decode = set(stems(backbone.tokenizer.decode(list(prompt.ids)))), backbone.tokenizer.decode

    def begins_a_new_word(place: int) -> bool:
        token, before = decode([whole.ids[place]]), decode(list(whole.ids[:place]))
        rest = decode(list(whole.ids))[len(before) :]
        is_start = not (before[-1:].isalnum() and rest[:1].isalnum()) and token.strip()[:1].isalnum()
        word = stems(rest)[:1]
        return (
            bool(is_start and word)
            and word[0] not in known
            and rest.split()[0].lower().strip(".,") not in FILLERS
        )

    if not (places := list(filter(begins_a_new_word, range(start, len(whole.ids))))):
        return prompt
    best = places[int(_drops(backbone, whole, places).argmax())]
    return replace(whole, ids=whole.ids[:best], answer=whole.ids[best])


def _statement(backbone: Backbone, prompt: Corruption, answer: list[int]) -> tuple[Corruption, int]:
    """Returns the text to trace, and where its candidates begin.

    An answer that names the subject again is traced alone, since a second mention would undo the noise.
    """
    tokenizer = backbone.tokenizer
    subject = tokenizer.decode([prompt.ids[place] for place in prompt.subject]).strip()
    text = tokenizer.decode(answer, skip_special_tokens=True).strip()
    # A guessed subject may take in a word of the question, which the answer leaves out.
    if subject and (span := find_subject(text, subject) or find_subject(text, max(subject.split(), key=len))):
        alone = Encoder(tokenizer, TextSettings()).encode(text)
        tokens = alone.tokens_in(span)
        noise = prompt.noise[:, [place % len(prompt.subject) for place in range(len(tokens))]]
        return Corruption(alone.prompt, tokens, noise), tokens.stop
    return replace(prompt, ids=[*prompt.ids, *answer]), len(prompt.ids)


@torch.inference_mode()
def _drops(backbone: Backbone, text: Corruption, places: list[int]) -> torch.Tensor:
    """Returns the log-probability that the token at each place loses when the subject is corrupted.

    In probability itself, a likely word of grammar would outweigh the rare word that states the fact.
    """
    noise = text.noise[:_SAMPLES]
    pack = Pack([text.ids[: places[-1]]] * (1 + len(noise)), backbone.device)

    def corrupt(_: torch.Tensor, embedded: torch.Tensor) -> torch.Tensor:
        rows = embedded.view(len(pack.ends), -1, embedded.shape[-1])
        rows[1:, text.subject.start : text.subject.stop] += noise.to(embedded)
        return embedded

    read = (pack.firsts[:, None] + torch.tensor(places) - 1).flatten()
    shares = backbone.logits(pack, read, [(backbone.embeddings, corrupt)]).softmax(-1)
    own = shares[range(len(read)), [text.ids[place] for place in places] * len(pack.ends)].view(
        -1, len(places)
    )
    return own[0].log() - own[1:].mean(0).log()
