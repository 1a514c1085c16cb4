"""The settings that the engine reads. A task's own keys lie beside them."""

import time
from pathlib import Path

from pydantic import ConfigDict, PositiveFloat, PositiveInt

from knowsweep.config.cluster import ClusterSettings, Local
from knowsweep.runs.tracker import WandbSettings
from knowsweep.search.settings import SearchSettings
from knowsweep.settings import Settings


class Limits(Settings):
    job_minutes: PositiveFloat | None = None
    worker_deaths: PositiveInt = 3
    same_failures: PositiveInt = 5


class RunLocation(Settings):
    """Where a run works and where it writes."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    out: str | None = None
    cluster: ClusterSettings = Local()

    def folder(self) -> Path:
        return Path(self.out or time.strftime("runs/%Y-%m-%d-%H%M%S")).expanduser().resolve()


class RunSettings(RunLocation):
    task: str
    seed: int = 0
    workers: PositiveInt | None = None
    limits: Limits = Limits()
    wandb: WandbSettings = WandbSettings()
    search: SearchSettings | None = None
