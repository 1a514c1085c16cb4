"""A decoder's files with its module map, found without torch."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import yaml

from knowsweep.errors import InputError
from knowsweep.io.files import digest
from knowsweep.models.files import BackboneSettings, ModelFiles, find_model
from knowsweep.presets import CONF
from knowsweep.settings import Settings

Role = Literal["q", "k", "v", "o", "up", "down", "gate"]


class Architecture(Settings):
    """Maps roles to module paths. Roles that share a path split that module's output, in the order listed."""

    blocks: str
    attention: str
    mlp: str
    weights: dict[Role, str]
    layer_count: str = "num_hidden_layers"  # its key in config.json
    fused_by_head: bool = False  # the parts repeat for each head: q k v q k v …


@dataclass(frozen=True)
class Checkpoint(ModelFiles):
    """Adds the module map to a decoder's files. Its `fingerprint` covers the map too."""

    architecture: Architecture
    layers: int

    def require(self, role: Role, editor: str) -> None:
        if role not in self.architecture.weights:
            raise InputError(
                f"editor={editor} works on each MLP's {role} matrix, and this {self.config['model_type']} "
                "backbone has none; in a mixture of experts each token takes other matrices. "
                "Use an editor that leaves the MLP alone, such as lora, medlasa or ike."
            )


def locate(settings: BackboneSettings) -> Checkpoint:
    """Download the backbone if need be, and check that it can be edited."""
    files = find_model(settings)
    architecture = _architecture(files.config.get("model_type", ""), settings.architectures)
    if architecture.layer_count not in files.text_config:
        raise InputError(
            f"{files.folder}/config.json has no {architecture.layer_count}. Set the map's layer_count."
        )
    files = replace(files, fingerprint=digest(files.hashes, settings.dtype, architecture.model_dump()))
    layers = files.text_config[architecture.layer_count]
    return Checkpoint(**vars(files), architecture=architecture, layers=layers)


def _architecture(model_type: str, own_file: Path | None) -> Architecture:
    known = yaml.safe_load((CONF / "architectures.yaml").read_bytes())
    if own_file:
        try:
            known |= yaml.safe_load(own_file.read_bytes())
        except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
            raise InputError(f"backbone.architectures={own_file} is not a YAML mapping: {error}") from None
    if model_type not in known:
        raise InputError(
            f"No module map for model_type {model_type!r}; there are maps for {', '.join(known)}. "
            "Write one in a YAML file and pass it as backbone.architectures."
        )
    return Architecture.parse(known[model_type], model_type)
