"""Finding and identifying a backbone's files, without torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import psutil
import yaml
from pydantic import PositiveFloat, PositiveInt

from knowsweep.errors import InputError
from knowsweep.settings import CONF, Settings
from knowsweep.toolkit.artefacts import Artefact, ArtefactCache, Item
from knowsweep.toolkit.files import digest, file_digest

Role = Literal["q", "k", "v", "o", "up", "down", "gate"]

_MODEL_FILES = ("*.safetensors", "*.json", "*.txt", "*.model", "*.jinja")


class Architecture(Settings):
    """Module paths. Roles that share a path are equal parts of that module's output, in the order listed."""

    blocks: str
    attention: str
    mlp: str
    weights: dict[Role, str]
    layer_count: str = "num_hidden_layers"  # its key in config.json
    fused_by_head: bool = False  # the parts repeat for each head: q k v q k v …


class BackboneSettings(Settings):
    path: str
    revision: str | None = None
    dtype: Literal["fp32", "bf16", "fp16"] = "fp32"
    architectures: Path | None = None
    batch_gb: PositiveFloat | None = None
    cpus: PositiveInt = 1
    gpus: PositiveInt = 1


@dataclass(frozen=True)
class Checkpoint:
    """A backbone on disk. `fingerprint` covers its weights, tokenizer, dtype and module map."""

    settings: BackboneSettings
    folder: Path
    architecture: Architecture
    fingerprint: str
    file_bytes: int
    layers: int

    @property
    def name(self) -> str:
        """The hub id or the folder's own name, without the path that leads to it."""
        return self.settings.path.rstrip("/").rpartition("/")[2]

    @property
    def host_bytes(self) -> int:
        """What a CPU worker may need: 16-bit files widened to fp32, a batch, and the libraries."""
        batch = self.settings.batch_gb * 1e9 if self.settings.batch_gb else cpu_batch_bytes()
        return int(2 * self.file_bytes + batch + 1e9)


def cpu_batch_bytes() -> int:
    """A processor gains nothing from batches past a few gigabytes."""
    return min(6_000_000_000, psutil.virtual_memory().total // 4)


def locate(settings: BackboneSettings) -> Checkpoint:
    """Download the backbone if need be, and check that it can be used."""
    folder = Path(settings.path).expanduser()
    folder = folder.resolve() if folder.is_dir() else _download(settings)
    files = sorted(file for pattern in _MODEL_FILES for file in folder.glob(pattern))
    if folder / "config.json" not in files or not any(file.suffix == ".safetensors" for file in files):
        raise InputError(
            f"backbone.path={settings.path} lacks config.json or safetensors weights. "
            "Save the model with `save_pretrained`; pickled .bin weights are not read."
        )
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise InputError(f"{folder}/config.json is not JSON: {error}") from None
    architecture = _architecture(config.get("model_type"), settings.architectures)
    if architecture.layer_count not in config:
        raise InputError(
            f"{folder}/config.json has no {architecture.layer_count}. Set the map's layer_count."
        )
    contents = {file.name: _remembered_digest(file) for file in files}
    fingerprint = digest(contents, settings.dtype, architecture.model_dump())
    size = sum(file.stat().st_size for file in files)
    return Checkpoint(settings, folder, architecture, fingerprint, size, config[architecture.layer_count])


def _download(settings: BackboneSettings) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(
                settings.path,
                revision=settings.revision,
                allow_patterns=list(_MODEL_FILES),
                # Subfolders and consolidated files repeat the weights for other runtimes.
                ignore_patterns=["*/*", "consolidated*"],
            )
        )
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(
            f"backbone.path={settings.path} is not a folder, and the model hub did not supply it: {reason}"
        ) from None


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


def _remembered_digest(file: Path) -> str:
    """Hashing 13B weights takes a minute, so it is done once for each version of a file."""
    status = file.stat()
    version = [str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    item = ArtefactCache().get(
        Artefact("checksum", {"file": version}), lambda: Item({"sha256": file_digest(file)})
    )
    return str(item.facts["sha256"])
