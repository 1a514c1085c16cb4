"""One setting of a task, planned and ready to run, and the stretches in which it runs."""

from dataclasses import dataclass

from knowsweep.settings import Config
from knowsweep.task import Plan


@dataclass(frozen=True)
class Trial:
    name: str
    swept: Config  # the settings that vary in this sweep, by dotted name
    config: Config
    plan: Plan


@dataclass(frozen=True)
class Leg:
    """A trial's first `end` shards. A search may then hold the trial back, send it on, or prune it."""

    trial: Trial
    end: int
    pruned: bool = False  # the trial ends here
    error: str | None = None  # it failed before it could start

    @classmethod
    def whole(cls, trial: Trial) -> Leg:
        return cls(trial, len(trial.plan.shards))

    @property
    def is_last(self) -> bool:
        return self.pruned or self.end == len(self.trial.plan.shards)
