"""The model's inputs: tokens or cached first-token vectors for the text, and vectors for the concepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from knowsweep.io.artefacts import Item
from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Row, Tokens, in_length_buckets, last, room_beside
from knowsweep.questions.questions import Question
from knowsweep.questions.task import lettered
from knowsweep.settings import Config
from knowsweep.task import Items
from knowsweep_fusion.artefacts import FusionData, itemwise
from knowsweep_fusion.settings import Form


@dataclass(frozen=True, eq=False)
class Inputs:
    """A whole split's inputs. There is one for each option, or in the joint form one for each question."""

    text: Tensor | list[Row]  # vectors, or tokens if the text encoder is trained
    roles: Tensor  # [inputs, concepts]
    slots: Tensor
    table: Tensor


class Example[Rows]:
    """One question's rows of `inputs`. It is no dataclass, which DistributedDataParallel would copy."""

    def __init__(self, inputs: Rows, rows: range, options: int) -> None:
        self.inputs, self.rows, self.options = inputs, rows, options


def examples_of(backbone: Pretrained, data: FusionData, items: Items) -> list[Example[Inputs]]:
    model, device = data.model, backbone.device
    text: Tensor | list[Row]
    if data.text:
        vectors = np.concatenate([items[part.key].arrays["vectors"] for part in data.text])
        text = torch.from_numpy(vectors).to(device)
    else:
        text = text_rows(Tokens(backbone, model.max_tokens), data.questions, model.form, model.question)
    nothing = np.zeros((len(text), 0), np.int32)
    arrays = items[data.concepts.key].arrays if data.concepts else {}
    roles, slots = (torch.tensor(arrays.get(name, nothing), device=device) for name in ("roles", "slots"))
    table = torch.tensor(arrays.get("table", np.zeros((0, backbone.files.width), np.float32)), device=device)
    # Name vectors and GraphSAGE's differ in scale, which must not decide a comparison between them.
    return examples_in(
        Inputs(text, roles, slots, layer_norm(table, table.shape[1:])), data.questions, model.form
    )


def examples_in[Rows](
    inputs: Rows, questions: Sequence[Question], form: Form = "per_option"
) -> list[Example[Rows]]:
    examples, start = [], 0
    for question in questions:
        end = start + (len(question.options) if form == "per_option" else 1)
        examples.append(Example(inputs, range(start, end), len(question.options)))
        start = end
    return examples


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
    states = in_length_buckets(
        rows, encoder.device, lambda inputs: encoder(**inputs).last_hidden_state[:, 0].clone()
    )
    return torch.stack(states).float()


@itemwise
@torch.inference_mode()
def text_vectors(backbone: Pretrained, spec: Config) -> Item:
    questions = [Question(name, text, tuple(options)) for name, text, *options in spec["questions"]]
    rows = text_rows(Tokens(backbone, spec["max_tokens"]), questions, spec["form"], spec["question"])
    return Item({}, {"vectors": first_token_states(backbone.frozen, rows).cpu().numpy()})
