"""Which cases a trial scores, what its editor may learn from, and what tables call them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

from knowsweep.io.files import digest
from knowsweep.io.splits import OWN, SplitName, without_repeats
from knowsweep.io.words import folded
from knowsweep_editing.data.builtin_probes import with_locality
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.datasets import (
    DatasetSettings,
    Split,
    Splits,
    editor_splits,
    load_split,
    named_dataset,
)

type _Reader = Callable[[SplitName], Split]


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    splits: Splits
    title: dict[str, str]
    checksums: dict[str, str]  # of the files read so far, which `splits` may add to

    @cached_property
    def content(self) -> str:
        # Without these two, a run folder that was begun before they were read keeps its one table.
        left_out: Any = {"id": True, "probes": {"__all__": {"aliases", "rival"}}}
        return digest([case.model_dump(exclude=left_out) for case in self.cases])[:8]


class Selector:
    """Reads and filters each split once, since a sweep plans many trials on the same ones."""

    def __init__(self) -> None:
        self._load, self.select = cache(load_split), lru_cache(64)(self._select)

    def _select(self, dataset: DatasetSettings, trains: bool, version: int) -> Selection:
        if version == 1:
            return self._select_under_protocol_1(dataset, trains)
        read, checksums = self._reader(dataset, str(dataset.path or dataset.name))
        cases = (scored := read(dataset.split)).cases
        if dataset.split == "valid" and "test" in dataset.hold_out:  # a search must not choose on a test edit
            cases = without_repeats(cases, read("test").cases, _key, "valid edits are also in the test split")
        title = {"dataset": dataset.title(scored), "split": scored.name}
        if title["dataset"] == OWN and dataset.instruction:  # the name no longer implies it
            title["instruction"] = digest(dataset.instruction)[:8]

        def training(name: SplitName) -> list[Case]:
            split = self._load(named_dataset(dataset.train or "").holding_out("train"), name)
            checksums[f"dataset.train {name}"] = split.checksum
            return split.cases

        splits = editor_splits(
            lambda name: read(name).cases, dataset.split, trains, training if dataset.train else None
        )
        return Selection(with_locality(cases)[: dataset.limit], splits, title, checksums)

    def _select_under_protocol_1(self, dataset: DatasetSettings, trains: bool) -> Selection:
        """A run folder that was begun under protocol version 1 resumes with the cases and titles it had."""
        if dataset.path and dataset.path.expanduser().is_dir():
            dataset = dataset.holding_out("valid")  # a folder's only file was always cut
        read, checksums = self._reader(dataset, dataset.name)
        splits = editor_splits(lambda name: read(name).cases, dataset.split, trains)
        title = {"dataset": dataset.name, "split": str(dataset.split)}
        return Selection(read(dataset.split).cases[: dataset.limit], splits, title, checksums)

    def _reader(self, dataset: DatasetSettings, label: str) -> tuple[_Reader, dict[str, str]]:
        """Return a function that reads a split, and the checksums that it records under `label`."""
        files, checksums = dataset.model_copy(update={"split": "valid", "limit": None}), {}

        def read(name: SplitName) -> Split:
            checksums[f"{label} {name}"] = (split := self._load(files, name)).checksum
            return split

        for name in (dataset.split, "valid"):  # every run records these two
            read(name)
        return read, checksums


def _key(case: Case) -> tuple[str, str]:
    return folded(case.request.prompt.text), folded(case.request.target)
