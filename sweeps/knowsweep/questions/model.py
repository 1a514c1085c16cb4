"""The base class of the models that score a question's options."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from knowsweep.errors import InputError
from knowsweep.models.files import Precision
from knowsweep.models.pretrained import DTYPES

_QUESTIONS_IN_A_PASS = 64


class MultipleChoiceModel[Example](nn.Module, ABC):
    """Pretrained parameters belong under `self.backbone`, where `training.backbone_lr` finds them."""

    @abstractmethod
    def scores(self, examples: Sequence[Example]) -> Tensor:
        """Returns logits, [questions, most options], with -inf where a question has fewer options."""

    def forward(self, examples: Sequence[Example], answers: Tensor) -> Tensor:
        """Returns each question's loss."""
        return nn.functional.cross_entropy(self.scores(examples).float(), answers, reduction="none")

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: each for name, each in self.named_parameters() if each.requires_grad}

    def weights(self) -> dict[str, np.ndarray]:
        return {name: each.detach().cpu().numpy() for name, each in self.trained().items()}

    @torch.no_grad()
    def restore(self, weights: Mapping[str, Any]) -> None:
        trained = self.trained()
        if {name: each.shape for name, each in weights.items()} != {n: p.shape for n, p in trained.items()}:
            raise InputError("The stored weights do not fit the model that their settings describe.")
        for name, parameter in trained.items():
            parameter.copy_(torch.tensor(weights[name]))

    @torch.inference_mode()
    def probabilities(self, examples: Sequence[Example], precision: Precision = "fp32") -> list[np.ndarray]:
        self.eval()
        found = []
        for start in range(0, len(examples), _QUESTIONS_IN_A_PASS):
            with torch.autocast(self.device.type, DTYPES[precision], enabled=precision != "fp32"):
                scores = self.scores(examples[start : start + _QUESTIONS_IN_A_PASS]).float().cpu()
            if scores.isnan().any():
                raise InputError(
                    "The model's scores are NaN. Lower training.lr, or widen training.precision."
                )
            found += [row[row > -torch.inf].softmax(0).numpy() for row in scores]
        return found


def by_question(scores: Tensor, counts: Sequence[int]) -> Tensor:
    """Pads one score for each option, [all options], to [questions, most options]."""
    return pad_sequence(list(scores.float().split(list(counts))), batch_first=True, padding_value=-torch.inf)


def by_letter(scores: Tensor, counts: Sequence[int]) -> Tensor:
    """Masks [questions, letters] to [questions, most options], by each question's count of options."""
    return by_question(torch.cat([row[:count] for row, count in zip(scores, counts, strict=True)]), counts)
