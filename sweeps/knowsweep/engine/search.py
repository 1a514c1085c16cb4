"""A search: races trials on growing rungs of one split, then scores the winner once on another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from knowsweep.engine.goals import Goals, Scores
from knowsweep.engine.options import SearchSettings
from knowsweep.engine.sources import shared_settings
from knowsweep.engine.space import extremes, settings_from
from knowsweep.engine.store import RunFolder
from knowsweep.engine.study import Study, trial_budget
from knowsweep.engine.sweep import Point, with_settings
from knowsweep.engine.trials import Leg, Trial
from knowsweep.errors import InputError
from knowsweep.report.experiment import VARIANT
from knowsweep.report.results import FINAL, Result, Standings
from knowsweep.settings import Config, flatten
from knowsweep.task import Plan, Resident, Summary, Task


@dataclass(frozen=True)
class _Held:
    leg: Leg
    scores: Scores


class Search:
    resident: Resident

    def __init__(self, task: Task, point: Point, prefix: str) -> None:
        self._task, self.point, self._prefix, self._space = task, point, prefix, point.base.space or {}
        config = point.config()
        self._settings = SearchSettings.parse(config["search"], "search")
        self._seed = config.get("seed", 0)
        self.goals = Goals(self._settings, task.headline[0])
        self.metrics: Sequence[str] = self.goals.metrics
        self.budget = trial_budget(self._settings, self._space)
        self._name = ",".join(f"{key}={value}" for key, value in point.swept.items()) or "search"
        # A Gaussian process sees only complete trials, and would keep returning to where others were pruned.
        self._threshold = 0 if self._settings.sampler == "gp" else self._settings.prune
        settings = flatten(config)
        for key, value in flatten(self._settings.select).items():
            if settings[key] != value or key in self._space:
                raise InputError(
                    f"A search selects with {key}={value}, then scores its winner. Leave {key} out."
                )

    @property
    def is_endless(self) -> bool:
        """Only time ends it."""
        return bool(self._settings.minutes and not self._settings.trials)

    @property
    def described_budget(self) -> str:
        limits = [] if self.is_endless else [f"{self.budget} trials"]
        limits += [f"{self._settings.minutes:g} minutes"] if self._settings.minutes else []
        return f"up to {' or '.join(limits)}, drawn by {self._settings.sampler}"

    def examples(self) -> Iterator[Trial]:
        """Trials that between them check all of the config and input before anything runs."""
        ends = {key: extremes(distribution) for key, distribution in self._space.items()}
        scored_on = set()
        for index in range(max(map(len, ends.values()), default=1)):
            params = {key: values[index % len(values)] for key, values in ends.items()}
            trial = self._trial("", params)
            if trial.plan.protocol.get("split") == "test":
                raise InputError("A search must not choose its winner on the test split. Score it on valid.")
            scored_on.add(trial.plan.protocol.get("content"))
            if len(scored_on) > 1:
                raise InputError(
                    "The trials of a search must share their cases. To vary the data, give a comma list."
                )
            yield trial
        yield self._trial(FINAL, params)

    def open(self, run: RunFolder) -> int:
        self._run = run
        self._study = study = Study(
            run.journal, self._name, self._settings, self._space, self.goals, self._seed
        )
        self._live: set[int] = set()
        self._held: dict[int, _Held] = {}
        self._promise: dict[int, float] = {}  # on the first rung, where all trials can be compared
        self._rivals: dict[tuple[int, int | None], Scores] = {}
        self._final_asked = not self._settings.final
        for number in list(study.unfinished):
            if run.is_done(name := self._named(number)):
                study.unfinished.remove(number)
                study.tell(number, run.result(name))
        left = len(study.unfinished) + max(0, study.budget - len(study.points))
        # A winner that has its final score may well stay the winner.
        final = not self._final_asked and (self._final_due() or (left > 0 and study.winner is None))
        return 0 if self.is_endless else left + final

    def ask(self) -> Leg | None:
        study = self._study
        if study.unfinished:
            return self._begin(study.unfinished.pop(0))
        # All start-up trials try the first rung before any goes on, so that the best of them sets the bar.
        starting = len(study.points) < self._settings.startup_trials
        if study.may_draw() and (starting or not self._held):
            return self._begin(study.draw())
        if self._held:
            return self._judge(self._held.pop(max(self._held, key=self._promise.__getitem__)))
        if self._live or self._final_asked or study.winner is None or not self._final_due():
            return None
        self._final_asked = True
        return self._leg(self._named(study.winner) + FINAL, study.winner)

    def hold(self, leg: Leg, summary: Summary) -> None:
        number = self._number(leg.trial.name)
        name, sign = next(iter(self.goals.objectives.items()))
        self._promise.setdefault(number, sign * summary.metrics.get(name, 0))
        self._held[number] = _Held(leg, summary.by_case)

    def tell(self, result: Result) -> None:
        if not result.trial.endswith(FINAL):
            number = self._number(result.trial)
            self._live.remove(number)
            self._study.tell(number, result)

    def standings(self) -> Standings:
        """Also writes the winner's config."""
        study, title = self._study, "" if self._name == "search" else f" of {self._name}"
        if study.winner is None:
            return Standings({}, [f"No winner{title}: no complete trial meets the bounds."], decided=False)
        winner, front = self._named(study.winner), [self._named(number) for number in sorted(study.front)]
        config = self.point.trial_config(settings_from(study.points[study.winner]) | {"out": None})
        # Without its search, the winner must still be scored on the cases that it won on.
        config = with_settings(config, shared_settings(self._task, [config])) | {"search": None}
        config = {
            key: value
            for key, value in config.items()
            if key not in ("experiment", VARIANT, "protocol_version")
        }
        file = self._run.write_config(f"{self._prefix}best", config)
        notes = [f"Winner{title}: trial {winner}, written to {file.name}."]
        if len(self.goals.objectives) > 1:
            notes.append(f"Pareto front{title}: trials {', '.join(front)}.")
        # A larger budget may find a new winner. Ranking it with the old one would select on the test split.
        earlier = (self._named(number) + FINAL for number in study.points if number != study.winner)
        marks = {name: "superseded" for name in earlier if name in self._run.statuses}
        return Standings(marks | dict.fromkeys(front, "pareto") | {winner: "winner"}, notes)

    def _begin(self, number: int) -> Leg:
        self._live.add(number)
        leg = self._leg(self._named(number), number)
        reached = max(self._run.shards(leg.trial), default=0)  # by an interrupted run
        return leg if leg.error else self._to_next_rung(leg.trial, reached)

    def _judge(self, held: _Held) -> Leg:
        """Done as late as possible, when most is known about the rivals."""
        stage = held.leg.end if held.leg.trial.plan.stages else None
        self._rivals = {key: scores for key, scores in self._rivals.items() if key[0] in self._study.front}
        rivals = [self._rival(number, stage) for number in self._study.front]
        if self.goals.chance(held.scores, rivals, in_training=stage is not None) < self._threshold:
            return Leg(held.leg.trial, held.leg.end, pruned=True)
        return self._to_next_rung(held.leg.trial, held.leg.end)

    def _rival(self, number: int, stage: int | None) -> Scores:
        """A complete trial's scores: in the end, or as they stood after that many stages."""
        if (number, stage) not in self._rivals:
            name = self._named(number)
            records = self._run.records(name)[: stage and min(stage, self._run.result(name).stages)]
            self._rivals[number, stage] = self._task.reduce(records).by_case
        return self._rivals[number, stage]

    def _to_next_rung(self, trial: Trial, past: int) -> Leg:
        ahead = [end for end in trial.plan.rungs if end > past and self._threshold]
        if any(outcome.last_stage for outcome in self._run.shards(trial).values()):
            ahead = []
        return Leg(trial, ahead[0]) if ahead else Leg.whole(trial)

    def _leg(self, name: str, number: int) -> Leg:
        params = self._study.points[number]
        try:
            return Leg.whole(self._trial(name, params))
        except InputError as error:  # the examples cover every value, but not every combination
            values = settings_from(params)
            plan = Plan(self.resident, (), {}, {})
            return Leg(
                Trial(name, {**self.point.swept, **values}, self.point.trial_config(values), plan),
                0,
                error=str(error),
            )

    def _trial(self, name: str, params: Config) -> Trial:
        values, final = settings_from(params), name.endswith(FINAL)
        changes = flatten(self._settings.final) if final else {}
        if self._settings.prune and (final or not self._threshold):
            changes["search.prune"] = 0  # lets the task cut full shards
        config = self.point.trial_config(values | changes)
        return Trial(name, {**self.point.swept, **values}, config, self._task.plan(config))

    def _final_due(self) -> bool:
        winner = self._study.winner
        return winner is not None and not self._run.is_done(self._named(winner) + FINAL)

    def _named(self, number: int) -> str:
        return f"{self._prefix}{number}"

    def _number(self, name: str) -> int:
        return int(name.removeprefix(self._prefix))
