"""A search as a source of trials: it races trials on growing rungs of one split, then scores the winner."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from knowsweep.config.space import settings_from
from knowsweep.config.sweep import Point, with_settings
from knowsweep.engine.sources import LARGEST_GROUP, Groups, Rung, shared_settings
from knowsweep.engine.warm_start import best_points, within
from knowsweep.errors import InputError
from knowsweep.report.experiment import VARIANT
from knowsweep.report.results import FINAL, Result, SearchSummary, final_name, origin_of
from knowsweep.runs.folder import JOURNAL, RunFolder
from knowsweep.runs.trial import Trial
from knowsweep.search.objectives import Objectives, Scores
from knowsweep.search.settings import SearchSettings
from knowsweep.search.space import extremes, point_at
from knowsweep.search.study import Study, trial_budget
from knowsweep.settings import Config, flatten
from knowsweep.task import Plan, Resident, Summary, Task

_MOST_FORESEEN = 24


class SearchSource:
    resident: Resident

    def __init__(self, task: Task, point: Point, prefix: str, journal: Callable[[Path], Any]) -> None:
        self._journal = journal
        self._costs, self.cost = list[float](), 0.0  # of the examples, of which the last is the winner's
        self._task, self.point, self._prefix = task, point, prefix
        self._space = point.composition.space or {}
        config = point.config()
        self._settings = SearchSettings.parse(config["search"], "search")
        self._seed = config.get("seed", 0)
        self._metric = task.objective(config) if hasattr(task, "objective") else task.headline[0]
        self.objectives = Objectives(self._settings, self._metric)
        if self._settings.repeats > 1 and (
            "seed" in (*point.swept, *self._space) or not self._settings.final
        ):
            raise InputError("search.repeats needs a search.final to repeat, and one seed to count up from.")
        self.metrics: Sequence[str] = self.objectives.metrics
        self.budget = trial_budget(self._settings, self._space)
        self._name = ",".join(f"{key}={value}" for key, value in point.swept.items()) or "search"
        # A Gaussian process sees only complete trials, and would keep returning to where others were pruned.
        self._threshold = 0 if self._settings.sampler == "gp" else self._settings.prune
        earlier = self._settings.warm_start or ()
        folders, aim = (
            [earlier] if isinstance(earlier, Path) else earlier,
            next(iter(self.objectives.signs.items())),
        )
        # The other half of the start-up trials stays random, in case the earlier runs mislead.
        self.warm_points = best_points(folders, config, self._space, *aim)[
            : (self._settings.startup_trials + 1) // 2
        ]
        settings = flatten(config)
        self._first = [within(self._space, settings)] * self._settings.defaults_first + self.warm_points
        for key, value in flatten(self._settings.select).items():
            if settings[key] != value or key in self._space:
                raise InputError(f"A search selects with {key}={value}, then scores its winner. Omit {key}.")

    @property
    def is_endless(self) -> bool:
        """Whether only a time budget ends the search."""
        return bool(self._settings.minutes and not self._settings.trials)

    @property
    def described_budget(self) -> str:
        limits = [] if self.is_endless else [f"{self.budget} trials"]
        limits += [f"{self._settings.minutes:g} minutes"] if self._settings.minutes else []
        return f"up to {' or '.join(limits)}, drawn by {self._settings.sampler}"

    def examples(self) -> Iterator[Trial]:
        """Yield trials that between them check all of the config and input before anything runs."""
        ends = {key: extremes(distribution) for key, distribution in self._space.items()}
        scored_on = set()
        for index in range(max(map(len, ends.values()), default=1)):
            params = {key: values[index % len(values)] for key, values in ends.items()}
            trial = self._trial("", params)
            if trial.plan.protocol.get("split") == "test":
                raise InputError("A search must not choose its winner on the test split. Score it on valid.")
            self._check(trial)
            scored_on.add(trial.plan.protocol.get("content"))
            if len(scored_on) > 1:
                raise InputError(
                    "The trials of a search must share their cases. To vary the data, give a comma list."
                )
            yield trial
        yield self._check(self._trial(FINAL, params))

    def _check(self, trial: Trial) -> Trial:
        self._costs.append(trial.plan.cost)
        for name in filter(trial.plan.lacks.__contains__, self.metrics):
            raise InputError(
                f"The search needs {name}, but {trial.plan.lacks[name]}. "
                "Add them, or choose another search.objective."
            )
        return trial

    def plans_between(self) -> Iterator[Plan]:
        """Yield plans from across the space, which show what the search's trials are likely to need."""
        for place in range(count := min(self.budget, _MOST_FORESEEN)):
            with suppress(InputError):
                yield self._trial("", point_at(self._space, (place + 0.5) / count)).plan

    def open(self, run: RunFolder) -> int:
        self._run = run
        storage, metric = self._journal(run.folder / JOURNAL), self._metric
        tie_breaker = getattr(self._task, "tie_breaker", "")
        self._study = study = Study(
            storage,
            self._name,
            self._settings,
            self._space,
            metric,
            self._seed,
            self._first,
            tie_breaker,
        )
        self._live: set[int] = set()
        self._drawn: deque[Rung] = deque()
        self._paused: dict[int, tuple[Rung, Scores]] = {}
        self._first_score: dict[int, float] = {}  # on the first rung, where all trials can be compared
        self._rivals: dict[tuple[int, int | None], Scores] = {}
        self._finals_asked: set[str] = set()
        for number in list(study.unfinished):
            if run.is_done(name := self._named(number)):
                study.unfinished.remove(number)
                study.tell(number, run.result(name))
        left = len(study.unfinished) + max(0, study.budget - len(study.points))
        # A winner that has its final score may well stay the winner.
        to_come = self._settings.repeats * bool(self._settings.final and left and study.winner is None)
        finals = len(self._finals_due()) + to_come
        self.cost = left * fmean(self._costs[:-1]) + finals * self._costs[-1]
        return 0 if self.is_endless else left + finals

    def ask(self) -> Rung | None:
        study = self._study
        if self._drawn:
            return self._drawn.popleft()
        if study.unfinished:
            return self._begin(study.unfinished.pop(0))
        # All start-up trials try the first rung before any goes on, so that the best of them sets the bar.
        starting = len(study.points) < self._settings.startup_trials
        if study.may_draw() and (starting or not self._paused):
            self._draw()
            return self._drawn.popleft()
        if self._paused:
            return self._judge(*self._paused.pop(max(self._paused, key=self._first_score.__getitem__)))
        if self._live or study.winner is None or not (due := self._finals_due()):
            return None
        self._finals_asked.add(due[0])
        return self._last_rung(due[0], study.winner)

    def hold(self, rung: Rung, summary: Summary) -> None:
        number = self._number(rung.trial.name)
        name, sign = next(iter(self.objectives.signs.items()))
        self._first_score.setdefault(number, sign * summary.metrics.get(name, 0))
        self._paused[number] = rung, summary.by_case

    def tell(self, result: Result) -> None:
        if not result.trial.endswith(FINAL):
            number = self._number(result.trial)
            self._live.remove(number)
            self._study.tell(number, result)

    def summary(self) -> SearchSummary:
        """Name the winner and the Pareto front, and write the winner's config."""
        study, title = self._study, "" if self._name == "search" else f" of {self._name}"
        if study.winner is None:
            note = f"No winner{title}: no complete trial meets the bounds."
            return SearchSummary(notes=[note], decided=False)
        winner, front = self._named(study.winner), [self._named(number) for number in sorted(study.front)]
        config = self.point.trial_config(settings_from(study.points[study.winner]) | {"out": None})
        # Without its search, the winner must still be scored on the cases that it won on.
        config = with_settings(config, shared_settings(self._task, [config])) | {"search": None}
        for key in ("experiment", VARIANT, "protocol_version"):
            config.pop(key, None)
        file = self._run.write_config(f"{self._prefix}best", config)
        notes = [f"Winner{title}: trial {winner}, written to {file.name}."]
        if len(self.objectives.signs) > 1:
            notes.append(f"Pareto front{title}: trials {', '.join(front)}.")
        # A larger budget may find a new winner. Ranking it with the old one would select on the test split.
        earlier = {self._named(number) for number in study.points if number != study.winner}
        finals = (name for name in self._run.statuses if name.endswith(FINAL))
        marks = {name: "superseded" for name in finals if origin_of(name)[0] in earlier}
        return SearchSummary(marks | dict.fromkeys(front, "pareto") | {winner: "winner"}, notes)

    def _draw(self) -> None:
        """Draw a trial. Where trials can share work, also draw those that need not wait for any result."""
        study, settings, groups = self._study, self._settings, Groups[Rung]()
        is_blind = settings.sampler in ("grid", "random") and not self._threshold
        ahead = min(LARGEST_GROUP, LARGEST_GROUP if is_blind else settings.startup_trials - len(study.points))
        for _ in range(1 if settings.minutes else max(1, ahead)):
            groups.add(rung := self._begin(study.draw()), rung.trial.plan)
            if not (rung.trial.plan.group and study.may_draw()):
                break
        for peers in groups.members.values():
            self._drawn += (replace(rung, has_peer=rung is not peers[-1]) for rung in peers)

    def _begin(self, number: int) -> Rung:
        self._live.add(number)
        rung = self._last_rung(self._named(number), number)
        reached = max(self._run.shards(rung.trial), default=0)  # by an interrupted run
        return rung if rung.error else self._to_next_rung(rung.trial, reached)

    def _judge(self, rung: Rung, scores: Scores) -> Rung:
        """Prune a trial or send it on. This is done late, when most is known about the rivals."""
        stage = rung.end if rung.trial.plan.stages else None
        self._rivals = {key: each for key, each in self._rivals.items() if key[0] in self._study.front}
        rivals = [self._rival(number, stage) for number in self._study.front]
        if self.objectives.chance(scores, rivals, in_training=stage is not None) < self._threshold:
            return Rung(rung.trial, rung.end, pruned=True)
        return self._to_next_rung(rung.trial, rung.end)

    def _rival(self, number: int, stage: int | None) -> Scores:
        """Give a complete trial's scores: in the end, or as they stood after that many stages."""
        if (number, stage) not in self._rivals:
            name = self._named(number)
            records = self._run.records(name)[: stage and min(stage, self._run.result(name).stages)]
            self._rivals[number, stage] = self._task.reduce(records).by_case
        return self._rivals[number, stage]

    def _to_next_rung(self, trial: Trial, past: int) -> Rung:
        ahead = [end for end in trial.plan.rungs if end > past and self._threshold]
        if any(outcome.last_stage for outcome in self._run.shards(trial).values()):
            ahead = []
        return Rung(trial, ahead[0]) if ahead else Rung.whole(trial)

    def _last_rung(self, name: str, number: int) -> Rung:
        params = self._study.points[number]
        try:
            return Rung.whole(self._trial(name, params))
        except InputError as error:  # the examples cover every value, but not every combination
            values = settings_from(params)
            swept, plan = {**self.point.swept, **values}, Plan(self.resident, (), {}, {})
            return Rung(Trial(name, swept, self.point.trial_config(values), plan), 0, error=str(error))

    def _trial(self, name: str, params: Config) -> Trial:
        values, final = settings_from(params), name.endswith(FINAL)
        changes = flatten(self._settings.final) if final else {}
        if self._settings.prune and (final or not self._threshold):
            changes["search.prune"] = 0  # lets the task cut full shards
        if final and self._settings.repeats > 1:
            values["seed"] = self._seed + origin_of(name)[1]
        config = self.point.trial_config(values | changes)
        return Trial(name, {**self.point.swept, **values}, config, self._task.plan(config))

    def _finals_due(self) -> list[str]:
        if (winner := self._study.winner) is None or not self._settings.final:
            return []
        names = (final_name(self._named(winner), repeat) for repeat in range(self._settings.repeats))
        return [name for name in names if not (self._run.is_done(name) or name in self._finals_asked)]

    def _named(self, number: int) -> str:
        return f"{self._prefix}{number}"

    def _number(self, name: str) -> int:
        return int(name.removeprefix(self._prefix))
