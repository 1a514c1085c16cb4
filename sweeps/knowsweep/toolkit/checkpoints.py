"""Finding and identifying a backbone's files, without torch."""

import json
import math
import platform
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import psutil
import yaml
from pydantic import Field, PositiveFloat, PositiveInt, field_validator
from safetensors import SafetensorError, safe_open

from knowsweep.errors import InputError
from knowsweep.settings import CONF, Settings
from knowsweep.task import Resident
from knowsweep.toolkit.artefacts import Artefact, ArtefactCache, Item
from knowsweep.toolkit.files import digest, file_digest

Role = Literal["q", "k", "v", "o", "up", "down", "gate"]

_MODEL_FILES = ("*.safetensors", "*.json", "*.txt", "*.model", "*.jinja")
_GPU_WORKSPACE = 1_000_000_000  # the CUDA context and a batch of one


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
    gpus: Annotated[float, Field(ge=0.01)] = 1

    @field_validator("gpus")
    @classmethod
    def _whole_above_one(cls, gpus: float) -> float:
        if gpus > 1 and gpus % 1:
            raise ValueError("give a fraction of one GPU, or a whole number of them")
        return gpus


@dataclass(frozen=True)
class Checkpoint:
    """A backbone on disk. `fingerprint` covers its weights, tokenizer, dtype and module map."""

    settings: BackboneSettings
    folder: Path
    architecture: Architecture
    fingerprint: str
    files_digest: str  # of the weights and tokenizer alone
    file_bytes: int
    layers: int
    parameters: int
    from_hub: bool

    def resident(self) -> Resident:
        settings = self.settings
        weights = self.parameters * (4 if settings.dtype == "fp32" else 2)
        paths = () if self.from_hub else (self.folder,)
        return Resident(self, settings.cpus, settings.gpus, self.host_bytes, weights + _GPU_WORKSPACE, paths)

    def reference(self) -> BackboneSettings:
        """How to find these same files again, from anywhere."""
        # A snapshot's folder is named after its commit.
        path, revision = (self.settings.path, self.folder.name) if self.from_hub else (str(self.folder), None)
        return BackboneSettings(path=path, revision=revision, dtype=self.settings.dtype)

    def on_this_node(self) -> "Checkpoint":
        """The same files as the driver found, from this node's disk or from the hub."""
        folder = self.folder
        if self.from_hub and not folder.is_dir():
            folder = _download(self.reference())
        if digest(_contents(_files(folder))) != self.files_digest:
            raise InputError(
                f"{folder} on {platform.node()} is missing or differs from the driver's copy. Copy it again."
            )
        return replace(self, folder=folder)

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
    from_hub = not folder.is_dir()
    folder = _download(settings) if from_hub else folder.resolve()
    files = _files(folder)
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
    contents = _contents(files)
    return Checkpoint(
        settings,
        folder,
        architecture,
        fingerprint=digest(contents, settings.dtype, architecture.model_dump()),
        files_digest=digest(contents),
        file_bytes=sum(file.stat().st_size for file in files),
        layers=config[architecture.layer_count],
        parameters=sum(_parameters(file) for file in files if file.suffix == ".safetensors"),
        from_hub=from_hub,
    )


def _files(folder: Path) -> list[Path]:
    return sorted(file for pattern in _MODEL_FILES for file in folder.glob(pattern))


def _contents(files: list[Path]) -> dict[str, str]:
    return {file.name: _remembered_digest(file) for file in files}


def _parameters(file: Path) -> int:
    try:
        with safe_open(file, "numpy") as stored:
            return sum(math.prod(stored.get_slice(name).get_shape()) for name in stored.keys())  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{file} is damaged or incomplete: {error}") from None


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
