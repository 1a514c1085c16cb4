"""Where trials come from: a grid point run once, or searched with Optuna."""

from collections.abc import Iterator
from typing import Protocol

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from knowsweep.engine.sweep import MAX_TRIALS, Point, SearchSettings
from knowsweep.engine.trials import Trial
from knowsweep.errors import InputError
from knowsweep.report.results import Result
from knowsweep.settings import Config, flatten
from knowsweep.task import Task
from knowsweep.toolkit.files import seed_from


class Source(Protocol):
    total: int
    at_once: int  # how many of its trials it is useful to run together
    objective: str | None  # a metric that every trial must give

    def examples(self) -> Iterator[Trial]:
        """Trials that between them check all of the config and input before anything runs."""

    def ask(self) -> Trial | None:
        """The next trial, or None if there is none until a running one is told."""

    def tell(self, result: Result) -> None: ...


def _trial(task: Task, point: Point, name: str, values: Config, changes: Config | None = None) -> Trial:
    config = point.config({**values, **(changes or {})})
    return Trial(name, {**point.swept, **values}, config, task.plan(config))


class Once:
    total = at_once = 1
    objective: str | None = None

    def __init__(self, task: Task, point: Point, name: str) -> None:
        self._task, self._point, self._name = task, point, name
        self._asked = False

    def examples(self) -> Iterator[Trial]:
        yield _trial(self._task, self._point, self._name, {})

    def ask(self) -> Trial | None:
        asked, self._asked = self._asked, True
        return None if asked else next(self.examples())

    def tell(self, result: Result) -> None:
        pass


class Search:
    """Selects on one split, then scores the winner once on another."""

    def __init__(self, task: Task, point: Point, prefix: str) -> None:
        self._task, self._point, self._prefix = task, point, prefix
        config = point.config()
        self._settings = SearchSettings.parse(config["search"], "search")
        self._objective = self._settings.objective or task.headline[0]
        self.objective: str | None = self._objective
        self._final = flatten(self._settings.final)
        self._seed = config.get("seed", 0)
        self.total = self._settings.trials + bool(self._final)
        self.at_once = min(self._settings.trials, self._settings.startup_trials)
        if self.total > MAX_TRIALS:
            raise InputError(f"search.trials is over the limit of {MAX_TRIALS}.")
        settings = flatten(config)
        for key, value in flatten(self._settings.select).items():
            if settings[key] != value or key in point.space:
                raise InputError(
                    f"A search selects with {key}={value}, then scores its winner. Leave {key} out."
                )

    def examples(self) -> Iterator[Trial]:
        extremes = {key: _extremes(distribution) for key, distribution in self._point.space.items()}
        for index in range(max(map(len, extremes.values()))):
            params = {key: values[index % len(values)] for key, values in extremes.items()}
            yield _trial(self._task, self._point, "", self._point.values(params))
        yield _trial(self._task, self._point, "", self._point.values(params), self._final)

    def open(self, storage: BaseStorage) -> None:
        """Continue the stored study. Trials that were running are asked for again, with the same settings."""
        name = ",".join(f"{key}={value}" for key, value in self._point.swept.items()) or "search"
        study = optuna.create_study(
            storage=storage, study_name=name, direction="maximize", load_if_exists=True
        )
        # The same seed on a resumed study would draw its first points again.
        seed = seed_from(self._seed, len(study.trials)) % 2**32
        study.sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=self._settings.startup_trials)
        self._study, self._started = study, len(study.trials)
        self._unfinished = study.get_trials(states=[TrialState.RUNNING])
        self._running: set[int] = set()
        self._final_asked = not self._final

    def ask(self) -> Trial | None:
        if self._unfinished:
            frozen = self._unfinished.pop(0)
            if frozen.params.keys() != self._point.space.keys():  # stopped while being drawn
                self._study.tell(frozen.number, state=TrialState.FAIL)
                return self.ask()
            number, params = frozen.number, frozen.params
        elif self._started < self._settings.trials:
            drawn = self._study.ask(self._point.space)
            self._started += 1
            number, params = drawn.number, drawn.params
        elif self._running or self._final_asked or not self._study.get_trials(states=[TrialState.COMPLETE]):
            return None
        else:
            self._final_asked = True
            best = self._study.best_trial
            name = f"{self._prefix}{best.number}-final"
            return _trial(self._task, self._point, name, self._point.values(best.params), self._final)
        self._running.add(number)
        return _trial(self._task, self._point, f"{self._prefix}{number}", self._point.values(params))

    def tell(self, result: Result) -> None:
        if result.trial.endswith("-final"):
            return
        number = int(result.trial.removeprefix(self._prefix))
        self._running.remove(number)
        if result.status == "complete":
            self._study.tell(number, result.metrics[self._objective])
        else:
            self._study.tell(number, state=TrialState.FAIL)


def _extremes(distribution: BaseDistribution) -> list[object]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return [distribution.low, distribution.high]
