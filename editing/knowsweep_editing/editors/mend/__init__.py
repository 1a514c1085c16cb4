"""MEND (Mitchell et al. 2022): meta-trained networks turn one gradient into an edit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.lazy import LazyModule
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.editors.base import MODES, Mode, Splits
from knowsweep_editing.editors.common.layered import MlpEditor
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import MergedUpdate
from knowsweep_editing.editors.lazy import interventions, torch, training
from knowsweep_editing.editors.mend.spec import MendSpec, MetaSettings

if TYPE_CHECKING:
    from knowsweep_editing.editors.mend import network
else:
    network = LazyModule(f"{__name__}.network")


class Mend(MlpEditor, MetaSettings):
    train_cases: PositiveInt = 1000
    valid_cases: PositiveInt = 32
    trains: ClassVar[bool] = True
    modes: ClassVar[tuple[Mode, ...]] = MODES

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        spec = MendSpec(
            setup=setup,
            settings=MetaSettings(**{name: getattr(self, name) for name in MetaSettings.model_fields}),
            layers=tuple(self.chosen(checkpoint.layers)),
            stop_token=self.stop_token,
            train=tuple(splits("train")[: self.train_cases]),
            # From the far end of the shuffle, away from the cases that `dataset.limit` scores.
            valid=tuple(splits("valid")[-self.valid_cases :]),
        )
        return [
            Artefact("mend", spec.model_dump(mode="json"), compute=f"{__name__}.meta_training.meta_train")
        ]

    def request_bytes(self, context: EditContext, shared: Sequence[Item], request: Request) -> int:
        example = context.encode(request, self.stop_token)
        weights = network.edited_weights(context.backbone, self.chosen(context.backbone.layers))
        return training.training_bytes(context.backbone, dict.fromkeys(weights, len(example.inputs)), example)

    def edit(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[interventions.WeightUpdate]:
        backbone, layers = context.backbone, self.chosen(context.backbone.layers)
        model = network.MendNetwork(
            network.edited_weights(backbone, layers), self.rank, self.lr, context.setup.seed
        )
        model.load_state_dict({name: torch.tensor(array) for name, array in shared[0].arrays.items()})
        examples = [context.encode(request, self.stop_token) for request in requests]
        rows = [example.inputs for example in examples]
        forced = training.TeacherForcing.from_tokens(backbone, examples, layers[0])
        with torch.no_grad():
            stack = model(training.gradient_factors(forced, model.weights), [len(row) for row in rows])
        return [interventions.WeightUpdate(stack, slot) for slot in range(len(requests))]

    def extend(
        self, context: EditContext, shared: Sequence[Item], so_far: MergedUpdate, requests: Sequence[Request]
    ) -> interventions.Stack:
        """Every gradient is taken on the model as it stood before this step, and the updates are summed."""
        total = so_far.stack

        def add(batch: Sequence[Request]) -> Sequence[Request]:
            nonlocal total
            total = total.plus(self.edit(context, shared, batch)[0].stack)
            return batch

        with interventions.as_if_merged(so_far.stack):
            self.in_batches(context, shared, requests, add)
        return total
