"""The text encoder's side: its inputs, their first-token vectors, and vectors for concepts' names."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from knowsweep.toolkit.choice.questions import LETTERS, Question
from knowsweep.toolkit.choice.tokens import Row, Tokens, in_bands, last, room_beside
from knowsweep.toolkit.pretrained import Pretrained
from knowsweep_fusion.settings import Form

_NAME_TOKENS = 64


def text_rows(
    tokens: Tokens, questions: Sequence[Question], form: Form, with_question: bool
) -> list[list[Row]]:
    """Each question's inputs. A question that is too long loses its beginning."""
    stems = tokens.of([each.text * with_question for each in questions])
    seconds = [
        each.options
        if form == "per_option"
        else [" ".join(f"({letter}) {option}" for letter, option in zip(LETTERS, each.options, strict=False))]
        for each in questions
    ]
    flat = iter(tokens.of([text for texts in seconds for text in texts]))
    return [
        [
            tokens.pair(last(stem, room_beside(len(second), tokens.room, question.id)), second)
            for second in [next(flat) for _ in texts]
        ]
        for question, stem, texts in zip(questions, stems, seconds, strict=True)
    ]


def first_token_states(encoder: Any, rows: Sequence[Row]) -> Tensor:
    # A copy, since a view would keep the states of all tokens alive.
    states = in_bands(rows, encoder.device, lambda inputs: encoder(**inputs).last_hidden_state[:, 0].clone())
    return torch.stack(states).float()


@torch.inference_mode()
def name_vectors(backbone: Pretrained, names: Sequence[str]) -> np.ndarray:
    """The mean state of each name's own tokens."""
    options = {"truncation": True, "max_length": _NAME_TOKENS, "split_special_tokens": True}
    encoded = backbone.tokenizer(list(names), **options)
    marks = backbone.tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    opening, closing = marks.index(0), marks[::-1].index(0)

    def mean(inputs: dict[str, Tensor]) -> Tensor:
        mask = inputs["attention_mask"]
        places = torch.arange(mask.shape[1], device=mask.device)
        own = ((places >= opening) & (places < mask.sum(1, keepdim=True) - closing))[..., None]
        states: Tensor = backbone.frozen(**inputs).last_hidden_state.float()
        return torch.div((states * own).sum(1), own.sum(1).clamp(min=1))

    return (
        torch.stack(in_bands([Row(ids) for ids in encoded["input_ids"]], backbone.device, mean)).cpu().numpy()
    )
