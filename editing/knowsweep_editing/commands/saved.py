"""What the commands that take a saved edit have in common."""

from pathlib import Path

from pydantic import ConfigDict

from knowsweep.models.checkpoints import locate
from knowsweep.settings import Config, Settings
from knowsweep_editing.api import Model
from knowsweep_editing.storage.saved_edit import EditManifest


class SavedEditCommand(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    edit: Path
    backbone: Config

    def load_model(self) -> Model:
        manifest = EditManifest.read(self.edit)
        settings = manifest.backbone_with(self.backbone)
        manifest.require(locate(settings))  # before the wait for the model
        return Model(settings, manifest.text.prompt_format, manifest.seed)
