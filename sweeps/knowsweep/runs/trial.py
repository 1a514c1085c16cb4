"""A trial as it is planned, and the outcome of one job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from knowsweep.io.artefacts import Item
from knowsweep.settings import Config
from knowsweep.task import Plan


@dataclass(frozen=True)
class Trial:
    name: str
    swept: Config  # the settings that vary in this sweep, by dotted name
    config: Config
    plan: Plan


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
    parts: Sequence[Outcome] = ()  # of a job that ran a shard of several trials, one for each
