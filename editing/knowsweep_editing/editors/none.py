"""The control: the unedited model."""

from collections.abc import Sequence

from knowsweep.task import Record
from knowsweep.toolkit.artefacts import Item
from knowsweep_editing.cases import Prompt, Request
from knowsweep_editing.editors.base import Editor
from knowsweep_editing.workbench import Workbench


class Unedited:
    def intervention(self, prompt: Prompt) -> None:
        return None

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return {}


class NoEditor(Editor):
    def request_bytes(self, bench: Workbench, shared: Sequence[Item], request: Request) -> int:
        return 0

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[Unedited]:
        return [Unedited() for _ in requests]
