"""One worker: used inline for a single run, and as a Ray actor in a sweep."""

import json
import pkgutil
import time
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

from knowsweep.engine.recent import RecentItems
from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, Item, compute
from knowsweep.secrets import redacted
from knowsweep.task import Items, Resident, Shard, StageEnd, Task


@dataclass(frozen=True)
class Job:
    """Prepare `artefacts` if there are any; otherwise run `shard`."""

    task: str
    resident: Resident
    items: Items
    artefacts: Sequence[Artefact] = ()
    shard: Shard | None = None
    is_stage: bool = False


@dataclass(frozen=True)
class Outcome:
    values: Sequence[Any] = ()
    seconds: float = 0.0
    error: str | None = None  # the cause; for an unexpected error, its traceback follows
    # A dead worker's job is worth another try. A resident that is refused stops the sweep.
    fault: Literal["job", "worker", "resident"] = "job"
    files: Mapping[str, bytes] = field(default_factory=dict)
    checkpoint: Item | None = None
    last_stage: bool = False


def load_task(name: str) -> Task:
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"task={name} does not name a task class: {error}") from None
    if not (isinstance(kind, type) and hasattr(kind, "reduce")):  # the name may come from a stranger's folder
        raise InputError(f"task={name} is not a task class.")
    task: Task = kind()
    return task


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
            task = load_task(job.task)
            if self._holds != wanted:
                self._holds = self._loaded = None  # two backbones may not fit at once
                self._loaded = task.load(job.resident.source)
                self._holds = wanted
            start = time.perf_counter()
            if job.artefacts:
                prepare = compute if job.artefacts[0].compute else getattr(task, "prepare", compute)
                return Outcome(prepare(self._loaded, job.artefacts, items), time.perf_counter() - start)
            records = task.run(self._loaded, job.shard, items)
            outcome = Outcome(seconds=time.perf_counter() - start)
            if isinstance(records, StageEnd):
                outcome = replace(outcome, checkpoint=records.checkpoint, last_stage=records.last)
                records = [records.record]
            files = {name: content for record in records for name, content in record.pop("files", {}).items()}
            # Through JSON here, so that a record that cannot be stored fails its trial and not the driver.
            return replace(outcome, values=json.loads(json.dumps(records)), files=files)
        except Exception as error:
            refused = isinstance(error, InputError) and self._holds != wanted
            return Outcome(error=explain(error), fault="resident" if refused else "job")


@dataclass(eq=False)
class Seat:
    """A worker as the driver sees it. It has at most one job."""

    idle: bool = True
    holds: Resident | None = None
    recent: RecentItems = field(default_factory=RecentItems)


class Pool(Protocol):
    @property
    def seats(self) -> Sequence[Seat]:
        """Those that are starting included."""

    def provide(self, wanted: Sequence[Resident]) -> None:
        """Start workers for these residents, retiring idle ones of other shapes if they are in the way."""

    def fits(self, seat: Seat, resident: Resident) -> bool: ...

    def share(self, item: Item) -> Item:
        """The item in the form in which many jobs can be given it. Its arrays are read-only."""

    def submit(self, seat: Seat, job: Job) -> None: ...

    def wait(self) -> tuple[Seat, Outcome] | None:
        """The next job to end, or None if something else may have changed."""


class InlinePool:
    def __init__(self) -> None:
        self._worker = Worker()
        self.seats = [Seat()]

    def provide(self, wanted: Sequence[Resident]) -> None:
        pass

    def fits(self, seat: Seat, resident: Resident) -> bool:
        return True

    def share(self, item: Item) -> Item:
        for array in item.arrays.values():
            array.flags.writeable = False
        return item

    def submit(self, seat: Seat, job: Job) -> None:
        self._job, seat.idle = job, False

    def wait(self) -> tuple[Seat, Outcome]:
        outcome = self._worker.work(self._job)
        self.seats[0].idle = True
        return self.seats[0], outcome
