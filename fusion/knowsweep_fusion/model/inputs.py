"""Gathers the model's inputs from artefacts."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm

from knowsweep.models.pretrained import Pretrained
from knowsweep.models.tokens import Row, Tokens
from knowsweep.task import Items
from knowsweep_fusion.artefacts import FusionData
from knowsweep_fusion.model.text import text_rows


@dataclass(frozen=True, eq=False)
class Inputs:
    """A whole split's inputs. There is one for each option, or in the joint form one for each question."""

    text: Tensor | list[Row]  # vectors, or tokens if the text encoder is trained
    roles: Tensor  # [inputs, concepts]
    slots: Tensor
    table: Tensor


class Example:
    """One question's rows of `inputs`. It is no dataclass, which DistributedDataParallel would copy."""

    def __init__(self, inputs: Inputs, rows: range, options: int) -> None:
        self.inputs, self.rows, self.options = inputs, rows, options


def examples_of(backbone: Pretrained, data: FusionData, items: Items) -> list[Example]:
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
    inputs = Inputs(text, roles, slots, layer_norm(table, table.shape[1:]))
    examples, start = [], 0
    for question in data.questions:
        end = start + (len(question.options) if model.form == "per_option" else 1)
        examples.append(Example(inputs, range(start, end), len(question.options)))
        start = end
    return examples
