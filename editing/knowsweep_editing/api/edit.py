"""An edit as the Python API hands it out."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep_editing.api.session import Session
from knowsweep_editing.data.cases import Prompt, Request
from knowsweep_editing.editors import edits
from knowsweep_editing.editors.base import Editor
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import EditSet, overruled
from knowsweep_editing.interventions import Intervention, Stack, as_if_merged
from knowsweep_editing.storage.export import export
from knowsweep_editing.storage.saved_edit import SavedEdit


@dataclass(frozen=True)
class Edit:
    """One edit or many, held apart from the model that they belong to."""

    session: Session
    editor: Editor
    context: EditContext
    saved: SavedEdit

    def __repr__(self) -> str:
        more = f", after {len(self.requests) - 1} more" if len(self.requests) > 1 else ""
        return f"Edit({self.editor.name}: {self.request.prompt.text!r} -> {self.request.target!r}{more})"

    @property
    def requests(self) -> Sequence[Request]:
        return self.saved.manifest.requests

    @property
    def request(self) -> Request:
        """The last of `requests`."""
        return self.requests[-1]

    @property
    def conflicts(self) -> dict[int, int]:
        """Maps the place of each request that lost to a later one of the same prompt to the winner's."""
        return overruled(self.requests)

    def without(self, place: int) -> Edit:
        """Returns the edit as if `requests[place]` had never been made."""
        if len(self.requests) == 1 or not -len(self.requests) <= place < len(self.requests):
            raise InputError(
                f"Cannot remove request {place} of {len(self.requests)}. At least one must stay."
            )
        assert isinstance(self._own, EditSet)
        rest = self._own.without(place)
        return replace(self, saved=SavedEdit.of(self.context, self.editor, rest.requests, rest))

    def applied(self) -> AbstractContextManager[None]:
        """`Model.ask` answers through the edit. So does `Model.transformers`, with α fixed as on export."""
        return self.session.applying(self, self._on_stock_model)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path).expanduser(), self.saved.to_bytes())

    def export(self, folder: str | Path, *, merged: bool = False) -> None:
        """Writes a PEFT adapter, or a whole model."""
        export(self.saved, Path(folder), self.context.backbone.checkpoint if merged else None)

    def intervention(self, prompt: Prompt) -> Intervention | None:
        # The edit's own prompt brings its subject, as it did in training.
        prompt = self.request.prompt if prompt.text == self.request.prompt.text else prompt
        return self.ready_for([prompt]).intervention(prompt)

    def ready_for(self, prompts: Sequence[Prompt]) -> edits.Edit:
        """Returns the editor's own form of the edit, with whatever it needs to know about these inputs."""
        setup = self.context.setup
        needs = [need for prompt in prompts for need in self.editor.input_needs(setup, self.request, prompt)]
        return (
            self.saved.restore(self.session.with_items(self.context, needs), self.editor)
            if needs
            else self._own
        )

    def unknown_parts(self) -> list[str]:
        """Names the saved tensors that the editor left out when it restored the edit."""
        return (
            sorted(self.saved.tensors.keys() - self._own.tensors().keys())
            if isinstance(self._own, EditSet)
            else []
        )

    def _on_stock_model(self) -> AbstractContextManager[Any]:
        def refuse(*_: Any) -> None:
            raise InputError(f"An edit by {self.editor.name} is not one weight update. Use `model.ask`.")

        if not (scales := self.saved.manifest.scales):
            refusing: AbstractContextManager[Any] = self.session.backbone.model.register_forward_pre_hook(
                refuse
            )
            return refusing
        return as_if_merged(self._stack, scales)

    @cached_property
    def _own(self) -> edits.Edit:
        return self.saved.restore(self.context, self.editor)

    @cached_property
    def _stack(self) -> Stack:
        return Stack.from_tensors(self.context.backbone, self.saved.tensors)
