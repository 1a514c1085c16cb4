"""`knowsweep export`: writes a saved edit as a PEFT adapter or a merged model."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt

from knowsweep.errors import InputError
from knowsweep.models.checkpoints import locate
from knowsweep.settings import Config
from knowsweep_editing.api.rows import cases_of
from knowsweep_editing.commands.saved import SavedEditCommand
from knowsweep_editing.commands.tables import print_table
from knowsweep_editing.storage.export import SCORE_HEADINGS, export, require_empty
from knowsweep_editing.storage.saved_edit import SavedEdit


class ExportCommand(SavedEditCommand):
    format: Literal["peft", "merged"]
    out: Path
    cases: Path | None
    limit: NonNegativeInt


def export_edit(config: Config) -> None:
    command = ExportCommand.parse(config)
    saved, cases = SavedEdit.read(command.edit), cases_of(command.cases) if command.cases else None
    require_empty(command.out)
    if cases and not command.limit:
        raise InputError("cases has no effect with limit=0, which scores nothing.")
    weights, scores, made_by = saved, None, str(saved.manifest.editor.get("name"))
    if not saved.manifest.scales:
        print(
            f"{made_by} chooses what to do for each input, so an adapter is trained on its answers.",
            flush=True,
        )
    if command.limit or not saved.manifest.scales:
        # The model is let go here, before a merge loads it again.
        weights, scores = command.load_model().as_weights(saved, cases, command.limit)
    merge_into = (
        locate(saved.manifest.backbone_with(command.backbone)) if command.format == "merged" else None
    )
    export(weights, command.out, merge_into, saved.manifest, scores)
    if scores:
        print_table(SCORE_HEADINGS, scores.rows(), f"{scores.cases} cases")
    print(f"Wrote {command.out}")
    with suppress(InputError):  # exporting a weight update does not need the editor's code
        if note := saved.editor().export_note:
            print(note)
