"""Fine-tuning whole `down` matrices: FT-M (Zhang et al. 2024), and FT-L (Meng et al. 2022)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from knowsweep.io.artefacts import Item
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import AllAtLastToken, Encoded
from knowsweep_editing.editors.base import MODES, Mode
from knowsweep_editing.editors.common.layered import MlpEditor
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import MergedUpdate
from knowsweep_editing.editors.lazy import interventions, torch, training


class FineTuning(MlpEditor):
    lr: PositiveFloat
    steps: PositiveInt
    stop_loss: NonNegativeFloat = 0.01
    weight_decay: NonNegativeFloat = 0  # of the change, so it pulls towards the unedited weights
    bound: PositiveFloat | None = None  # on the change of any one element
    objective: Literal["each_token", "last_token"] = "each_token"
    modes: ClassVar[tuple[Mode, ...]] = MODES
    after_training: ClassVar[tuple[str, ...]] = ()
    by_slot: ClassVar[tuple[str, ...]] = ("lr",)

    def request_bytes(self, context: EditContext, shared: Sequence[Item], request: Request) -> int:
        weights, example = self.down_weights(context.backbone), self.example(context, request)
        # The change, its gradient, two Adam moments, and its copy on stopping.
        state = 5 * 4 * sum(weight.inputs * weight.outputs for weight in weights)
        return state + training.pass_bytes(context.backbone, weights[0].layer, example)

    def edit(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[interventions.WeightUpdate]:
        def train(
            slots: Sequence[tuple[FineTuning, Request]], stops: Sequence[training.Stop]
        ) -> list[tuple[interventions.Stack, training.Curves]]:
            stack, rates = self.zeros(context, len(slots)), [editor.lr for editor, _ in slots]
            examples = [self.example(context, request) for _, request in slots]
            return training.train_to_stops(
                context.backbone,
                stack,
                examples,
                [None] * len(slots),
                stops,
                lr=rates,
                **self._options(stack),
            )

        stack, losses = self.trained_stack(context, requests, train)
        return [interventions.WeightUpdate(stack, slot, losses=curve) for slot, curve in enumerate(losses)]

    def extend(
        self, context: EditContext, shared: Sequence[Item], so_far: MergedUpdate, requests: Sequence[Request]
    ) -> interventions.Stack:
        stack = so_far.stack if so_far.stack.branches else self.zeros(context, 1)
        examples = [self.example(context, request) for request in requests]
        training.train_together(
            context.backbone, stack, examples, None, self.stopping_point, lr=self.lr, **self._options(stack)
        )
        return stack

    def example(self, context: EditContext, request: Request) -> Encoded:
        example = context.encode(request, self.stop_token)
        return AllAtLastToken(**vars(example)) if self.objective == "last_token" else example

    def zeros(self, context: EditContext, slots: int) -> interventions.Stack:
        branches = [
            interventions.Branch(
                each, None, torch.zeros(slots, each.inputs, each.outputs, device=each.device)
            )
            for each in self.down_weights(context.backbone)
        ]
        return interventions.Stack(branches, slots)

    def constrain(self, stack: interventions.Stack) -> None:
        if self.bound:
            for change in stack.factors:
                change.clamp_(-self.bound, self.bound)

    def _options(self, stack: interventions.Stack) -> dict[str, Any]:
        return {"weight_decay": self.weight_decay, "constrain": partial(self.constrain, stack)}
