"""Memory-based editing: edits that are learnt apart, stored, and looked up for each input."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from knowsweep.io.artefacts import Item
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.base import MODES, Editor, Mode
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import EditSet, Steps, Tensors
from knowsweep_editing.editors.lazy import torch

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class MemoryEntry:
    """What was learnt for one request."""

    tensors: dict[str, Tensor]
    losses: Sequence[float] = ()


class MemoryEditor(Editor, ABC):
    """No entry depends on another, so a whole sequence's are learnt in batches."""

    modes: ClassVar[tuple[Mode, ...]] = MODES

    @abstractmethod
    def learn(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[MemoryEntry]:
        """Returns one entry for each request."""

    @abstractmethod
    def restore(self, context: EditContext, requests: Sequence[Request], tensors: Tensors) -> EditMemory: ...

    def edit(
        self, context: EditContext, shared: Sequence[Item], requests: Sequence[Request]
    ) -> list[EditMemory]:
        memories = [self.restore(context, [], {}) for _ in requests]
        for memory, request, entry in zip(
            memories, requests, self.learn(context, shared, requests), strict=True
        ):
            memory.take(shared, request, entry)
        return memories


class EditMemory(EditSet, ABC):
    def __init__(self, editor: MemoryEditor, context: EditContext, requests: Sequence[Request]) -> None:
        self._learner, self.context, self.requests = editor, context, list(requests)
        self.losses: Sequence[float] = ()  # of the latest entry

    def grow(self, shared: Sequence[Item], steps: Steps) -> Iterator[None]:
        editor, requests = self._learner, [request for step in steps for request in step]
        entries = iter(
            editor.in_batches(self.context, shared, requests, partial(editor.learn, self.context, shared))
        )
        for step in steps:
            for request in step:
                self.take(shared, request, next(entries))
            yield

    def take(self, shared: Sequence[Item], request: Request, entry: MemoryEntry) -> None:
        self.requests.append(request)
        self.losses = entry.losses
        self.put(shared, entry.tensors)

    @abstractmethod
    def put(self, shared: Sequence[Item], entry: dict[str, torch.Tensor]) -> None:
        """Stores the entry of the last of `requests`."""

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return {"losses": self.losses}
