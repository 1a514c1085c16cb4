"""Our own editor: a small update for each edit, applied only to inputs that a learnt scope assigns to it."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.covariance.specs import covariance_needs
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.base import Splits
from knowsweep_editing.editors.common.memory import Entry, Store
from knowsweep_editing.editors.common.retrieval import Retrieving
from knowsweep_editing.editors.context import Setup, Workbench
from knowsweep_editing.editors.edits import Tensors


class Scoped(Retrieving):
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    lr: PositiveFloat  # as a share of the hidden state's root mean square
    steps: PositiveInt
    stop_loss: NonNegativeFloat = 0.01
    covariance_weight: PositiveFloat
    covariance_tokens: NonNegativeInt
    stop_token: bool = True

    def check(self, checkpoint: Checkpoint) -> None:
        checkpoint.require("down", self.name)

    def shared_needs(self, setup: Setup, checkpoint: Checkpoint, splits: Splits) -> list[Artefact]:
        examples = [
            {
                "prompt": case.request.prompt.text,
                "subject": case.request.prompt.subject,
                "inside": [each.prompt.text for each in case.probes if each.metric == "generality"],
                "outside": [each.prompt.text for each in case.probes if each.metric.startswith("locality")],
            }
            for case in splits("unseen")[: self.train_cases]
        ]
        if len(examples) < 2 or not any(example["inside"] for example in examples):
            raise InputError(
                "editor=scoped learns from rephrase_prompt in the train split. It needs at least two cases "
                "there, one with a rephrase, whose text is in no test case."
            )
        layers = [checkpoint.layers - 1] if self.covariance_tokens else []
        return [
            self.lesson("scope", setup, examples),
            *covariance_needs(setup, checkpoint, layers, self.covariance_tokens, None),
        ]

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        from knowsweep_editing.training.updates import pass_bytes

        return pass_bytes(bench.backbone, bench.backbone.layers - 1, bench.encode(request, self.stop_token))

    def learn(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[Entry]:
        from knowsweep_editing.editors.scoped.updates import last_layer_updates

        scope, *moments = shared
        readings = self.reader(bench, scope.facts["encoder"]).read([each.prompt.text for each in requests])
        examples = [bench.encode(request, self.stop_token) for request in requests]
        updates = last_layer_updates(bench.backbone, examples, moments, self)
        return [
            Entry(reading.tensors() | update.tensors, update.losses)
            for reading, update in zip(readings, updates, strict=True)
        ]

    def restore(self, bench: Workbench, requests: Sequence[Request], tensors: Tensors) -> Store:
        from knowsweep_editing.editors.scoped.router import Router

        return Router(self, bench, requests, tensors)
