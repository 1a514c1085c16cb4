"""What an editor works with on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from knowsweep.task import Items
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import Encoded, Encoder
from knowsweep_editing.data.setup import Setup

if TYPE_CHECKING:
    from knowsweep.models.backbone import Backbone
    from knowsweep_editing.training import Stop

type Trainings = dict[tuple[Request, ...], Sequence[Any]]


@dataclass(frozen=True)
class EditContext:
    """Holds the frozen backbone, the trial's prompt format and seed, and the items of its artefacts."""

    backbone: Backbone
    setup: Setup
    items: Items
    # Where several trials share their training: all their stops, and what each training so far gave at each.
    stops: Sequence[Stop] = ()
    stacked: Sequence[Any] = ()  # an editor for each way of training, where those share a stack
    trainings: Trainings = field(default_factory=dict)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.backbone.tokenizer, self.setup.text)

    def encode(self, request: Request, stop_token: bool = True) -> Encoded:
        return self.encoder.encode(request.prompt.text, request.target, stop_token)
