"""Results that trials share, cached on disk under a key that covers all their inputs."""

import json
import os
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save

from knowsweep.errors import InputError
from knowsweep.io.files import digest, write_atomically
from knowsweep.io.own_code import function_digest

FORMAT_VERSION = 1
PAID = "paid reply"  # the kind that costs money to make again
_ITEM_BYTES = 1000  # the overhead of an item in memory
_CODE = ContextVar[str | None]("code", default=None)


def cache_folder() -> Path:
    return Path(os.environ.get("KNOWSWEEP_CACHE") or platformdirs.user_cache_dir("knowsweep")).absolute()


@dataclass(frozen=True)
class Artefact:
    """An artefact names one cached item. Its `spec` is JSON, and holds every input that affects the item."""

    kind: str
    spec: Mapping[str, Any]
    needs: tuple[Artefact, ...] = ()
    batch_size: int = 1  # how many of its kind one job computes; an interruption loses the job under way
    on_driver: bool = False  # `Task.fetch` gets it, since only the driver can keep to a rate or a budget
    resources: Any = field(default=None, compare=False)  # what `compute` needs that is no part of the key
    # `compute(loaded, artefacts, items)` gives the items of a batch of this kind, on a worker. A dotted name
    # in its place spares the driver from importing the function.
    compute: Compute | str | None = field(default=None, compare=False)

    @cached_property
    def key(self) -> str:
        """The code of a user's `compute` is part of the key. For ours, the spec's `version` stands in."""
        code = function_digest(self.compute) if self.compute else None
        return digest(self.kind, self.spec, [need.key for need in self.needs], *filter(None, [code]))

    def __hash__(self) -> int:
        return hash(self.key)


@dataclass(frozen=True)
class Item:
    """An item is an artefact's value: facts that fit in JSON, and named arrays."""

    facts: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, label: str = "facts") -> Item:
        """Read a safetensors file whose metadata holds the facts under `label`."""
        with safe_open(path, "numpy") as stored:
            facts = json.loads((stored.metadata() or {})[label])
            return cls(facts, {name: stored.get_tensor(name) for name in stored.keys()})  # noqa: SIM118

    @cached_property
    def size(self) -> int:
        """Estimate its size in memory, in bytes."""
        return _ITEM_BYTES + len(json.dumps(self.facts)) + sum(each.nbytes for each in self.arrays.values())

    def to_bytes(self, label: str = "facts") -> bytes:
        metadata = {"format_version": str(FORMAT_VERSION), label: json.dumps(self.facts)}
        # safetensors writes an array's memory as it lies, whatever its strides.
        return save({name: np.asarray(each, order="C") for name, each in self.arrays.items()}, metadata)

    def part(self, prefix: str) -> dict[str, NDArray[Any]]:
        """Return the arrays that `prefixed` stored under this prefix, by their own names."""
        return {key.removeprefix(prefix): each for key, each in self.arrays.items() if key.startswith(prefix)}


type Compute = Callable[[Any, Sequence[Artefact], Mapping[str, Item]], Sequence[Item]]
type Prepare = Callable[[Sequence[Artefact], Mapping[str, Item]], Sequence[Item]]


def compute(loaded: Any, artefacts: Sequence[Artefact], items: Mapping[str, Item]) -> Sequence[Item]:
    if not (named := artefacts[0].compute):
        raise InputError(f"The artefact {artefacts[0].kind} names no function. Give it one as `compute`.")
    function: Compute = pkgutil.resolve_name(named) if isinstance(named, str) else named
    return function(loaded, artefacts, items)


def prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {prefix + name: each for name, each in arrays.items()}


def json_array(content: object) -> NDArray[np.uint8]:
    """Store bulky JSON as an array, since an item's facts lie in a header that holds only 100 MB."""
    return np.frombuffer(json.dumps(content).encode(), np.uint8)


@contextmanager
def cache_namespace(code: str | None) -> Iterator[None]:
    """Caches opened in this block keep their items apart by `code`, the hash of a user's own task."""
    with _CODE.set(code):
        yield


class ArtefactCache:
    def __init__(self) -> None:
        self.folder = cache_folder() / f"artefacts-v{FORMAT_VERSION}"
        self._code = _CODE.get()

    def __contains__(self, artefact: Artefact) -> bool:
        return self._path(artefact).exists()

    def __getitem__(self, artefact: Artefact) -> Item:
        return Item.read(self._path(artefact))

    def __setitem__(self, artefact: Artefact, item: Item) -> None:
        write_atomically(self._path(artefact), item.to_bytes())

    def facts(self, artefact: Artefact) -> Any:
        with safe_open(self._path(artefact), "numpy") as stored:
            return json.loads(stored.metadata()["facts"])

    def get(self, artefact: Artefact, compute: Callable[[], Item]) -> Item:
        if artefact not in self:
            self[artefact] = compute()
        return self[artefact]

    def missing(self, artefacts: Iterable[Artefact], seen: set[str]) -> Iterator[Artefact]:
        """Yield the uncached artefacts, each after its needs. Keys in `seen`, which grows, are skipped."""
        for artefact in artefacts:
            if artefact.key not in seen:
                seen.add(artefact.key)
                if artefact not in self:
                    yield from self.missing(artefact.needs, seen)
                    yield artefact

    def resolve(self, artefacts: Iterable[Artefact], prepare: Prepare) -> dict[str, Item]:
        """Return the items by key, computing those that are missing in this process."""
        wanted = {artefact.key: artefact for artefact in artefacts}
        for kind in dict.fromkeys(artefact.kind for artefact in wanted.values()):
            missing = [each for each in wanted.values() if each.kind == kind and each not in self]
            while missing:
                batch, missing = missing[: missing[0].batch_size], missing[missing[0].batch_size :]
                inputs = self.resolve([need for each in batch for need in each.needs], prepare)
                for artefact, item in zip(batch, prepare(batch, inputs), strict=True):
                    self[artefact] = item
        return {key: self[artefact] for key, artefact in wanted.items()}

    def _path(self, artefact: Artefact) -> Path:
        name = digest(artefact.key, self._code) if self._code and artefact.kind != PAID else artefact.key
        return self.folder / artefact.kind / f"{name}.safetensors"
