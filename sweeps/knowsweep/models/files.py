"""Finding and identifying a pretrained model's files, without torch."""

import json
import math
import platform
import re
from dataclasses import dataclass, field, replace
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import psutil
from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator
from safetensors import SafetensorError, safe_open

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item
from knowsweep.io.files import digest, file_digest
from knowsweep.settings import Settings
from knowsweep.task import Resident

type Precision = Literal["fp32", "bf16", "fp16"]

_WEIGHTS = {"safetensors": "*.safetensors", "bin": "pytorch_model*.bin"}
_FILES = {kind: [files, "*.json", "*.txt", "*.model", "*.jinja"] for kind, files in _WEIGHTS.items()}
_COPY = "consolidated"  # Mistral's repositories repeat their weights under this name, for another runtime
_NOT_DOWNLOADED = ["*/*", f"{_COPY}*"]  # subfolders hold such copies too
_WIDTHS = ("hidden_size", "n_embd", "d_model", "dim")
_MLP_WIDTHS = ("intermediate_size", "n_inner", "ffn_dim")
_QUANTISED = "Quantised backbones are not supported. Use the full weights with backbone.dtype=bf16"
_GPU_WORKSPACE = 1_000_000_000  # the CUDA context and a batch of one


class _ModelSettings(Settings):
    path: str
    revision: str | None = None
    dtype: Precision = "fp32"
    weights: Literal["safetensors", "bin"] = "safetensors"


class BackboneSettings(_ModelSettings):
    architectures: Path | None = None
    batch_gb: PositiveFloat | None = None
    cpus: PositiveInt = 1
    gpus: Annotated[float, Field(ge=0.01)] = 1
    cuda_graphs: bool = Field(default=False, exclude_if=not_)

    @field_validator("dtype", mode="before")
    @classmethod
    def _not_quantised(cls, dtype: object) -> object:
        if re.fullmatch(r"(int|nf|fp)[48]|[48].?bit", str(dtype).lower()):
            raise ValueError(_QUANTISED)
        return dtype

    @field_validator("gpus")
    @classmethod
    def _whole_above_one(cls, gpus: float) -> float:
        if gpus > 1 and gpus % 1:
            raise ValueError("give a fraction of one GPU, or a whole number of them")
        return gpus

    @model_validator(mode="after")
    def _can_be_captured(self) -> Self:
        if self.cuda_graphs and (self.gpus > 1 or self.dtype == "fp16"):
            raise ValueError("cuda_graphs needs at most one GPU, and a dtype other than fp16")
        return self


class AuxiliaryModel(_ModelSettings):
    """Names a model that runs beside the backbone, on the same worker."""

    def alone(self) -> BackboneSettings:
        return BackboneSettings(**self.model_dump(include=set(AuxiliaryModel.model_fields)))

    def beside(self, backbone: BackboneSettings) -> BackboneSettings:
        return self.alone().model_copy(update={"gpus": backbone.gpus})


@dataclass(frozen=True)
class ModelFiles:
    settings: BackboneSettings
    folder: Path
    config: dict[str, Any] = field(compare=False)
    hashes: dict[str, str] = field(compare=False)  # of each file, by name
    files_digest: str  # of the weights and tokenizer alone
    fingerprint: str  # also of the dtype
    file_bytes: int
    parameters: int
    from_hub: bool

    def resident(self) -> Resident:
        settings = self.settings
        weights = self.parameters * (4 if settings.dtype == "fp32" else 2)
        paths = () if self.from_hub else (self.folder,)
        return Resident(self, settings.cpus, settings.gpus, self.host_bytes, weights + _GPU_WORKSPACE, paths)

    def reference(self) -> BackboneSettings:
        """Return settings that find these same files again from anywhere."""
        # A snapshot's folder is named after its commit.
        settings = self.settings
        path, revision = (settings.path, self.folder.name) if self.from_hub else (str(self.folder), None)
        return BackboneSettings(path=path, revision=revision, dtype=settings.dtype, weights=settings.weights)

    def on_this_node(self) -> Self:
        """Find the files that the driver found, on this node's disk or on the hub."""
        folder = self.folder
        if self.from_hub and not folder.is_dir():
            folder = _download(self.reference(), "backbone")
        differing = _hashes(folder, self.settings).items() ^ self.hashes.items()
        if not all(name.startswith(_COPY) for name, _ in differing):
            raise InputError(
                f"{folder} on {platform.node()} is missing or differs from the driver's copy. Copy it again."
            )
        return replace(self, folder=folder)

    @property
    def name(self) -> str:
        return self.settings.path.rstrip("/").rpartition("/")[2]

    @property
    def kind(self) -> Literal["encoder", "decoder", "encoder_decoder"]:
        if self.config.get("is_encoder_decoder"):
            return "encoder_decoder"
        classes = self.config.get("architectures") or ()
        generates = any(name.endswith(("ForCausalLM", "LMHeadModel", "Generation")) for name in classes)
        return "decoder" if generates else "encoder"

    @property
    def text_config(self) -> dict[str, Any]:
        """A model that also reads images nests the settings of its language model."""
        return self.config.get("text_config") or self.config

    @property
    def width(self) -> int:
        return int(next(self.text_config[key] for key in _WIDTHS if key in self.text_config))

    @property
    def mlp_width(self) -> int:
        return int(next(filter(None, map(self.text_config.get, _MLP_WIDTHS)), 0) or 4 * self.width)

    @property
    def label(self) -> dict[str, str]:
        """Describe the model to W&B, without its path."""
        return {"name": self.name, "dtype": self.settings.dtype, "id": self.fingerprint[:8]}

    @property
    def checksum(self) -> dict[str, str]:
        """Return the model's entry in `Plan.data`, by which a resumed run notices other weights."""
        return {f"{self.name} {self.settings.dtype}": self.fingerprint}

    @property
    def host_bytes(self) -> int:
        """Estimate a CPU worker's memory: 16-bit files widened to fp32, a batch, and the libraries."""
        batch = self.settings.batch_gb * 1e9 if self.settings.batch_gb else cpu_batch_bytes()
        return int(2 * self.file_bytes + batch + 1e9)


def cpu_batch_bytes() -> int:
    """A CPU gains nothing from batches past a few gigabytes."""
    return min(6_000_000_000, psutil.virtual_memory().total // 4)


def find_model(settings: BackboneSettings, section: str = "backbone") -> ModelFiles:
    """Download the model if need be, and check that it can be read. `section` holds `settings`."""
    folder = Path(settings.path).expanduser()
    from_hub = not folder.is_dir()
    folder = _download(settings, section) if from_hub else folder.resolve()
    weights = [file for file in folder.glob(_WEIGHTS[settings.weights]) if not file.name.startswith(_COPY)]
    if not weights or not (folder / "config.json").is_file():
        raise InputError(
            f"{section}.path={settings.path} lacks config.json or {settings.weights} weights. Save the model "
            f"with `save_pretrained`. If you trust its pickled .bin weights, set {section}.weights=bin."
        )
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise InputError(f"{folder}/config.json is not JSON: {error}") from None
    if quantised := config.get("quantization_config") or config.get("quantization"):
        bits = quantised.get("bits") or next((n for n in (4, 8) if quantised.get(f"load_in_{n}bit")), None)
        kind = f"{bits}-bit " * bool(bits) + (quantised.get("quant_method") or "quantised")
        raise InputError(f"{section}.path={settings.path} holds {kind} weights. {_QUANTISED}.")
    files_digest = digest(hashes := _hashes(folder, settings))
    return ModelFiles(
        settings,
        folder,
        config,
        hashes,
        files_digest,
        fingerprint=digest(files_digest, settings.dtype),
        file_bytes=sum(file.stat().st_size for file in weights),
        parameters=sum(map(_parameters, weights)),
        from_hub=from_hub,
    )


def cached_file_digest(file: Path) -> str:
    """Hashing 13B weights takes a minute, so it is done once for each version of a file."""
    status = file.stat()
    version = [str(file.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    artefact = Artefact("checksum", {"file": version})
    return str(ArtefactCache().get(artefact, lambda: Item({"sha256": file_digest(file)})).facts["sha256"])


def _hashes(folder: Path, settings: BackboneSettings) -> dict[str, str]:
    files = (file for pattern in _FILES[settings.weights] for file in folder.glob(pattern))
    return {file.name: cached_file_digest(file) for file in files}


def _parameters(file: Path) -> int:
    if file.suffix == ".bin":  # it takes torch to look inside, so this assumes fp32
        return file.stat().st_size // 4
    try:
        with safe_open(file, "numpy") as stored:
            return sum(math.prod(stored.get_slice(name).get_shape()) for name in stored.keys())  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{file} is damaged or incomplete: {error}") from None


def _download(settings: BackboneSettings, section: str) -> Path:
    from huggingface_hub import constants, snapshot_download  # noqa: PLC0415 (slow, and a folder needs none)

    # Some set this to years to mean no limit, which overflows the HTTP client's wait for a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    only: dict[str, Any] = {"allow_patterns": _FILES[settings.weights], "ignore_patterns": _NOT_DOWNLOADED}
    try:
        return Path(snapshot_download(settings.path, revision=settings.revision, **only))
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(
            f"{section}.path={settings.path} is not a folder, and the model hub did not supply it: {reason}"
        ) from None
