"""Results that trials share, cached on disk under a key that covers all their inputs."""

import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from knowsweep.toolkit.files import digest, write_atomically

FORMAT_VERSION = 1


def cache_folder() -> Path:
    return Path(os.environ.get("KNOWSWEEP_CACHE") or platformdirs.user_cache_dir("knowsweep")).absolute()


@dataclass(frozen=True)
class Artefact:
    """The name of one cached item. `spec` is JSON and holds every input that affects the item."""

    kind: str
    spec: Mapping[str, Any]
    needs: tuple["Artefact", ...] = ()
    together: int = 1  # how many like it are worth one job; an interruption loses the job under way

    @cached_property
    def key(self) -> str:
        return digest(self.kind, self.spec, [need.key for need in self.needs])


@dataclass(frozen=True)
class Item:
    """The value of an artefact: JSON facts and named arrays."""

    facts: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)


class ArtefactCache:
    def __init__(self) -> None:
        self.folder = cache_folder() / f"artefacts-v{FORMAT_VERSION}"

    def __contains__(self, artefact: Artefact) -> bool:
        return self._path(artefact).exists()

    def __getitem__(self, artefact: Artefact) -> Item:
        with safe_open(self._path(artefact), "numpy") as stored:
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118 (not a dict)
            return Item(json.loads(stored.metadata()["facts"]), arrays)

    def __setitem__(self, artefact: Artefact, item: Item) -> None:
        metadata = {"format_version": str(FORMAT_VERSION), "facts": json.dumps(item.facts)}
        # safetensors writes an array's memory as it lies, whatever its strides.
        arrays = {name: array.copy(order="C") for name, array in item.arrays.items()}
        write_atomically(self._path(artefact), save(arrays, metadata))

    def get(self, artefact: Artefact, compute: Callable[[], Item]) -> Item:
        if artefact not in self:
            self[artefact] = compute()
        return self[artefact]

    def _path(self, artefact: Artefact) -> Path:
        return self.folder / artefact.kind / f"{artefact.key}.safetensors"
