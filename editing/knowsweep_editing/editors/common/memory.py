"""Edits that are learnt apart, stored, and looked up for each input."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from knowsweep.io.artefacts import Item
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.base import MODES, Editor, Mode, loss_notes
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import EditSet, Steps, Tensors

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Entry:
    """What was learnt for one request."""

    tensors: dict[str, Tensor]
    losses: Sequence[float] = ()


class Storing(Editor, ABC):
    """No entry depends on another, so a whole sequence's are learnt in batches."""

    modes: ClassVar[tuple[Mode, ...]] = MODES

    @abstractmethod
    def learn(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[Entry]: ...

    @abstractmethod
    def restore(self, bench: Workbench, requests: Sequence[Request], tensors: Tensors) -> Store: ...

    def edit(self, bench: Workbench, shared: Sequence[Item], requests: Sequence[Request]) -> list[Store]:
        stores = [self.restore(bench, [], {}) for _ in requests]
        for store, request, entry in zip(stores, requests, self.learn(bench, shared, requests), strict=True):
            store.take(shared, request, entry)
        return stores


class Store(EditSet, ABC):
    def __init__(self, editor: Storing, bench: Workbench, requests: Sequence[Request]) -> None:
        self._learner, self.bench, self.requests = editor, bench, list(requests)
        self.losses: Sequence[float] = ()  # of the latest entry

    def grow(self, shared: Sequence[Item], steps: Steps) -> Iterator[None]:
        editor, requests = self._learner, [request for step in steps for request in step]
        entries = iter(
            editor.in_batches(self.bench, shared, requests, partial(editor.learn, self.bench, shared))
        )
        for step in steps:
            for request in step:
                self.take(shared, request, next(entries))
            yield

    def take(self, shared: Sequence[Item], request: Request, entry: Entry) -> None:
        self.requests.append(request)
        self.losses = entry.losses
        self.put(shared, entry.tensors)

    @abstractmethod
    def put(self, shared: Sequence[Item], entry: dict[str, Tensor]) -> None:
        """Store the entry of the last of `requests`."""

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return loss_notes(self.losses)
