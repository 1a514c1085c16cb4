"""What an editor gives: an edit, or a set of edits that can grow."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Protocol

from knowsweep.io.artefacts import Item
from knowsweep.io.words import folded
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.lazy import interventions, torch

type Tensors = Mapping[str, torch.Tensor]
type Steps = Sequence[Sequence[Request]]
_STATE = "aside."  # begins the saved names of `MergedUpdate.state`


class Edit(Protocol):
    """A value, computed without changing the backbone.

    It may also have `notes(prompts)`, which gives further facts for the case's record.
    """

    def intervention(self, prompt: Prompt) -> interventions.Intervention | None:
        """Returns what the edit does to the model for this input."""


class Unedited:
    def intervention(self, prompt: Prompt) -> None:
        return None


class EditSet(ABC):
    """Any number of edits in one model. `Editor.restore` rebuilds it from its `requests` and `tensors()`."""

    requests: list[Request]

    @abstractmethod
    def grow(self, shared: Sequence[Item], steps: Steps) -> Iterator[None]:
        """Takes each step's requests at once, and yields after each step."""

    @abstractmethod
    def intervention(self, prompt: Prompt) -> interventions.Intervention | None: ...

    @abstractmethod
    def tensors(self) -> dict[str, torch.Tensor]: ...

    def without(self, places: Collection[int]) -> EditSet | None:
        """Returns the set as if those requests had never been made, or None if it must be made again."""
        return None

    def used_for(self, prompt: Prompt) -> list[int] | None:
        """Returns the places of the requests that an input meets, or None if that is not known."""
        return None


type Extend = Callable[[EditContext, Sequence[Item], MergedUpdate, Sequence[Request]], interventions.Stack]


class MergedUpdate(EditSet):
    """Edits that add up in one weight update."""

    def __init__(self, extend: Extend, context: EditContext, requests: Sequence[Request], tensors: Tensors):
        self._extend, self.context, self.requests = extend, context, list(requests)
        self.stack = interventions.Stack.from_tensors(context.backbone, tensors)
        # What the editor must remember for later edits, apart from the update itself.
        self.state = {
            name.removeprefix(_STATE): each for name, each in tensors.items() if name.startswith(_STATE)
        }

    def grow(self, shared: Sequence[Item], steps: Steps) -> Iterator[None]:
        for step in steps:
            self.stack = self._extend(self.context, shared, self, in_force(step))
            self.requests += step
            yield

    def intervention(self, prompt: Prompt) -> interventions.WeightUpdate:
        return interventions.WeightUpdate(self.stack, 0)

    def tensors(self) -> dict[str, torch.Tensor]:
        return self.stack.tensors(0) | {_STATE + name: each for name, each in self.state.items()}


def prompt_key(request: Request) -> str:
    """Requests with the same key edit the same prompt, and the later wins."""
    return folded(request.prompt.text)


def in_force(requests: Sequence[Request]) -> list[Request]:
    """Keeps the last request for each prompt."""
    return list({prompt_key(request): request for request in requests}.values())


def overruled(requests: Sequence[Request]) -> dict[int, int]:
    """Maps the place of each request that loses to a later one with another target to the winner's."""
    last = {prompt_key(request): index for index, request in enumerate(requests)}
    winners = enumerate(last[prompt_key(request)] for request in requests)
    return {index: winner for index, winner in winners if requests[winner].target != requests[index].target}


def mean_curve(curves: Sequence[Sequence[float]]) -> list[float]:
    """Averages loss curves. One that stops early stays at its last value."""
    return [fmean(each[min(step, len(each) - 1)] for each in curves) for step in range(max(map(len, curves)))]
