"""PMET (Li et al. 2024): MEMIT that optimises the attention and MLP outputs together, and keeps the MLP's."""

import math
from typing import ClassVar

from pydantic import NonNegativeFloat

from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.lazy import torch, training
from knowsweep_editing.editors.memit import Memit
from knowsweep_editing.editors.memit.steps import LayerStep


class Pmet(Memit):
    predicted_weight: NonNegativeFloat = 0.1  # of the target's loss, once the model predicts the target
    stop_kl: NonNegativeFloat = 0.01  # such a case stops when its KL is no higher
    after_training: ClassVar[tuple[str, ...]] = Memit.after_training

    def layer_steps(self, context: EditContext) -> list[LayerStep]:
        """Each weight makes up R / √(layers left), where R is what the last MLP's output still lacks."""
        weights = self.down_weights(context.backbone)
        site = weights[-1].module
        return [LayerStep(each, site, 1 / math.sqrt(len(weights) - i)) for i, each in enumerate(weights)]

    def delta_sites(self, context: EditContext) -> tuple[int, list[torch.nn.Module]]:
        """No step aims at the attention's output, so its δ is discarded."""
        last = self.down_weights(context.backbone)[-1]
        return last.layer, [context.backbone.part(last.layer, "attention"), last.module]

    def objective(self, terms: training.LossTerms) -> tuple[torch.Tensor, torch.Tensor]:
        is_predicted = terms.is_predicted()
        nll = torch.where(is_predicted, self.predicted_weight * terms.nll, terms.nll)
        loss = nll + self.kl_weight * terms.kl + self.weight_decay * terms.decay.sum(1)
        return loss, is_predicted & (terms.kl <= self.stop_kl)
