"""What every saved edit, fusion model and student records: its format, and the backbone that it needs."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from knowsweep.errors import InputError
from knowsweep.models.files import BackboneSettings, ModelFiles
from knowsweep.settings import Config, Settings


class Manifest(Settings):
    """A saved file holds only what was learnt. The other weights are the backbone's."""

    format_version: int
    backbone: BackboneSettings
    backbone_files: str  # a hash of its weights and tokenizer

    def backbone_with(self, changes: Config) -> BackboneSettings:
        given = {key: value for key, value in changes.items() if value is not None}
        return BackboneSettings.parse(self.backbone.model_dump() | given, "backbone")

    def require[Files: ModelFiles](self, files: Files) -> Files:
        """Return `files` if they are the backbone's own or a copy of them, and raise if not."""
        if files.files_digest != self.backbone_files:
            raise InputError(
                f"This file was made for {self.backbone.path}, and {files.settings.path} has other weights "
                "or another tokenizer. It works only on its own backbone."
            )
        return files


def read_manifest(path: Path, label: str, kind: str, newest: int) -> dict[str, Any]:
    """Read the manifest under `label` in a safetensors file. Messages call the file a saved `kind`."""
    try:
        with safe_open(path.expanduser(), "numpy") as stored:
            manifest: dict[str, Any] = json.loads((stored.metadata() or {})[label])
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a saved {kind}: {error}") from None
    if (version := manifest.get("format_version")) not in range(1, newest + 1):
        raise InputError(f"{path} is a saved {kind} of format {version}. Upgrade knowsweep.")
    return manifest
