"""One setting of a task, planned and ready to run."""

from dataclasses import dataclass

from knowsweep.settings import Config
from knowsweep.task import Plan


@dataclass(frozen=True)
class Trial:
    name: str
    swept: Config  # the settings that vary in this sweep, by dotted name
    config: Config
    plan: Plan
