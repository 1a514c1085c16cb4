"""Teacher-forced passes over packed examples."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from knowsweep.models.backbone import Backbone, Weight
from knowsweep.models.decoder import Hook
from knowsweep.models.packing import Pack
from knowsweep_editing.data.encoding import Encoded
from knowsweep_editing.training.activations import inputs_to
from knowsweep_editing.training.losses import row_means, token_losses

LOSS_SCALE = 1024.0  # keeps fp16 gradients above zero


def forcing_pack(
    examples: Sequence[Encoded], device: torch.device, kinds: Sequence[Hashable] = (), **placing: Any
) -> tuple[Pack, Tensor]:
    """Returns the pack for teacher forcing, and the tokens in it whose outputs predict the continuations."""
    rows, counts = [each.inputs for each in examples], [len(each.continuation) for each in examples]
    pack = Pack.sharing_prefixes(rows, device, kinds, counts) if kinds else Pack(rows, device, **placing)
    ends = zip(pack.ends.tolist(), examples, strict=True)
    return pack, torch.tensor([end + place for end, example in ends for place in example.read])


def pass_bytes(backbone: Backbone, layer: int, example: Encoded) -> int:
    """Estimates the memory of a backward pass down to `layer`: activations, and the logits three times."""
    sizes = backbone.token_bytes
    kept = sizes.backward * (backbone.layers - layer) // backbone.layers
    return len(example.inputs) * (kept + sizes.forward) + 3 * len(example.continuation) * sizes.logits


class TeacherForcing:
    """A teacher-forced pass that starts at `layer`, from each example's `hidden` input to it."""

    def __init__(
        self, backbone: Backbone, examples: Sequence[Encoded], layer: int, hidden: Sequence[Tensor]
    ) -> None:
        self._backbone, self._layer, self._hidden = backbone, layer, torch.cat(list(hidden))
        self.pack, read = forcing_pack(examples, backbone.device)
        self.read = read.to(backbone.device)
        self.lengths = [len(example.continuation) for example in examples]
        self._labels = torch.tensor([token for example in examples for token in example.continuation])

    @classmethod
    def from_tokens(cls, backbone: Backbone, examples: Sequence[Encoded], layer: int) -> Self:
        return cls(backbone, examples, layer, inputs_to(backbone, layer, [each.inputs for each in examples]))

    def logits(self, hooks: Iterable[tuple[nn.Module, Hook]] = ()) -> Tensor:
        with self._backbone.starting_at(self._layer, self._hidden):
            return self._backbone.logits(self.pack, self.read, hooks)

    def losses(self, logits: Tensor) -> Tensor:
        """Returns each example's mean cross-entropy."""
        self._labels = self._labels.to(logits.device)
        return row_means(token_losses(logits, self._labels)[0], self.lengths)


def gradient_factors(forced: TeacherForcing, weights: Sequence[Weight]) -> list[Tensor]:
    """Gives each weight every token's input beside its output's gradient: [tokens, inputs + outputs].

    The weight's gradient for one case is the sum of the outer products of these halves over its tokens.
    """
    seen: dict[Weight, tuple[Tensor, Tensor]] = {}

    def watch(weight: Weight) -> Hook:
        def hook(source: Tensor, output: Tensor) -> Tensor:
            seen[weight] = (source.detach(), output.requires_grad_())
            return output

        return hook

    with torch.enable_grad():
        losses = forced.losses(forced.logits([(weight.module, watch(weight)) for weight in weights]))
        gradients = torch.autograd.grad(LOSS_SCALE * losses.sum(), [seen[weight][1] for weight in weights])
    return [
        torch.cat([seen[weight][0].float(), gradient.float() / LOSS_SCALE], -1)
        for weight, gradient in zip(weights, gradients, strict=True)
    ]
