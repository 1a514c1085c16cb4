"""The control: the unedited model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from knowsweep.io.artefacts import Item
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.base import MODES, Editor, Mode
from knowsweep_editing.editors.context import Workbench

if TYPE_CHECKING:
    from knowsweep_editing.interventions.weight_update import Stack
    from knowsweep_editing.many.merged import Merged


class Unedited:
    def intervention(self, prompt: Prompt) -> None:
        return None

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return {}


class NoEditor(Editor):
    modes: ClassVar[tuple[Mode, ...]] = MODES

    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        return 0

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[Unedited]:
        return [Unedited() for _ in requests]

    def extend(
        self, bench: Workbench, shared: Sequence[Item], so_far: Merged, requests: Sequence[Request]
    ) -> Stack:
        return so_far.stack
