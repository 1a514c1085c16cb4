"""Edits that add up in one weight update."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from torch import Tensor, nn

from knowsweep.io.artefacts import Item
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import EditSet, Steps, Tensors, question_of
from knowsweep_editing.interventions import Intervention
from knowsweep_editing.interventions.weight_update import Branch, Stack

if TYPE_CHECKING:
    from knowsweep_editing.editors.base import Editor

_ASIDE = "aside."


class Merged(EditSet):
    def __init__(self, editor: Editor, bench: Workbench, requests: Sequence[Request], tensors: Tensors):
        self._editor, self._bench, self.requests = editor, bench, list(requests)
        self.stack = Stack.of_tensors(bench.backbone, tensors)
        # What the editor must remember for later edits, apart from the update itself.
        self.aside = {
            name.removeprefix(_ASIDE): each for name, each in tensors.items() if name.startswith(_ASIDE)
        }

    def grow(self, shared: Sequence[Item], steps: Steps) -> Iterator[None]:
        for step in steps:
            winners = {question_of(request): request for request in step}
            self.stack = self._editor.extend(self._bench, shared, self, list(winners.values()))
            self.requests += step
            yield

    def intervention(self, prompt: Prompt) -> Intervention:
        return self._editor.holding(self._bench, self.requests[0], self.stack).intervention(prompt)

    def tensors(self) -> dict[str, Tensor]:
        return self.stack.tensors(0) | {_ASIDE + name: each for name, each in self.aside.items()}


def summed(so_far: Stack, addition: Stack) -> Stack:
    """One slot of whole matrices, since ranks would grow with every edit. All of `addition` goes in."""
    earlier = {branch.weight.path: branch.b[0] for branch in so_far.branches}
    branches = []
    for branch in addition.branches:
        assert branch.a is not None
        total = branch.a.flatten(0, 1).T @ branch.b.flatten(0, 1) + earlier.get(branch.weight.path, 0)
        branches.append(Branch(branch.weight, None, total[None]))
    return Stack(branches, 1)


@contextmanager
def in_every_pass(stack: Stack, scales: Mapping[str, float] | None = None) -> Iterator[None]:
    """The model acts as if the one slot were in its weights, for packed and for stock passes."""

    def add(branch: Branch, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        low = inputs[0].float() if branch.a is None else inputs[0].float() @ branch.a[0].T
        return (output + (scales[branch.weight.path] if scales else 1) * (low @ branch.b[0])).to(output.dtype)

    with ExitStack() as hooks:
        for branch in stack.branches:
            hooks.enter_context(branch.weight.module.register_forward_hook(partial(add, branch)))
        yield
