"""The text encoder's side: its inputs, and their first-token vectors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from knowsweep.models.tokens import Row, Tokens, in_bands, last, room_beside
from knowsweep.questions.questions import LETTERS, Question
from knowsweep_fusion.settings import Form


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
