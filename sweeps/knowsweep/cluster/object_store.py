"""Large items travel through Ray's object store: once to each node, whose workers all read that copy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from knowsweep.engine.worker import Job
from knowsweep.io.artefacts import Item

_SMALL = 100_000  # bytes. Below this, Ray too sends a value with the call


@dataclass(frozen=True)
class _Stored(Item):
    reference: Any = None


def stored(ray: Any, item: Item) -> Item:
    """Its arrays are views of the store, which keeps it for as long as the result lives."""
    if item.size < _SMALL:
        return item
    view = ray.get(reference := ray.put(item))
    return _Stored(view.facts, view.arrays, reference)


def split(job: Job) -> tuple[Job, list[str], list[Any]]:
    """The job without its stored items, then their keys and references."""
    large = {key: item.reference for key, item in job.items.items() if isinstance(item, _Stored)}
    small = {key: item for key, item in job.items.items() if key not in large}
    return replace(job, items=small), list(large), list(large.values())


def joined(job: Job, keys: Sequence[str], items: Sequence[Item]) -> Job:
    return replace(job, items={**job.items, **dict(zip(keys, items, strict=True))})
