"""The `search` config group."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from knowsweep.settings import Settings

MAX_TRIALS = 100_000


class SearchSettings(Settings):
    sampler: Literal["tpe", "gp", "random", "grid"] = "tpe"
    trials: Annotated[int, Field(gt=0, le=MAX_TRIALS)] | None = None
    minutes: PositiveFloat | None = None
    startup_trials: PositiveInt = 10
    warm_start: Path | tuple[Path, ...] | None = None  # earlier run folders
    defaults_first: bool = False
    repeats: Annotated[int, Field(gt=0, le=100)] = 1
    objective: str | tuple[str, ...] | None = None  # the task's first headline metric by default
    at_least: dict[str, float] = {}  # noqa: RUF012 (pydantic copies defaults)
    at_most: dict[str, float] = {}  # noqa: RUF012
    prune: Annotated[float, Field(ge=0, le=0.5)] = 0
    space: dict[str, Any] = {}  # noqa: RUF012
    select: dict[str, Any] = {}  # noqa: RUF012 (what every trial of a search must say)
    final: dict[str, Any] = {}  # noqa: RUF012 (what changes when the winner is scored)
