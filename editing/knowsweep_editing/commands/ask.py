"""`knowsweep ask` for a saved edit: answers before and after it."""

from pathlib import Path

from pydantic import ConfigDict, PositiveInt
from rich.console import Console
from rich.table import Table
from rich.text import Text

from knowsweep.errors import InputError
from knowsweep.models.checkpoints import locate
from knowsweep.settings import Config, Settings
from knowsweep_editing.api import Model
from knowsweep_editing.data.reader import read_prompts
from knowsweep_editing.storage.saved_edit import SavedEdit

_OWN_PROMPTS = 5


class AskCommand(Settings):
    # The keys for trained models lie beside these.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    edit: Path
    backbone: Config
    prompt: str | tuple[str, ...] | None
    questions: Path | None
    max_tokens: PositiveInt

    def prompts(self) -> list[str]:
        if not self.questions:
            return [self.prompt] if isinstance(self.prompt, str) else list(self.prompt or ())
        if self.prompt:
            raise InputError("Give either prompt=, or a file as questions=.")
        return read_prompts(self.questions.expanduser())


def ask(config: Config) -> None:
    command = AskCommand.parse(config)
    saved = SavedEdit.read(command.edit)
    manifest, settings = saved.manifest, saved.manifest.backbone_with(command.backbone)
    prompts = command.prompts() or [request.prompt.text for request in manifest.requests[-_OWN_PROMPTS:]]
    manifest.require(locate(settings))  # before the wait for the model
    model = Model(settings, manifest.text.prompt_format, manifest.seed)
    edit = model.load_edit(command.edit)
    table = Table(
        "Prompt", "Before", "After", show_lines=True, caption=f"prompt_format {model.prompt_format}"
    )
    for column in table.columns:
        column.overflow = "fold"
    before = model.ask_each(prompts, max_tokens=command.max_tokens)
    with edit.applied():
        after = model.ask_each(prompts, max_tokens=command.max_tokens)
    for cells in zip(prompts, before, after, strict=True):
        table.add_row(*map(Text, cells))
    Console().print(table)
