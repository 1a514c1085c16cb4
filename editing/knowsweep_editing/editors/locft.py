"""LocFT-BF (Yang et al. 2025): fine-tuning one matrix on all edits together, reshuffled in each epoch."""

import random
from collections.abc import Callable, Sequence
from itertools import batched
from statistics import fmean
from typing import ClassVar

from pydantic import PositiveInt

from knowsweep.io.artefacts import Item
from knowsweep.io.files import seed_from
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import MergedUpdate, in_force
from knowsweep_editing.editors.ft import FineTuning
from knowsweep_editing.editors.lazy import batching, interventions, torch, training


class LocFt(FineTuning):
    """A single edit is FT-M's. With many, `steps` counts epochs."""

    batch: PositiveInt = 100
    after_training: ClassVar[tuple[str, ...]] = ()
    by_slot: ClassVar[tuple[str, ...]] = FineTuning.by_slot

    def extend(
        self, context: EditContext, shared: Sequence[Item], so_far: MergedUpdate, requests: Sequence[Request]
    ) -> interventions.Stack:
        """Revisits the earlier edits, since converging on each in turn would overwrite them."""
        stack = so_far.stack if so_far.stack.branches else self.zeros(context, 1)
        taught = in_force([*so_far.requests, *requests])
        for change in stack.factors:
            change.requires_grad_().grad = torch.empty_like(change)
        optimiser = torch.optim.Adam(stack.factors, self.lr, weight_decay=self.weight_decay, fused=True)
        fill_gradients = self._gradients(context, stack, taught)
        order, generator = list(range(len(taught))), random.Random(seed_from("locft", context.setup.seed))
        for _ in range(self.steps):
            generator.shuffle(order)
            losses: list[float] = []
            for batch in batched(order, self.batch, strict=False):
                losses += (own := fill_gradients(batch))
                if fmean(own) >= self.stop_loss:
                    optimiser.step()
                    with torch.no_grad():
                        self.constrain(stack)
            if fmean(losses) < self.stop_loss:
                break
        for change in stack.factors:
            change.requires_grad_(False).grad = None
        return stack

    def _gradients(
        self, context: EditContext, stack: interventions.Stack, requests: Sequence[Request]
    ) -> Callable[[Sequence[int]], list[float]]:
        """Returns a function that gives a batch's losses, and leaves their mean's gradient in the stack."""
        backbone, examples = context.backbone, [self.example(context, each) for each in requests]
        layer, update = stack.branches[0].weight.layer, interventions.WeightUpdate(stack, 0)
        backward = training.Backward(stack.factors, backbone.dtype == torch.float16)

        def in_parts[Output](
            work: Callable[[Sequence[int]], Sequence[Output]], places: Sequence[int]
        ) -> list[Output]:
            return batching.in_batches(
                work, places, lambda i: training.pass_bytes(backbone, layer, examples[i]), backbone.budget
            )

        hidden = in_parts(
            lambda part: training.inputs_to(backbone, layer, [examples[i].inputs for i in part]),
            range(len(examples)),
        )

        def fill(batch: Sequence[int]) -> list[float]:
            totals = [torch.zeros_like(change) for change in stack.factors]

            def add(part: Sequence[int]) -> list[float]:
                forced = training.TeacherForcing(
                    backbone, [examples[i] for i in part], layer, [hidden[i] for i in part]
                )
                hooks = interventions.hooks_for(forced.pack, [update] * len(part))

                def share() -> torch.Tensor:
                    return forced.losses(forced.logits(hooks)).sum()[None] / len(batch)

                mean = (loss := share()).item() * len(batch) / len(part)
                if len(part) < len(batch) or mean >= self.stop_loss:
                    backward(loss, share)
                    for total, change in zip(totals, stack.factors, strict=True):
                        assert change.grad is not None
                        total += change.grad
                return [mean] * len(part)

            losses = in_parts(add, batch)
            for total, change in zip(totals, stack.factors, strict=True):
                change.grad = total
            return losses

        return fill
