"""FT-M (Zhang et al. 2024): fine-tuning whole `down` matrices on the target's tokens."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from knowsweep.toolkit.artefacts import Item
from knowsweep_editing.cases import Request
from knowsweep_editing.editors.base import FixedEdit
from knowsweep_editing.editors.layered import Layered
from knowsweep_editing.workbench import Workbench

if TYPE_CHECKING:
    from knowsweep.toolkit.backbone import Weight


class FineTuning(Layered):
    lr: PositiveFloat
    steps: PositiveInt
    stop_loss: NonNegativeFloat = 0.01
    weight_decay: NonNegativeFloat = 0  # of the change, so it pulls towards the unedited weights
    bound: PositiveFloat | None = None  # on the change of any one element

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.training import pass_bytes

        weights = self._weights(bench)
        # The change, its gradient, two Adam moments, and its copy on stopping.
        state = 5 * 4 * sum(weight.inputs * weight.outputs for weight in weights)
        return state + pass_bytes(bench.backbone, weights[0].layer, bench.encode(request, self.stop_token))

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[FixedEdit]:
        import torch

        from knowsweep_editing.interventions import Branch, Stack
        from knowsweep_editing.training import train

        slots = len(requests)
        stack = Stack(
            [
                Branch(weight, None, torch.zeros(slots, weight.inputs, weight.outputs, device=weight.device))
                for weight in self._weights(bench)
            ],
            slots,
        )

        def constrain() -> None:
            if self.bound:
                for change in stack.factors:
                    change.clamp_(-self.bound, self.bound)

        examples = [bench.encode(request, self.stop_token) for request in requests]
        options = {"stop_below": self.stop_loss, "weight_decay": self.weight_decay, "constrain": constrain}
        losses = train(bench.backbone, stack, examples, [None] * slots, self.lr, self.steps, **options)
        return [FixedEdit(stack, slot, curve) for slot, curve in enumerate(losses)]

    def _weights(self, bench: Workbench) -> list["Weight"]:
        return bench.backbone.weights(["down"], self.chosen(bench.backbone.layers))
