"""The contract for a source of trials, and the simplest source: grid points that run once."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Protocol

from knowsweep.config.sweep import Sweep
from knowsweep.report.results import Result
from knowsweep.runs.folder import RunFolder
from knowsweep.runs.trial import Trial
from knowsweep.settings import Config
from knowsweep.task import Plan, Resident, Summary, Task

LARGEST_GROUP = 64  # all its plans are in memory at once, and an interruption loses a shard of each


@dataclass(frozen=True)
class Rung:
    """A trial's first `end` shards. A search may then hold the trial back, send it on, or prune it."""

    trial: Trial
    end: int
    pruned: bool = False  # the trial ends here
    error: str | None = None  # it failed before it could start
    has_peer: bool = False  # the source's next rung is of the same `Plan.group`

    @classmethod
    def whole(cls, trial: Trial) -> Rung:
        return cls(trial, len(trial.plan.shards))

    @property
    def is_last(self) -> bool:
        return self.pruned or self.end == len(self.trial.plan.shards)


class TrialSource(Protocol):
    resident: Resident  # what its trials need loaded
    metrics: Sequence[str]  # what every trial must give
    cost: float  # of the trials that were left when it was opened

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


class Groups[Member]:
    """Sorts trials into those that one job can run together."""

    def __init__(self) -> None:
        self.members: dict[Hashable, list[Member]] = {}
        self._stacks: dict[str, dict[Hashable, int]] = {}  # each group's place among those that can stack

    def add(self, member: Member, plan: Plan) -> int:
        """Take a trial, and give the size of its group so far."""
        group: Hashable = plan.group or len(self.members)  # a trial of no group is its own
        if plan.stack:
            key, size = plan.stack
            places = self._stacks.setdefault(key, {})
            group = key, places.setdefault(group, len(places)) // size
        self.members.setdefault(group, []).append(member)
        return len(self.members[group])


class GridSource:
    """The points that share a resident. Only their numbers are kept, so that memory stays flat."""

    metrics: Sequence[str] = ()

    def __init__(self, task: Task, sweep: Sweep, resident: Resident) -> None:
        self._task, self._sweep, self.resident = task, sweep, resident
        self.groups = Groups[int]()
        self._costs, self.cost = dict[int, float](), 0.0
        self._due: deque[tuple[int, bool]] = deque()

    def add(self, index: int, plan: Plan) -> bool:
        """Take a point, and tell whether it needs jobs of its own."""
        self._costs[index] = plan.cost
        return (self.groups.add(index, plan) - 1) % LARGEST_GROUP == 0

    def open(self, run: RunFolder) -> int:
        # Failed points go last, or a few that always fail would stop every attempt at the others.
        self._due = deque(
            (index, index != peers[-1])
            for status in (None, "failed")
            for group in self.groups.members.values()
            for peers in batched(
                [each for each in group if run.statuses.get(str(each)) == status],
                LARGEST_GROUP,
                strict=False,
            )
            for index in peers
        )
        self.cost = sum(self._costs[index] for index, _ in self._due)
        return len(self._due)

    def ask(self) -> Rung | None:
        if not self._due:
            return None
        index, has_peer = self._due.popleft()
        config = (point := self._sweep[index]).trial_config()
        trial = Trial(str(index), point.swept, config, self._task.plan(config))
        return Rung(trial, len(trial.plan.shards), has_peer=has_peer)

    def hold(self, rung: Rung, summary: Summary) -> None:
        raise AssertionError("A grid's trials run whole.")

    def tell(self, result: Result) -> None:
        pass
