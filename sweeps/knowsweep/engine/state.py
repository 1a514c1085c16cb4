"""What the driver knows beyond its results, kept for `knowsweep status` and `knowsweep report`."""

import time
from typing import Literal

from knowsweep.report.experiment import Experiment
from knowsweep.settings import Settings

STATE = "state.json"


class Pace(Settings):
    """Of the latest command on the folder."""

    started: float
    measured: float
    trials_left: int | None  # unknown under a budget of time alone
    done: float  # the share of the command's work
    deadline: float | None = None  # of that budget

    def seconds_left(self) -> float | None:
        end = self.started + (self.measured - self.started) / self.done if self.done else None
        ends = [each for each in (None if self.trials_left is None else end, self.deadline) if each]
        return max(0, min(ends) - time.time()) if ends else None


class State(Settings):
    format_version: Literal[1] = 1
    headline: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    experiment: Experiment | None = None
    notes: tuple[str, ...] = ()  # what searches concluded
    pace: Pace | None = None
