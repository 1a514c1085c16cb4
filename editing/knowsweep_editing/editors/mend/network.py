"""From the gradient of an edit's loss to a low-rank update."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils.rnn import pad_sequence

from knowsweep.models.backbone import Backbone, Weight
from knowsweep_editing.interventions import Branch, Stack


def edited_weights(backbone: Backbone, layers: Sequence[int]) -> list[Weight]:
    return backbone.weights(["up", "down", "gate"], layers)


def has_gradient(factors: Tensor, weight: Weight) -> Tensor:
    """The last layer has none at the prompt's tokens, and normalising would invent one."""
    return (factors[:, weight.inputs :] != 0).any(-1)


class _Residual(nn.Module):
    """Shared by the weights of one shape, with a scale and shift for each. It starts as the identity."""

    def __init__(self, features: int, rank: int, users: int, generator: torch.Generator) -> None:
        super().__init__()
        self.narrow = nn.Parameter(torch.randn(rank, features, generator=generator) / math.sqrt(features))
        self.widen = nn.Parameter(torch.zeros(features, rank))
        self.bias = nn.Parameter(torch.zeros(features))
        self.scale = nn.Parameter(torch.ones(users, features))
        self.shift = nn.Parameter(torch.zeros(users, features))

    def forward(self, values: Tensor, user: int) -> Tensor:
        change = (
            linear(linear(values, self.narrow), self.widen, self.bias) * self.scale[user] + self.shift[user]
        )
        # Half the gradient passes at zero, where everything starts. `relu` would pass none.
        return values + torch.maximum(change, change.new_zeros(()))


class MendNetwork(nn.Module):
    def __init__(self, weights: Sequence[Weight], rank: int, lr: float, seed: int) -> None:
        super().__init__()
        self.weights = weights
        self._shapes = [f"{weight.inputs}x{weight.outputs}" for weight in weights]
        generator = torch.Generator().manual_seed(seed)
        # The same for up and down, unless gate and up are one matrix.
        features = {
            shape: each.inputs + each.outputs for shape, each in zip(self._shapes, weights, strict=True)
        }
        self.blocks = nn.ModuleDict(
            {
                f"{shape}-{depth}": _Residual(features[shape], rank, self._shapes.count(shape), generator)
                for shape in features
                for depth in range(2)
            }
        )
        self.log_steps = nn.Parameter(torch.full((len(weights),), math.log(lr)))
        self.means = nn.Buffer(torch.zeros(len(weights), max(features.values())))
        self.deviations = nn.Buffer(torch.ones_like(self.means))
        self.to(weights[-1].device)

    def forward(self, factors: Sequence[Tensor], lengths: list[int]) -> Stack:
        """Gives each case a slot, whose rank is the number of the case's tokens, as in `lengths`."""
        branches = []
        for index, (weight, shape) in enumerate(zip(self.weights, self._shapes, strict=True)):
            raw = factors[index].to(self.means.device)
            values = (raw - self.means[index, : raw.shape[1]]) / self.deviations[index, : raw.shape[1]]
            for depth in range(2):
                values = self.blocks[f"{shape}-{depth}"](values, self._shapes[:index].count(shape))
            values = values * has_gradient(raw, weight)[:, None]
            a, b = pad_sequence(values.split(lengths), batch_first=True).split(
                [weight.inputs, weight.outputs], -1
            )
            step = -self.log_steps[index].exp()
            branches.append(Branch(weight, a.contiguous().to(weight.device), (step * b).to(weight.device)))
        return Stack(branches, len(lengths))
