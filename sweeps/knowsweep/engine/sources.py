"""The contract for a source of trials, and the simplest source: grid points that run once."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from knowsweep.config.sweep import Sweep
from knowsweep.report.results import Result
from knowsweep.runs.folder import RunFolder
from knowsweep.runs.trial import Trial
from knowsweep.settings import Config
from knowsweep.task import Resident, Summary, Task


@dataclass(frozen=True)
class Rung:
    """A trial's first `end` shards. A search may then hold the trial back, send it on, or prune it."""

    trial: Trial
    end: int
    pruned: bool = False  # the trial ends here
    error: str | None = None  # it failed before it could start

    @classmethod
    def whole(cls, trial: Trial) -> Rung:
        return cls(trial, len(trial.plan.shards))

    @property
    def is_last(self) -> bool:
        return self.pruned or self.end == len(self.trial.plan.shards)


class TrialSource(Protocol):
    resident: Resident  # what its trials need loaded
    metrics: Sequence[str]  # what every trial must give

    def open(self, run: RunFolder) -> int:
        """Take up what the folder holds. Returns how many trials are left, or 0 if that is unknown."""

    def ask(self) -> Rung | None:
        """Give the next rung, or None if there is none until a running one ends."""

    def hold(self, rung: Rung, summary: Summary) -> None:
        """Take the scores of a rung that was not its trial's last."""

    def tell(self, result: Result) -> None:
        """Learn from a finished trial."""


def shared_settings(task: Task, configs: Iterable[Config]) -> Config:
    return dict(task.shared_settings(configs)) if hasattr(task, "shared_settings") else {}


class GridSource:
    """The points that share a resident. Only their numbers are kept, so that memory stays flat."""

    metrics: Sequence[str] = ()

    def __init__(self, task: Task, sweep: Sweep, resident: Resident) -> None:
        self._task, self._sweep, self.resident = task, sweep, resident
        self.indexes: deque[int] = deque()

    def open(self, run: RunFolder) -> int:
        # Failed points go last, or a few that always fail would stop every attempt at the others.
        statuses = [(index, run.statuses.get(str(index))) for index in self.indexes]
        self.indexes = deque(index for due in (None, "failed") for index, status in statuses if status == due)
        return len(self.indexes)

    def ask(self) -> Rung | None:
        if not self.indexes:
            return None
        point = self._sweep[index := self.indexes.popleft()]
        config = point.trial_config()
        return Rung.whole(Trial(str(index), point.swept, config, self._task.plan(config)))

    def hold(self, rung: Rung, summary: Summary) -> None:
        raise AssertionError("A grid's trials run whole.")

    def tell(self, result: Result) -> None:
        pass
