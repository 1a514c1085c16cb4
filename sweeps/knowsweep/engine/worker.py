"""A worker, which runs inline or as a Ray actor, and the contract for a pool of workers."""

import json
import time
import traceback
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item, compute
from knowsweep.runs.trial import Outcome
from knowsweep.secrets import redacted
from knowsweep.task import CHECKPOINT, Items, Record, Resident, Shard, StageEnd, load_task

_SPARE_BYTES = 2**27  # for the small jobs that come between two large ones


@dataclass(frozen=True)
class Job:
    """Prepare `artefacts` if there are any; otherwise run `shards`, each of another trial of one group."""

    task: str
    resident: Resident
    items: Items
    artefacts: Sequence[Artefact] = ()
    shards: Sequence[Shard] = ()
    is_stage: bool = False


class RecentItems:
    """An LRU cache, so that each item is read and sent once. It holds little more than the largest job."""

    def __init__(self) -> None:
        self._items = OrderedDict[str, Item]()
        self._bytes = self._largest_job = 0

    def keep(self, items: Items) -> dict[str, Item]:
        """Return the same items, each as the very object that an earlier job had, if it is still held."""
        kept = dict(items)
        keys = [key for key in items if key != CHECKPOINT]  # that name stands for another item each time
        for key in keys:
            if key not in self._items:
                self._bytes += items[key].size
            kept[key] = self._items.setdefault(key, items[key])
            self._items.move_to_end(key)
        self._largest_job = max(self._largest_job, sum(kept[key].size for key in keys))
        while self._bytes > self._largest_job + _SPARE_BYTES:
            self._bytes -= self._items.popitem(last=False)[1].size
        return kept


def explain(error: Exception) -> str:
    if isinstance(error, InputError):
        return redacted(str(error))
    return redacted(f"{type(error).__name__}: {error}\n{''.join(traceback.format_exception(error))}")


class Worker:
    def __init__(self) -> None:
        self._holds: tuple[str, Any] | None = None
        self._loaded: Any = None
        self._recent = RecentItems()

    def work(self, job: Job) -> Outcome:
        wanted, items = (job.task, job.resident.source), self._recent.keep(job.items)
        try:
            task: Any = load_task(job.task)
            if self._holds != wanted:
                self._holds = self._loaded = None  # two backbones may not fit at once
                self._loaded = task.load(job.resident.source)
                self._holds = wanted
            start = time.perf_counter()
            if job.artefacts:
                prepare = compute if job.artefacts[0].compute else getattr(task, "prepare", compute)
                return Outcome(prepare(self._loaded, job.artefacts, items), time.perf_counter() - start)
            if len(job.shards) == 1:
                return _outcome(task.run(self._loaded, job.shards[0], items), time.perf_counter() - start)
            by_trial = task.run_group(self._loaded, job.shards, items)
            share = (time.perf_counter() - start) / len(job.shards)
            return Outcome(parts=[_outcome(records, share) for records in by_trial])
        except Exception as error:
            refused = isinstance(error, InputError) and self._holds != wanted
            return Outcome(error=explain(error), fault="resident" if refused else "job")


def _outcome(records: Sequence[Record] | StageEnd, seconds: float) -> Outcome:
    outcome = Outcome(seconds=seconds)
    if isinstance(records, StageEnd):
        outcome = replace(outcome, checkpoint=records.checkpoint, last_stage=records.last)
        records = [records.record]
    files = {name: content for record in records for name, content in record.pop("files", {}).items()}
    # Through JSON here, so that a record that cannot be stored fails its trial and not the driver.
    return replace(outcome, values=json.loads(json.dumps(records)), files=files)


@dataclass(eq=False)
class WorkerHandle:
    """A worker as the driver sees it. It has at most one job."""

    idle: bool = True
    holds: Resident | None = None
    recent: RecentItems = field(default_factory=RecentItems)


class Pool(Protocol):
    @property
    def workers(self) -> Sequence[WorkerHandle]:
        """All workers, including those that are starting."""

    def provide(self, wanted: Sequence[Resident]) -> None:
        """Start workers for these residents, retiring idle ones of other shapes if they are in the way."""

    def fits(self, worker: WorkerHandle, resident: Resident) -> bool: ...

    def share(self, item: Item) -> Item:
        """Put an item in the form in which many jobs can be given it. Its arrays are read-only."""

    def submit(self, worker: WorkerHandle, job: Job) -> None: ...

    def wait(self) -> tuple[WorkerHandle, Outcome] | None:
        """Wait for the next job to end, or return None if something else may have changed."""


class InlinePool:
    """One worker, in the driver's own process."""

    def __init__(self) -> None:
        self._worker, self.workers = Worker(), [WorkerHandle()]

    def provide(self, wanted: Sequence[Resident]) -> None:
        pass

    def fits(self, worker: WorkerHandle, resident: Resident) -> bool:
        return True

    def share(self, item: Item) -> Item:
        for array in item.arrays.values():
            array.flags.writeable = False
        return item

    def submit(self, worker: WorkerHandle, job: Job) -> None:
        self._job, worker.idle = job, False

    def wait(self) -> tuple[WorkerHandle, Outcome]:
        outcome = self._worker.work(self._job)
        self.workers[0].idle = True
        return self.workers[0], outcome
