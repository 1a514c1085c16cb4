"""The cross-modal block of Shariatmadari et al. (2024), in which text attends to concepts."""

import torch
from torch import Tensor, nn


class CrossAttentionBlock(nn.Module):
    """With no self-attention, the first token's output depends on no other token. Only it is computed."""

    def __init__(self, width: int, heads: int, head_width: int, dropout: float) -> None:
        super().__init__()
        self._shape = (heads, head_width)
        self.query = nn.Linear(width, heads * head_width)
        self.key = nn.Linear(width, heads * head_width, bias=False)  # a bias would cancel in the softmax
        self.value = nn.Linear(width, heads * head_width)
        self.output = nn.Linear(heads * head_width, width)
        self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, text: Tensor, concepts: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the output, and the attention averaged over heads.

        `text` is [inputs, variants, width], `concepts` [inputs, concepts, width], and `visible` says which
        of them each variant sees. With one query, it is cheaper to carry it back through the key weights, and
        to project the concepts after mixing them, than to project every concept.
        """
        keys, values = (each.weight.unflatten(0, self._shape) for each in (self.key, self.value))
        query = self.query(text).unflatten(-1, self._shape) * self._shape[1] ** -0.5
        logits = torch.einsum("ivhd,icd->ivhc", torch.einsum("ivhw,hwd->ivhd", query, keys), concepts)
        attention = logits.masked_fill(~visible[:, :, None], -torch.inf).softmax(-1)
        mixed = torch.einsum("ivhd,hwd->ivhw", torch.einsum("ivhc,icd->ivhd", attention, concepts), values)
        text = self.first_norm(text + self.dropout(self.output(mixed.flatten(2) + self.value.bias)))
        return self.second_norm(text + self.dropout(self.feed_forward(text))), attention.mean(2)
