"""One worker: used inline for a single run, and as a Ray actor in a sweep."""

import pkgutil
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from knowsweep.errors import InputError
from knowsweep.task import Items, Shard, Task
from knowsweep.toolkit.artefacts import Artefact


@dataclass(frozen=True)
class Job:
    """Prepare `artefacts` if there are any; otherwise run `shard`."""

    task: str
    source: Any
    items: Items
    artefacts: Sequence[Artefact] = ()
    shard: Shard | None = None


@dataclass(frozen=True)
class Outcome:
    values: Sequence[Any] = ()
    seconds: float = 0.0
    error: str | None = None  # the cause; for an unexpected error, its traceback follows


def load_task(name: str) -> Task:
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"task={name} does not name a task class: {error}") from None
    task: Task = kind()
    return task


class Worker:
    def __init__(self) -> None:
        self._holds: tuple[str, Any] | None = None
        self._loaded: Any = None

    def work(self, job: Job) -> Outcome:
        try:
            task = load_task(job.task)
            if self._holds != (job.task, job.source):
                self._holds = self._loaded = None  # two backbones may not fit at once
                self._loaded = task.load(job.source)
                self._holds = (job.task, job.source)
            start = time.perf_counter()
            values: Sequence[Any] = (
                task.prepare(self._loaded, job.artefacts, job.items)
                if job.artefacts
                else task.run(self._loaded, job.shard, job.items)
            )
            return Outcome(values, time.perf_counter() - start)
        except InputError as error:
            return Outcome(error=str(error))
        except Exception as error:
            return Outcome(error=f"{type(error).__name__}: {error}\n{traceback.format_exc()}")


class Pool(Protocol):
    """Workers numbered from 0, each with at most one job."""

    size: int

    def submit(self, worker: int, job: Job) -> None: ...

    def wait(self) -> tuple[int, Outcome]:
        """The next worker to finish, and its outcome."""


class InlinePool:
    size = 1

    def __init__(self) -> None:
        self._worker = Worker()

    def submit(self, worker: int, job: Job) -> None:
        self._job = job

    def wait(self) -> tuple[int, Outcome]:
        return 0, self._worker.work(self._job)
