"""Any number of edits, held together."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.io.words import folded
from knowsweep.task import Record
from knowsweep_editing.data.cases import Prompt, Request

if TYPE_CHECKING:
    from torch import Tensor

    from knowsweep_editing.interventions import Intervention

type Tensors = Mapping[str, Tensor]
type Steps = Sequence[Sequence[Request]]


class EditSet(ABC):
    """An edit that can grow. `Editor.restore` rebuilds it from its `requests` and `tensors()`."""

    requests: list[Request]

    @abstractmethod
    def grow(self, shared: Sequence[Item], steps: Steps) -> Iterator[None]:
        """Take each step's requests at once, and yield after each step."""

    @abstractmethod
    def intervention(self, prompt: Prompt) -> Intervention: ...

    @abstractmethod
    def tensors(self) -> dict[str, Tensor]: ...

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return {}

    def without(self, index: int) -> EditSet:
        """As if that request had never been made."""
        raise InputError("This editor's edits are merged, so one cannot be removed. scoped and ike allow it.")


def question_of(request: Request) -> str:
    """Requests that agree in this edit the same prompt, and the later wins."""
    return folded(request.prompt.text)


def overruled(requests: Sequence[Request]) -> dict[int, int]:
    """For each request that loses to a later one with another target, the place of the winner."""
    last = {question_of(request): index for index, request in enumerate(requests)}
    winners = (last[question_of(request)] for request in requests)
    return {
        index: winner
        for index, winner in enumerate(winners)
        if requests[winner].target != requests[index].target
    }
