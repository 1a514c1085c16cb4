"""GRACE (Hartvigsen et al. 2023): a codebook of activations at one layer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.covariance.specs import ValueSettings
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.common.layered import Layered
from knowsweep_editing.editors.common.memory import Entry, Store, Storing
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import Tensors

if TYPE_CHECKING:
    from knowsweep.models.backbone import Weight
    from knowsweep_editing.editors.memit.prompts import Contexts


class Grace(Layered, Storing):
    """The key is the `down` input at the prompt's last token, and the value replaces its output there."""

    span: Literal[1] = 1
    radius: PositiveFloat  # as a share of the key's norm, so that it carries over between backbones
    lr: PositiveFloat
    steps: PositiveInt
    stop_loss: NonNegativeFloat = 0.01

    def check(self, checkpoint: Checkpoint) -> None:
        super().check(checkpoint)
        if len(self.chosen(checkpoint.layers)) > 1:
            raise InputError("GRACE keeps its codebook at one layer. Give editor.layers only one.")

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.training.values import value_bytes

        return value_bytes(bench.backbone, self.weight(bench).layer, self._contexts(bench, request))

    def learn(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[Entry]:
        from knowsweep.models.packing import Pack
        from knowsweep_editing.training.activations import record
        from knowsweep_editing.training.values import find_values

        backbone, weight = bench.backbone, self.weight(bench)
        cases = [self._contexts(bench, request) for request in requests]
        pack = Pack([case.prompts[0].head for case in cases], backbone.device)
        ((inputs, _),) = record(backbone, pack, [weight.module])
        free = {"kl_weight": 0, "weight_decay": 0, "max_norm": 1e9}
        settings = ValueSettings.parse(self.model_dump(include={"lr", "steps", "stop_loss"}) | free)
        values, losses = find_values(backbone, weight.layer, [weight.module], cases, settings)
        return [
            Entry({"key": key, "value": value}, curve)
            for key, value, curve in zip(inputs[pack.ends - 1].float(), values[:, 0], losses, strict=True)
        ]

    def restore(self, bench: Workbench, requests: Sequence[Request], tensors: Tensors) -> Store:
        from knowsweep_editing.many.codebook import Codebook

        return Codebook(self, bench, requests, tensors)

    def weight(self, bench: Workbench) -> Weight:
        return bench.backbone.weights(["down"], self.chosen(bench.backbone.layers))[0]

    def _contexts(self, bench: Workbench, request: Request) -> Contexts:
        from knowsweep_editing.data.encoding import Encoded
        from knowsweep_editing.editors.memit.prompts import Context, Contexts

        example = bench.encode(request, self.stop_token)
        # The optimiser's KL term has no weight here, so its text is the shortest there is.
        unused = Context(Encoded(example.prompt[:1], [0], []), 0)
        return Contexts([Context(example, len(example.prompt) - 1)], unused)
