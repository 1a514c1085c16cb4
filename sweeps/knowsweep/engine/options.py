"""The settings that the engine reads. A task's own keys lie beside them."""

import time
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt

from knowsweep.cluster.options import ClusterSettings, Local
from knowsweep.settings import Settings

MAX_TRIALS = 100_000


class SearchSettings(Settings):
    sampler: Literal["tpe", "gp", "random", "grid"] = "tpe"
    trials: Annotated[int, Field(gt=0, le=MAX_TRIALS)] | None = None
    minutes: PositiveFloat | None = None
    startup_trials: PositiveInt = 10
    objective: str | tuple[str, ...] | None = None  # the task's first headline metric by default
    at_least: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    at_most: dict[str, float] = {}  # noqa: RUF012
    prune: Annotated[float, Field(ge=0, le=0.5)] = 0
    space: dict[str, Any] = {}  # noqa: RUF012
    spaces: dict[str, Any] = {}  # noqa: RUF012 (for `space` to pick from by interpolation)
    select: dict[str, Any] = {}  # noqa: RUF012 (what every trial of a search must say)
    final: dict[str, Any] = {}  # noqa: RUF012 (what changes when the winner is scored)


class WandbSettings(Settings):
    mode: Literal["offline", "online", "disabled"] = "offline"
    project: str = "knowsweep"
    entity: str | None = None
    cases: bool = False
    host: bool = False
    patience_seconds: PositiveFloat = 30


class Limits(Settings):
    job_minutes: PositiveFloat | None = None
    worker_deaths: PositiveInt = 3
    same_failures: PositiveInt = 5


class Whereabouts(Settings):
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    out: str | None = None
    cluster: ClusterSettings = Local()

    def folder(self) -> Path:
        return Path(self.out or time.strftime("runs/%Y-%m-%d-%H%M%S")).expanduser().resolve()


class RunSettings(Whereabouts):
    task: str
    seed: int = 0
    workers: PositiveInt | None = None
    limits: Limits = Limits()
    wandb: WandbSettings = WandbSettings()
    search: SearchSettings | None = None
