"""Wraps an Optuna study: draws points within the budget, and keeps the Pareto front."""

import math
import os
import time
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from knowsweep.errors import InputError
from knowsweep.report.results import PARTIAL, Result
from knowsweep.search.objectives import Objectives, dominates
from knowsweep.search.sampler import NoRepeatSampler
from knowsweep.search.settings import MAX_TRIALS, SearchSettings
from knowsweep.search.space import Space, size
from knowsweep.settings import Config

_DEFAULT_TRIALS = 40


class _SoleWriter:
    """Replaces the journal's own lock, which outlives a killed driver. The folder's lock does its job."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def open_journal(path: Path) -> JournalStorage:
    if path.exists():  # the next line would be appended to a torn one, and make the study unreadable
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
    lock: Any = _SoleWriter()
    return JournalStorage(JournalFileBackend(str(path), lock))


def trial_budget(settings: SearchSettings, space: Space) -> int:
    points = size(space)
    if settings.sampler == "grid" and points > MAX_TRIALS:
        raise InputError(
            f"search.sampler=grid needs a space of at most {MAX_TRIALS} points, not {points}. "
            "Give each interval of real numbers as a choice or a range."
        )
    unlimited = settings.minutes or settings.sampler == "grid"
    return int(min(points, settings.trials or (MAX_TRIALS if unlimited else _DEFAULT_TRIALS)))


class Study:
    def __init__(
        self, storage: BaseStorage, name: str, settings: SearchSettings, space: Space, metric: str, seed: int
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self._storage, self._space, self._minutes = storage, space, settings.minutes
        self._objectives = Objectives(settings, metric)
        self._sampler = NoRepeatSampler(settings, space, seed)
        aims = ["maximize" if sign > 0 else "minimize" for sign in self._objectives.signs.values()]
        self._study = optuna.create_study(
            storage=storage, sampler=self._sampler, study_name=name, directions=aims, load_if_exists=True
        )
        self._id = storage.get_study_id_from_name(name)
        self._earlier_seconds: float = self._study.user_attrs.get("seconds", 0)
        self._first_draw = math.inf
        self.budget = trial_budget(settings, space)
        self.points: dict[int, Config] = {}  # by trial number
        self.unfinished: list[int] = []
        self.front: dict[int, tuple[float, ...]] = {}  # the gains of the complete trials that none beats
        for trial in self._study.get_trials(deepcopy=False):
            self._restore(trial)

    def may_draw(self) -> bool:
        return len(self.points) < self.budget and self._seconds() < 60 * (self._minutes or math.inf)

    def draw(self) -> int:
        self._first_draw = min(self._first_draw, time.monotonic())
        trial = self._study.ask(self._space)
        self._remember(trial.number, trial.params)
        return trial.number

    def tell(self, number: int, result: Result) -> None:
        if self._minutes:
            self._study.set_user_attr("seconds", self._seconds())
        if result.status == "failed":
            self._study.tell(number, state=TrialState.FAIL)
            return
        metrics = {name.removeprefix(PARTIAL): value for name, value in result.metrics.items()}
        metrics = {"seconds": result.seconds} | metrics
        values = [metrics[name] for name in self._objectives.signs]
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(self._id, number)
        trial = optuna.Trial(self._study, trial_id)
        for name, violation in self._objectives.violations(metrics).items():
            if name not in trial.constraints:  # an interrupted run may have got this far
                trial.set_constraint(name, violation)
        if result.status == "complete":
            self._update_front(self._study.tell(number, values))
            return
        if len(values) == 1:  # TPE ranks pruned trials among themselves, below the complete ones
            self._storage.set_trial_intermediate_value(trial_id, result.stages + result.cases, values[0])
        self._study.tell(number, state=TrialState.PRUNED)

    @property
    def winner(self) -> int | None:
        """The number of the best trial on the front, by the first objective."""
        return max(self.front, key=self.front.__getitem__, default=None)

    def _restore(self, trial: FrozenTrial) -> None:
        running = trial.state == TrialState.RUNNING
        if trial.params.keys() != self._space.keys():  # stopped while being drawn, so it costs no budget
            if running:
                self._study.tell(trial.number, state=TrialState.FAIL)
            return
        self._remember(trial.number, trial.params)
        if running:
            self.unfinished.append(trial.number)
        elif trial.state == TrialState.COMPLETE:
            self._update_front(trial)

    def _remember(self, number: int, params: Config) -> None:
        self.points[number] = params
        self._sampler.remember(params)

    def _update_front(self, trial: FrozenTrial) -> None:
        gains = self._objectives.gains(trial.values)
        if any(violation > 0 for violation in trial.constraints.values()):
            return
        # Of equal trials the one drawn first stays, in whichever order they finish.
        if any(
            dominates(other, gains) and (other != gains or number < trial.number)
            for number, other in self.front.items()
        ):
            return
        self.front = {number: other for number, other in self.front.items() if not dominates(gains, other)}
        self.front[trial.number] = gains

    def _seconds(self) -> float:
        return self._earlier_seconds + max(0, time.monotonic() - self._first_draw)
