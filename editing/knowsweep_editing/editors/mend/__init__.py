"""MEND (Mitchell et al. 2022): meta-trained networks turn one gradient into an edit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.base import MODES, FixedEdit, Mode, Splits
from knowsweep_editing.editors.common.layered import Layered
from knowsweep_editing.editors.context import Setup, Workbench
from knowsweep_editing.editors.mend.spec import MendSpec, MetaSettings

if TYPE_CHECKING:
    from knowsweep_editing.interventions.weight_update import Stack
    from knowsweep_editing.many.merged import Merged


class Mend(Layered, MetaSettings):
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
        return [Artefact("mend", spec.model_dump(mode="json"))]

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.editors.mend.network import edited_weights
        from knowsweep_editing.training.updates import training_bytes

        example = bench.encode(request, self.stop_token)
        weights = edited_weights(bench.backbone, self.chosen(bench.backbone.layers))
        return training_bytes(bench.backbone, dict.fromkeys(weights, len(example.inputs)), example)

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[FixedEdit]:
        import torch

        from knowsweep_editing.editors.mend.network import MendNetwork, edited_weights, gradient_factors
        from knowsweep_editing.training.activations import inputs_to
        from knowsweep_editing.training.updates import Forced

        backbone, layers = bench.backbone, self.chosen(bench.backbone.layers)
        network = MendNetwork(edited_weights(backbone, layers), self.rank, self.lr, bench.setup.seed)
        network.load_state_dict({name: torch.tensor(array) for name, array in shared[0].arrays.items()})
        examples = [bench.encode(request, self.stop_token) for request in requests]
        rows = [example.inputs for example in examples]
        forced = Forced(backbone, examples, layers[0], inputs_to(backbone, layers[0], rows))
        with torch.no_grad():
            stack = network(gradient_factors(forced, network.weights), [len(row) for row in rows])
        return [FixedEdit(stack, slot) for slot in range(len(requests))]

    def extend(
        self, bench: Workbench, shared: Sequence[Item], so_far: Merged, requests: Sequence[Request]
    ) -> Stack:
        """Every gradient is taken on the model as it stood before this step, and the updates are summed."""
        from knowsweep_editing.many.merged import in_every_pass, summed

        total = so_far.stack

        def add(batch: Sequence[Request]) -> Sequence[Request]:
            nonlocal total
            total = summed(total, self.edit(bench, shared, batch)[0].stack)
            return batch

        with in_every_pass(so_far.stack):
            self.in_batches(bench, shared, requests, add)
        return total
