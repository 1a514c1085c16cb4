"""A vector for each text, from a frozen encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from knowsweep.toolkit.choice.tokens import Row, Tokens, in_bands
from knowsweep.toolkit.pretrained import Pretrained


@torch.inference_mode()
def mean_states(encoder: Pretrained, texts: Sequence[str], max_tokens: int) -> np.ndarray:
    """The mean over each text's own tokens, without the special ones around them."""
    options = {
        "truncation": True,
        "max_length": Tokens(encoder, max_tokens).limit,
        "split_special_tokens": True,
    }
    rows = [Row(ids) for ids in encoder.tokenizer(list(texts), **options)["input_ids"]]
    marks = encoder.tokenizer("a", return_special_tokens_mask=True)["special_tokens_mask"]
    opening, closing = marks.index(0), marks[::-1].index(0)

    def mean(inputs: dict[str, Tensor]) -> Tensor:
        mask = inputs["attention_mask"]
        places = torch.arange(mask.shape[1], device=mask.device)
        own = ((places >= opening) & (places < mask.sum(1, keepdim=True) - closing))[..., None]
        states: Tensor = encoder.frozen(**inputs).last_hidden_state.float()
        return torch.div((states * own).sum(1), own.sum(1).clamp(min=1))

    return torch.stack(in_bands(rows, encoder.device, mean)).cpu().numpy()
