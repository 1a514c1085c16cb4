"""Vectors for texts, from a frozen encoder. The special tokens around a text are left out."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Row, Tokens, in_bands


def mean_states(encoder: Pretrained, texts: Sequence[str], max_tokens: int) -> np.ndarray:
    return np.stack([each for each, _ in _encode(encoder, texts, max_tokens, lambda states: states.mean(0))])


def token_states(
    encoder: Pretrained, texts: Sequence[str], max_tokens: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each text, its tokens' states and their offsets in it."""
    return _encode(encoder, texts, max_tokens, lambda states: states)


@torch.inference_mode()
def _encode(
    encoder: Pretrained, texts: Sequence[str], max_tokens: int, keep: Callable[[np.ndarray], np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    limit = Tokens(encoder, max_tokens).limit
    tokens = encoder.tokenizer(
        list(texts), truncation=True, max_length=limit, split_special_tokens=True, return_offsets_mapping=True
    )
    marks = encoder.tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    opening, closing = marks.index(0), marks[::-1].index(0)

    def own(length: int) -> slice:
        """A text that the tokenizer drops entirely is left with its special tokens."""
        return slice(opening, length - closing) if length > opening + closing else slice(length)

    def run(inputs: dict[str, Tensor]) -> list[np.ndarray]:
        states = encoder.frozen(**inputs).last_hidden_state.float().cpu().numpy()
        lengths = inputs["attention_mask"].sum(1).tolist()
        return [keep(row[own(length)]) for row, length in zip(states, lengths, strict=True)]

    kept = in_bands([Row(ids) for ids in tokens["input_ids"]], encoder.device, run)
    return [
        (states, np.array(offsets[own(len(offsets))], np.int32))
        for states, offsets in zip(kept, tokens["offset_mapping"], strict=True)
    ]
