"""Tokenises questions for the text encoder, and computes their first-token vectors."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from knowsweep.io.artefacts import Item
from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Row, Tokens, in_bands, last, room_beside
from knowsweep.questions.questions import Question
from knowsweep.questions.task import lettered
from knowsweep.settings import Config
from knowsweep_fusion.artefacts import itemwise
from knowsweep_fusion.settings import Form


def text_rows(tokens: Tokens, questions: Sequence[Question], form: Form, with_question: bool) -> list[Row]:
    """Returns the inputs of all questions in order. A question that is too long loses its beginning."""
    stems = tokens.of([each.text * with_question for each in questions])
    seconds = [each.options if form == "per_option" else [lettered(each.options)] for each in questions]
    flat = iter(tokens.of([text for texts in seconds for text in texts]))
    return [
        tokens.pair(last(stem, room_beside(len(second), tokens.room, question.id)), second)
        for question, stem, texts in zip(questions, stems, seconds, strict=True)
        for second in islice(flat, len(texts))
    ]


def first_token_states(encoder: Any, rows: Sequence[Row]) -> Tensor:
    # A copy, since a view would keep the states of all tokens alive.
    states = in_bands(rows, encoder.device, lambda inputs: encoder(**inputs).last_hidden_state[:, 0].clone())
    return torch.stack(states).float()


@itemwise
@torch.inference_mode()
def text_vectors(backbone: Pretrained, spec: Config) -> Item:
    questions = [Question(name, text, tuple(options)) for name, text, *options in spec["questions"]]
    rows = text_rows(Tokens(backbone, spec["max_tokens"]), questions, spec["form"], spec["question"])
    return Item({}, {"vectors": first_token_states(backbone.frozen, rows).cpu().numpy()})
