"""`knowsweep ask` and `knowsweep export`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, PositiveInt
from rich.console import Console
from rich.table import Table
from rich.text import Text

from knowsweep.errors import InputError
from knowsweep.io.fields import Fields, parse_rows
from knowsweep.io.rows import read_rows
from knowsweep.models.checkpoints import locate
from knowsweep.models.files import BackboneSettings
from knowsweep.settings import Config, Settings
from knowsweep_editing.api import Model
from knowsweep_editing.data.layouts import PROMPTS
from knowsweep_editing.storage.export import export
from knowsweep_editing.storage.saved_edit import SavedEdit

_OWN_PROMPTS = 5


class OnAnEdit(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    edit: Path
    backbone: dict[str, Any]

    def backbone_for(self, saved: SavedEdit) -> BackboneSettings:
        given = {key: value for key, value in self.backbone.items() if value is not None}
        return BackboneSettings.parse(saved.manifest.backbone.model_dump() | given, "backbone")


class Ask(OnAnEdit):
    model_config = ConfigDict(extra="ignore")  # the keys for trained models lie beside these

    prompt: str | tuple[str, ...] | None
    questions: Path | None
    max_tokens: PositiveInt

    def prompts(self) -> list[str]:
        if not self.questions:
            return [self.prompt] if isinstance(self.prompt, str) else list(self.prompt or ())
        if self.prompt:
            raise InputError("Give either prompt=, or a file as questions=.")
        file = self.questions.expanduser()
        rows = read_rows(
            file, lambda names: not set(names).isdisjoint(PROMPTS), "a column prompt or question"
        )
        if not (prompts := list(parse_rows(file, rows, _prompt).values())):
            raise InputError(f"{file} holds no prompts.")
        return prompts


def _prompt(fields: Fields) -> str:
    prompt = fields.text(next((name for name in PROMPTS if name in fields.columns), "prompt"))
    if "{}" in prompt and "subject" in fields:
        prompt = prompt.replace("{}", fields.text("subject"))
    return fields.context(prompt) + prompt


class Export(OnAnEdit):
    format: Literal["peft", "merged"]
    out: Path


def ask(config: Config) -> None:
    command = Ask.parse(config)
    saved = SavedEdit.read(command.edit)
    manifest, settings = saved.manifest, command.backbone_for(saved)
    prompts = command.prompts() or [request.prompt.text for request in manifest.requests[-_OWN_PROMPTS:]]
    saved.require(locate(settings))  # before the wait for the model
    model = Model(settings, manifest.text.prompt_format, manifest.seed)
    edit = model.load_edit(command.edit)
    table = Table(
        "Prompt", "Before", "After", show_lines=True, caption=f"prompt_format {model.prompt_format}"
    )
    for column in table.columns:
        column.overflow = "fold"
    for prompt in prompts:
        before = model.ask(prompt, max_tokens=command.max_tokens)
        with edit.applied():
            after = model.ask(prompt, max_tokens=command.max_tokens)
        table.add_row(*map(Text, (prompt, before, after)))
    Console().print(table)


def export_edit(config: Config) -> None:
    command = Export.parse(config)
    saved = SavedEdit.read(command.edit)
    export(saved, command.out, locate(command.backbone_for(saved)) if command.format == "merged" else None)
    print(f"Wrote {command.out}")
    if "tracing" in saved.manifest.editor:
        print("MedLaSA sets α for each input. This export fixes α at that of the edit's own prompt.")
