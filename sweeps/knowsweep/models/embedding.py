"""Vectors for texts, from a frozen encoder. The special tokens around a text are left out."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Row, Tokens, in_length_buckets


def mean_states(encoder: Pretrained, texts: Sequence[str], max_tokens: int) -> np.ndarray:
    return np.stack([each for each, _ in token_states(encoder, texts, max_tokens, pooled=True)])


@torch.inference_mode()
def token_states(
    encoder: Pretrained, texts: Sequence[str], max_tokens: int, pooled: bool = False
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each text's states, [tokens, features] or if `pooled` their mean, and offsets, [tokens, 2]."""
    limit = Tokens(encoder, max_tokens).limit
    tokens = encoder.tokenizer(
        list(texts), truncation=True, max_length=limit, split_special_tokens=True, return_offsets_mapping=True
    )
    marks = encoder.tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    leading, trailing = marks.index(0), marks[::-1].index(0)

    def text_part(length: int) -> slice:
        """A text that the tokenizer drops entirely is left with its special tokens."""
        return slice(leading, length - trailing) if length > leading + trailing else slice(length)

    def run(inputs: dict[str, Tensor]) -> list[np.ndarray]:
        states = encoder.frozen(**inputs).last_hidden_state.float().cpu().numpy()
        lengths = inputs["attention_mask"].sum(1).tolist()
        rows = [row[text_part(length)] for row, length in zip(states, lengths, strict=True)]
        return [row.mean(0) for row in rows] if pooled else rows

    kept = in_length_buckets([Row(ids) for ids in tokens["input_ids"]], encoder.device, run)
    offsets = [np.array(each[text_part(len(each))], np.int32) for each in tokens["offset_mapping"]]
    return list(zip(kept, offsets, strict=True))


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))
