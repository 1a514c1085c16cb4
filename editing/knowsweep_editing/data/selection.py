"""Which cases a trial scores, what its editor may learn from, and what tables call them."""

from dataclasses import dataclass
from functools import cache, lru_cache

from knowsweep.io.files import digest
from knowsweep.io.splits import OWN, SplitName
from knowsweep_editing.data.builtin_probes import with_locality
from knowsweep_editing.data.cases import Case
from knowsweep_editing.data.datasets import DatasetSettings, editor_splits, load_split, without_edits_of
from knowsweep_editing.editors.base import Splits


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    splits: Splits
    title: dict[str, str]
    content: str
    checksums: dict[str, str]  # of the files read so far, which `splits` may add to


class Selector:
    """Reads and filters each split once, since a sweep plans many trials on the same ones."""

    def __init__(self) -> None:
        self._load, self.select = cache(load_split), lru_cache(64)(self._select)

    def _select(self, dataset: DatasetSettings, trains: bool, version: int) -> Selection:
        is_current, checksums = version > 1, {}
        if not is_current and dataset.path and dataset.path.expanduser().is_dir():
            dataset = dataset.holding_out("valid")  # a folder's only file was always cut
        files = dataset.model_copy(update={"split": "valid", "limit": None})

        def cases_of(name: SplitName) -> list[Case]:
            split = self._load(files, name)
            checksums[f"{dataset.path if is_current and dataset.path else dataset.name} {name}"] = (
                split.checksum
            )
            return split.cases

        cases, title = cases_of(dataset.split), {"dataset": dataset.name, "split": str(dataset.split)}
        cases_of("valid")
        if is_current:
            if dataset.split == "valid" and "test" in dataset.hold_out:
                cases = without_edits_of(cases_of("test"), cases)
            scored, cases = self._load(files, dataset.split), with_locality(cases)
            title = {"dataset": dataset.title(scored), "split": scored.name}
            if title["dataset"] == OWN and dataset.instruction:  # the name no longer implies it
                title["instruction"] = digest(dataset.instruction)[:8]
        cases = cases[: dataset.limit]
        content = digest([case.model_dump(exclude={"id"}) for case in cases])[:8]
        return Selection(cases, editor_splits(cases_of, dataset.split, trains), title, content, checksums)
