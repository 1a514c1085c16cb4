"""Computes what an editor needs before it edits, outside a sweep."""

from collections.abc import Sequence
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.io.splits import SplitName
from knowsweep.presets import presets
from knowsweep_editing.api.session import Session
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.datasets import editor_splits, load_split, named_dataset
from knowsweep_editing.editors.base import Editor
from knowsweep_editing.editors.context import EditContext


def prepared(
    session: Session, context: EditContext, editor: Editor, cases: Sequence[Case], dataset: str | Path | None
) -> tuple[EditContext, list[Item]]:
    """Returns the context and the shared items for editing these cases. The editor learns from `dataset`."""
    if editor.trains and not dataset:
        raise InputError(
            f"editor={editor.name} must be trained. Name a preset or a path: dataset= in Python, "
            "or train= on the command line."
        )

    def load_cases(split: SplitName) -> Sequence[Case]:
        if not dataset:
            return cases
        source = named_dataset(dataset)
        return load_split(source.holding_out("train") if editor.trains else source, split).cases

    setup, requests = context.setup, [case.request for case in cases]
    for request in requests:
        session.require_room(len(context.encode(request, stop_token=False).inputs))
    splits = editor_splits(load_cases, "test", editor.trains)
    needs = editor.shared_needs(setup, context.backbone.checkpoint, splits)
    own = [need for each in requests for need in editor.input_needs(setup, each, each.prompt)]
    context = session.with_items(context, [*needs, *own])
    return context, [context.items[need.key] for need in needs]


def stored_name(dataset: str | Path | None) -> str | None:
    """Names a dataset so that a later update finds it from any folder."""
    if not dataset:
        return None
    return str(dataset if dataset in presets("dataset") else Path(dataset).expanduser().resolve())
