"""A job sent to a cluster, as its `out` folder remembers it."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal, NamedTuple

from knowsweep.settings import Settings

JOB_FOLDER = ".job"
JOB_RECORD = f"{JOB_FOLDER}/submission.json"


class JobState(NamedTuple):
    name: str  # in the scheduler's own words
    active: bool


class Submission(Settings, ABC):
    format_version: Literal[1] = 1
    job: str

    @abstractmethod
    def state(self, folder: Path) -> JobState: ...

    @abstractmethod
    def logs(self, folder: Path) -> str: ...

    @abstractmethod
    def cancel(self) -> None: ...
