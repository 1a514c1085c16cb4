"""The control: the unedited model."""

from collections.abc import Sequence
from typing import ClassVar

from knowsweep.io.artefacts import Item
from knowsweep_editing.data.cases import Request
from knowsweep_editing.editors.base import MODES, Editor, Mode
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import MergedUpdate, Unedited
from knowsweep_editing.editors.lazy import interventions


class NoEditor(Editor):
    modes: ClassVar[tuple[Mode, ...]] = MODES

    def request_bytes(self, context: EditContext, shared: Sequence[Item], request: Request) -> int:
        return 0

    def edit(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[Unedited]:
        return [Unedited() for _ in requests]

    def extend(
        self, context: EditContext, shared: Sequence[Item], so_far: MergedUpdate, requests: Sequence[Request]
    ) -> interventions.Stack:
        return so_far.stack
