"""The fusion model: a text encoder, cross-modal blocks over linked concepts, and a dense head."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from knowsweep.models.pretrained import Pretrained
from knowsweep.questions.model import MultipleChoiceModel, by_letter, by_question
from knowsweep.questions.questions import LETTERS
from knowsweep_fusion.graph.concepts import ROLES
from knowsweep_fusion.model.attention import CrossAttentionBlock
from knowsweep_fusion.model.inputs import Example, Inputs, first_token_states
from knowsweep_fusion.settings import ModelSettings


class FusionModel(MultipleChoiceModel[Example[Inputs]]):
    def __init__(self, backbone: Pretrained, settings: ModelSettings) -> None:
        super().__init__()
        width, self.is_joint = backbone.files.width, settings.form == "joint"
        head_width = settings.head_width or max(1, width // settings.heads)
        self.blocks = nn.ModuleList(
            CrossAttentionBlock(width, settings.heads, head_width, settings.dropout)
            for _ in range(settings.layers)
        )
        self.null = nn.Parameter(torch.zeros(width))  # always visible: "no concept"
        self.roles = nn.Embedding(len(ROLES) + 1, width) if settings.roles else None
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Linear(width, len(LETTERS) if self.is_joint else 1)
        self.backbone = _unfrozen(backbone, settings.unfreeze) if settings.unfreeze else None

    def scores(self, examples: Sequence[Example[Inputs]]) -> Tensor:
        text, concepts, visible = self.gather(examples)
        return self.arrange(self.read(text, concepts, visible[:, None])[0][:, 0], examples)

    def gather(self, examples: Sequence[Example[Inputs]]) -> tuple[Tensor, Tensor, Tensor]:
        """Returns text [inputs, width], concepts [inputs, 1 + n, width] after the null, and their mask."""
        inputs, rows = examples[0].inputs, [row for example in examples for row in example.rows]
        if isinstance(inputs.text, Tensor):
            text = inputs.text[rows]
        else:
            text = first_token_states(self.backbone, [inputs.text[row] for row in rows])
        roles = inputs.roles[rows]
        roles = roles[:, : int(roles.any(0).sum())]
        concepts = inputs.table[inputs.slots[rows, : roles.shape[1]]]
        if self.roles:
            concepts = concepts + self.roles(roles)
        concepts = torch.cat([self.null.expand(len(rows), 1, -1), concepts], 1)
        return text, concepts, nn.functional.pad(roles > 0, (1, 0), value=True)

    def read(self, text: Tensor, concepts: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the head's outputs and the mean attention under masks [inputs, variants, concepts]."""
        states, attention = text[:, None].expand(-1, visible.shape[1], -1), torch.zeros_like(visible).float()
        for block in self.blocks:
            states, weights = block(states, concepts, visible)
            attention = attention + weights / len(self.blocks)
        return self.head(self.dropout(states)), attention

    def arrange(self, outputs: Tensor, examples: Sequence[Example[Inputs]]) -> Tensor:
        """Turns the head's outputs, [inputs, head width], into scores, [questions, most options]."""
        counts = [example.options for example in examples]
        return by_letter(outputs, counts) if self.is_joint else by_question(outputs[:, 0], counts)


def _unfrozen(backbone: Pretrained, layers: int | str) -> Any:
    encoder = backbone.fresh()
    if isinstance(layers, int):
        depth = encoder.config.num_hidden_layers
        stacks = (each for each in encoder.modules() if isinstance(each, nn.ModuleList))
        stack = next(each for each in stacks if len(each) == depth)
        encoder.requires_grad_(False)
        stack[-layers:].requires_grad_(True)
    return encoder
