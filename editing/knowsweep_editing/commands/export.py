"""`knowsweep export`: writes a saved edit as a PEFT adapter or a merged model."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict

from knowsweep.errors import InputError
from knowsweep.models.checkpoints import locate
from knowsweep.settings import Config, Settings
from knowsweep_editing.storage.export import export
from knowsweep_editing.storage.saved_edit import SavedEdit


class ExportCommand(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    edit: Path
    backbone: Config
    format: Literal["peft", "merged"]
    out: Path


def export_edit(config: Config) -> None:
    command = ExportCommand.parse(config)
    saved = SavedEdit.read(command.edit)
    is_merged = command.format == "merged"
    export(saved, command.out, locate(saved.manifest.backbone_with(command.backbone)) if is_merged else None)
    print(f"Wrote {command.out}")
    with suppress(InputError):  # exporting does not need the editor's code
        if note := saved.editor().export_note:
            print(note)
