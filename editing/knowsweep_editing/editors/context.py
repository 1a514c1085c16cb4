"""What editors and scorers are handed: `Setup` on the driver, and a `Workbench` on a worker."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from knowsweep.settings import Settings
from knowsweep.task import Items
from knowsweep_editing.data.cases import Request
from knowsweep_editing.data.encoding import Encoded, Encoder, TextSettings

if TYPE_CHECKING:
    from knowsweep.models.backbone import Backbone


class Setup(Settings):
    """What every artefact of a trial depends on."""

    backbone: str  # its fingerprint
    text: TextSettings
    seed: int


@dataclass(frozen=True)
class Workbench:
    backbone: Backbone
    setup: Setup
    items: Items

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.backbone.tokenizer, self.setup.text)

    def encode(self, request: Request, stop_token: bool) -> Encoded:
        return self.encoder.encode(request.prompt.text, request.target, stop_token)
