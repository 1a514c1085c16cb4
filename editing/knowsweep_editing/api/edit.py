"""An edit as the Python API hands it out."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.task import Record
from knowsweep_editing.api.session import Session
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors.base import Editor
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.editors.edits import EditSet, overruled
from knowsweep_editing.interventions import Intervention
from knowsweep_editing.interventions.weight_update import Stack
from knowsweep_editing.many.merged import in_every_pass
from knowsweep_editing.storage.export import export
from knowsweep_editing.storage.saved_edit import SavedEdit


@dataclass(frozen=True)
class Edit:
    """One edit or many, held apart from the model that they belong to."""

    session: Session
    editor: Editor
    bench: Workbench
    saved: SavedEdit

    def __repr__(self) -> str:
        more = f", after {len(self.requests) - 1} more" if len(self.requests) > 1 else ""
        return f"Edit({self.editor.name}: {self.request.prompt.text!r} -> {self.request.target!r}{more})"

    @property
    def requests(self) -> Sequence[Request]:
        return self.saved.manifest.requests

    @property
    def request(self) -> Request:
        """The last."""
        return self.requests[-1]

    @property
    def conflicts(self) -> dict[int, int]:
        """For each request that lost to a later one of the same prompt, the place of the winner."""
        return overruled(self.requests)

    def without(self, place: int) -> Edit:
        """As if `requests[place]` had never been made."""
        if len(self.requests) == 1 or not -len(self.requests) <= place < len(self.requests):
            raise InputError(
                f"Cannot remove request {place} of {len(self.requests)}. At least one must stay."
            )
        rest = self._set.without(place)
        return replace(self, saved=SavedEdit.of(self.bench, self.editor, rest.requests, rest))

    def applied(self) -> AbstractContextManager[None]:
        """`Model.ask` answers through the edit. So does `Model.transformers`, with α fixed as on export."""
        return self.session.applying(self, self._on_stock_model)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path).expanduser(), self.saved.to_bytes())

    def export(self, folder: str | Path, *, merged: bool = False) -> None:
        """A PEFT adapter, or a whole model."""
        export(self.saved, Path(folder), self.bench.backbone.checkpoint if merged else None)

    def intervention(self, prompt: Prompt) -> Intervention:
        # The edit's own prompt brings its subject, as it did in training.
        prompt = self.request.prompt if prompt.text == self.request.prompt.text else prompt
        return self.ready_for([prompt]).intervention(prompt)

    def notes(self, prompts: Sequence[Prompt]) -> Record:
        return self.ready_for(prompts).notes(prompts)

    def ready_for(self, prompts: Sequence[Prompt]) -> EditSet:
        """The editor's own form of the edit, with whatever it needs to know about these inputs."""
        setup = self.bench.setup
        needs = [need for prompt in prompts for need in self.editor.input_needs(setup, self.request, prompt)]
        if not needs:
            return self._set
        return self.editor.restore(
            self.session.with_items(self.bench, needs), self.requests, self.saved.tensors
        )

    def unknown_parts(self) -> list[str]:
        """The saved tensors that the editor left out when it restored the edit."""
        return sorted(self.saved.tensors.keys() - self._set.tensors().keys())

    def _on_stock_model(self) -> AbstractContextManager[Any]:
        def refuse(*_: Any) -> None:
            raise InputError(f"An edit by {self.editor.name} is looked up for each prompt. Use `model.ask`.")

        if not (scales := self.saved.manifest.scales):
            refusing: AbstractContextManager[Any] = self.session.backbone.model.register_forward_pre_hook(
                refuse
            )
            return refusing
        return in_every_pass(self._stack, scales)

    @cached_property
    def _set(self) -> EditSet:
        return self.editor.restore(self.bench, self.requests, self.saved.tensors)

    @cached_property
    def _stack(self) -> Stack:
        return Stack.of_tensors(self.bench.backbone, self.saved.tensors)
