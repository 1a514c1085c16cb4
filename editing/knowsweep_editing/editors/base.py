"""The editor contract. An editor is its own settings; it imports torch only inside methods that edit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from knowsweep.settings import Settings
from knowsweep.task import Record
from knowsweep.toolkit.artefacts import Artefact, Item
from knowsweep.toolkit.checkpoints import Checkpoint
from knowsweep_editing.cases import Prompt, Request
from knowsweep_editing.workbench import Setup, Workbench

if TYPE_CHECKING:
    from knowsweep_editing.interventions import Intervention


class Edit(Protocol):
    """A value, computed without changing the backbone."""

    def intervention(self, prompt: Prompt) -> "Intervention | None":
        """What the edit does to the model for this input."""

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        """Facts for the case's record, given the inputs that the edit was asked about."""


class Editor(Settings, ABC):
    """Sees requests, and never which text is a rephrase or a locality probe."""

    name: str

    def check(self, checkpoint: Checkpoint) -> None:
        """Raise `InputError` if these settings do not fit the backbone."""

    def shared_needs(self, setup: Setup, validation: Sequence[Request]) -> list[Artefact]:
        """Artefacts for all edits of a trial. Their items are the `shared` argument below."""
        return []

    def input_needs(self, setup: Setup, request: Request, prompt: Prompt) -> list[Artefact]:
        """Artefacts that the edit of `request` looks up in the workbench when asked about `prompt`."""
        return []

    @abstractmethod
    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        """The memory that one more request adds to a batch."""

    @abstractmethod
    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> Sequence[Edit]:
        """One independent edit for each request."""
