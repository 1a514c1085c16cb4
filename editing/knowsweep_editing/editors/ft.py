"""FT-M (Zhang et al. 2024): fine-tuning whole `down` matrices on the target's tokens."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from knowsweep.io.artefacts import Item
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.base import MODES, FixedEdit, Mode
from knowsweep_editing.editors.common.layered import Layered
from knowsweep_editing.editors.context import Workbench

if TYPE_CHECKING:
    from knowsweep.models.backbone import Weight
    from knowsweep_editing.interventions.weight_update import Stack
    from knowsweep_editing.many.merged import Merged


class FineTuning(Layered):
    lr: PositiveFloat
    steps: PositiveInt
    stop_loss: NonNegativeFloat = 0.01
    weight_decay: NonNegativeFloat = 0  # of the change, so it pulls towards the unedited weights
    bound: PositiveFloat | None = None  # on the change of any one element
    modes: ClassVar[tuple[Mode, ...]] = MODES

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.training.updates import pass_bytes

        weights = self._weights(bench)
        # The change, its gradient, two Adam moments, and its copy on stopping.
        state = 5 * 4 * sum(weight.inputs * weight.outputs for weight in weights)
        return state + pass_bytes(bench.backbone, weights[0].layer, bench.encode(request, self.stop_token))

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[FixedEdit]:
        from knowsweep_editing.training.updates import train

        stack = self._no_change(bench, len(requests))
        examples = [bench.encode(request, self.stop_token) for request in requests]
        alphas = [None] * len(requests)
        losses = train(bench.backbone, stack, examples, alphas, self.lr, self.steps, **self._options(stack))
        return [FixedEdit(stack, slot, curve) for slot, curve in enumerate(losses)]

    def extend(
        self, bench: Workbench, shared: Sequence[Item], so_far: Merged, requests: Sequence[Request]
    ) -> Stack:
        from knowsweep_editing.training.updates import train_together

        stack = so_far.stack if so_far.stack.branches else self._no_change(bench, 1)
        examples = [bench.encode(request, self.stop_token) for request in requests]
        train_together(bench.backbone, stack, examples, None, self.lr, self.steps, **self._options(stack))
        return stack

    def _no_change(self, bench: Workbench, slots: int) -> Stack:
        import torch

        from knowsweep_editing.interventions.weight_update import Branch, Stack

        return Stack(
            [
                Branch(weight, None, torch.zeros(slots, weight.inputs, weight.outputs, device=weight.device))
                for weight in self._weights(bench)
            ],
            slots,
        )

    def _options(self, stack: Stack) -> dict[str, Any]:
        def constrain() -> None:
            if self.bound:
                for change in stack.factors:
                    change.clamp_(-self.bound, self.bound)

        return {"stop_below": self.stop_loss, "weight_decay": self.weight_decay, "constrain": constrain}

    def _weights(self, bench: Workbench) -> list[Weight]:
        return bench.backbone.weights(["down"], self.chosen(bench.backbone.layers))
