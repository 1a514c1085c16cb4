"""An edit as the Python API hands it out."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep_editing.api.artefacts import prepared, stored_name
from knowsweep_editing.api.handover import as_weights
from knowsweep_editing.api.rows import Rows, cases_of
from knowsweep_editing.api.session import Session
from knowsweep_editing.data.cases import Case, Prompt, Request
from knowsweep_editing.editors import edits
from knowsweep_editing.editors.base import Editor, edit_together
from knowsweep_editing.editors.context import EditContext
from knowsweep_editing.editors.edits import EditSet, in_force, overruled
from knowsweep_editing.interventions import Intervention, Stack, as_if_merged
from knowsweep_editing.storage.export import export, require_empty
from knowsweep_editing.storage.saved_edit import Change, SavedEdit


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
        """What was asked, in order, each with its `id`."""
        return self.saved.manifest.requests

    @property
    def request(self) -> Request:
        """The last of `requests`."""
        return self.requests[-1]

    @property
    def conflicts(self) -> dict[int, int]:
        """Maps the place of each request that lost to a later one of the same prompt to the winner's."""
        return overruled(self.requests)

    def updated(
        self,
        *,
        add: Rows | None = None,
        retract: str | Collection[str] = (),
        by: str | None = None,
        dataset: str | Path | None = None,
    ) -> Edit:
        """Returns the edit without the requests of those ids, and then with the rows that it lacks.

        An editor that does not keep its edits apart makes all that remain again.
        """
        places = self.saved.manifest.places({retract} if isinstance(retract, str) else set(retract))
        return self._changed(places, [] if add is None else cases_of(add), dataset).recorded(
            self.requests, by
        )

    def without(self, place: int) -> Edit:
        """Returns the edit as if `requests[place]` had never been made."""
        if not -len(self.requests) <= place < len(self.requests):
            raise InputError(f"Cannot remove request {place} of {len(self.requests)}.")
        return self._changed({place % len(self.requests)}, [], None)

    def changes_from(self, earlier: Sequence[Request]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Returns the ids that were added to the `earlier` requests, and those that were retracted."""
        before, after = (Counter(each.id for each in requests) for requests in (earlier, self.requests))
        return tuple(after - before), tuple(before - after)

    def recorded(self, earlier: Sequence[Request], by: str | None) -> Edit:
        """Notes in the history who made the change from the `earlier` requests, if a name is given."""
        if not by or earlier == self.requests:
            return self
        added, retracted = self.changes_from(earlier)
        change = Change(by=by, time=datetime.now(UTC), added=added, retracted=retracted)
        return replace(self, saved=self.saved.noting(history=(*self.saved.manifest.history, change)))

    def used_for(self, prompt: str) -> list[Request] | None:
        """Returns the requests that the editor looks up for this input, or None if it does not say."""
        places = self._own.used_for(Prompt(text=prompt)) if isinstance(self._own, EditSet) else None
        return None if places is None else [self.requests[place] for place in places]

    def applied(self, *, caches_inputs: bool = True) -> AbstractContextManager[None]:
        """`Model.ask` answers through the edit. So does `Model.transformers`, with α fixed as on export.

        Without `caches_inputs`, what is computed about a question, such as its trace, is not written to disk.
        """
        return self.session.applying(self, self._on_stock_model, caches_inputs)

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path).expanduser(), self.saved.to_bytes())

    def export(
        self, folder: str | Path, *, merged: bool = False, cases: Rows | None = None, limit: int = 100
    ) -> dict[str, float]:
        """Writes a PEFT adapter or a whole model, and returns the scores on its model card."""
        require_empty(Path(folder))
        with self.session.stacked():
            weights, scores = as_weights(
                self.context, self.saved, None if cases is None else cases_of(cases), limit
            )
        checkpoint = self.context.backbone.checkpoint if merged else None
        export(weights, Path(folder), checkpoint, self.saved.manifest, scores)
        return dict(scores.after) if scores else {}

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

    def _changed(self, places: Collection[int], cases: Sequence[Case], dataset: str | Path | None) -> Edit:
        editor, manifest = self.editor, self.saved.manifest
        editor.check_mode("sequential")
        kept = [request for place, request in enumerate(self.requests) if place not in places]
        given = [request for case in cases for request in case.requests]
        # A sheet can be given again as it grows. Of its rows for one prompt, only the last could matter.
        known = {each.id for each in in_force(kept)}
        new = [each for each in in_force(given) if each.id not in known]
        if not kept + new:
            raise InputError("At least one edit must stay. To have none, delete the file.")
        # Restored afresh, since growing changes a set in place.
        edits = editor.restore(
            self.context, self.requests, {name: each.clone() for name, each in self.saved.tensors.items()}
        )
        if places:
            rest = edits.without(places)
            edits, new = (rest, new) if rest else (editor.restore(self.context, [], {}), kept + new)
        dataset = dataset or manifest.dataset
        if new:
            with self.session.stacked():
                _, shared = prepared(self.session, self.context, editor, list(map(Case.of, new)), dataset)
                edit_together(editor, self.context, shared, new, manifest.step, edits)
        saved = SavedEdit.of(self.context, editor, edits.requests, edits)
        return replace(
            self,
            saved=saved.noting(step=manifest.step, dataset=stored_name(dataset), history=manifest.history),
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
