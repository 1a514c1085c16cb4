"""Our own editor: a small update for each edit, applied only to inputs that a classifier finds in scope."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.lazy import LazyModule
from knowsweep.models.checkpoints import Checkpoint
from knowsweep_editing.covariance.specs import covariance_needs
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.setup import Setup
from knowsweep_editing.editors.base import Splits
from knowsweep_editing.editors.common.memory import EditMemory, MemoryEntry
from knowsweep_editing.editors.common.retrieval import RetrievalEditor
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import Tensors
from knowsweep_editing.editors.lazy import training

if TYPE_CHECKING:
    from knowsweep_editing.editors.scoped import router, updates
else:
    router, updates = LazyModule(f"{__name__}.router"), LazyModule(f"{__name__}.updates")


class Scoped(RetrievalEditor):
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    lr: PositiveFloat  # as a share of the hidden state's root mean square
    steps: PositiveInt
    stop_loss: NonNegativeFloat = 0.01
    covariance_weight: PositiveFloat
    covariance_tokens: NonNegativeInt
    stop_token: bool = True
    after_training: ClassVar[tuple[str, ...]] = (
        "threshold",
        "covariance_weight",
        "covariance_tokens",
        "encoder",
        "train_cases",
    )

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
            for case in splits("train")[: self.train_cases]
        ]
        if len(examples) < 2 or not any(example["inside"] for example in examples):
            raise InputError(
                "editor=scoped learns from rephrase_prompt in the train split. It needs at least two cases "
                "there, one with a rephrase, whose text is in no test case."
            )
        layers = [checkpoint.layers - 1] if self.covariance_tokens else []
        return [
            self.training_artefact(
                "scope", setup, examples, f"{__name__}.classifier.train_classifiers", seed=setup.seed
            ),
            *covariance_needs(setup, checkpoint, layers, self.covariance_tokens, None),
        ]

    def request_bytes(self, context: EditContext, shared: Sequence[Item], request: Request) -> int:
        return training.pass_bytes(
            context.backbone, context.backbone.layers - 1, context.encode(request, self.stop_token)
        )

    def learn(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[MemoryEntry]:
        scope, *moments = shared
        encoder = self.sentence_encoder(context, scope.facts["encoder"])
        sentences = encoder.encode([each.prompt.text for each in requests])
        examples = [context.encode(request, self.stop_token) for request in requests]
        keys, deltas, curves = self.trained(
            context, requests, partial(updates.optimise, context.backbone, examples, self.lr)
        )
        made = updates.solve(
            context.backbone, examples, moments, self.covariance_weight, keys, deltas, curves
        )
        return [
            MemoryEntry(sentence.tensors() | update.tensors, update.losses)
            for sentence, update in zip(sentences, made, strict=True)
        ]

    def restore(self, context: EditContext, requests: Sequence[Request], tensors: Tensors) -> EditMemory:
        return router.Router(self, context, requests, tensors, self.threshold)
