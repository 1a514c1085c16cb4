"""What an editor works with on a worker."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from knowsweep.task import Items
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import Encoded, Encoder
from knowsweep_editing.data.setup import Setup

if TYPE_CHECKING:
    from knowsweep.models.backbone import Backbone


@dataclass(frozen=True)
class EditContext:
    """Holds the frozen backbone, the trial's prompt format and seed, and the items of its artefacts."""

    backbone: Backbone
    setup: Setup
    items: Items

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.backbone.tokenizer, self.setup.text)

    def encode(self, request: Request, stop_token: bool = True) -> Encoded:
        return self.encoder.encode(request.prompt.text, request.target, stop_token)
