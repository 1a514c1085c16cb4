"""`knowsweep update`: makes a saved set of edits, adds to it and retracts from it."""

from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from knowsweep.errors import InputError
from knowsweep.settings import Config, flatten
from knowsweep_editing.api import Edit, load
from knowsweep_editing.api.rows import cases_of
from knowsweep_editing.commands.listing import print_edits
from knowsweep_editing.commands.saved import SavedEditCommand
from knowsweep_editing.editors.base import parse_editor
from knowsweep_editing.editors.edits import in_force
from knowsweep_editing.storage.saved_edit import EditManifest

_TRAINING_SET = "medcf"


class UpdateCommand(SavedEditCommand):
    editor: Config
    add: Path | None
    retract: str | tuple[str, ...]
    by: str | None
    train: str | None
    chosen: dict[str, str]  # the presets, by group
    typed: tuple[str, ...]  # the overrides

    @property
    def ids(self) -> tuple[str, ...]:
        return (self.retract,) if isinstance(self.retract, str) else self.retract

    @property
    def typed_keys(self) -> set[str]:
        return {each.lstrip("+").partition("=")[0] for each in self.typed}

    def given(self, section: str) -> dict[str, Any]:
        """Returns the settings of the editor or the backbone that were typed."""
        names = {key.split(".")[1] for key in self.typed_keys if key.startswith(f"{section}.")}
        return {name: value for name, value in getattr(self, section).items() if name in names}


def update(config: Config) -> None:
    command = UpdateCommand.parse(config)
    if not (command.add or command.ids):
        raise InputError("Name a file of edits as add=, or the ids of edits as retract=.")
    file = command.edit.expanduser().resolve()
    try:
        with FileLock(file.with_name(f".{file.name}.lock"), timeout=0):
            known = EditManifest.read(file).requests if file.exists() else ()
            edit = _changed(command) if known else _new(command)
            edit.save(file)
    except Timeout:
        raise InputError(f"Another command is updating {file}. Try again when it has ended.") from None
    added, retracted = edit.changes_from(known)
    print_edits(edit.saved.manifest, added)
    total = len(in_force(edit.requests))
    print(f"Added {len(added)} and retracted {len(retracted)}. {command.edit} has {total} in force.")


def _new(command: UpdateCommand) -> Edit:
    if command.ids or not command.add:
        raise InputError(f"{command.edit} does not exist, so there is nothing to retract from.")
    cases, editor = cases_of(command.add), parse_editor(command.editor)
    editor.check_mode("sequential")
    model = load(command.chosen["backbone"], **command.backbone)
    return model.edit_many(
        cases,
        editor=command.chosen["editor"],
        mode="batch" if "batch" in editor.modes else "sequential",
        dataset=command.train or (_TRAINING_SET if editor.trains else None),
        by=command.by,
        **command.given("editor"),
    )


def _changed(command: UpdateCommand) -> Edit:
    """The command that made the file can be given again, but it cannot name another editor or model."""
    manifest, cases = EditManifest.read(command.edit), cases_of(command.add) if command.add else None
    named = {"name": command.editor["name"]} if "editor" in command.typed_keys else {}
    for key, value in flatten(named | command.given("editor")).items():
        if (stored := flatten(manifest.editor).get(key)) != value:
            raise InputError(
                f"{command.edit} was made with editor.{key}={stored}. For another, make a new file."
            )
    manifest.places(command.ids)
    backbone = command.backbone if "backbone" in command.typed_keys else command.given("backbone")
    model = command.model_copy(update={"backbone": backbone}).load_model()
    edit = model.load_edit(command.edit)
    return edit.updated(add=cases, retract=command.ids, by=command.by, dataset=command.train)
