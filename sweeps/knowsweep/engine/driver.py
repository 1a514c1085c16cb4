"""Runs a sweep: checks everything, then feeds trials to workers and records what comes back."""

import math
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from knowsweep.config.sweep import Sweep
from knowsweep.engine.plan import SweepPlan, preflight
from knowsweep.engine.scheduler import ActiveRung, Scheduler
from knowsweep.engine.sources import Rung, TrialSource
from knowsweep.engine.worker import Pool, explain
from knowsweep.errors import InputError, alternatives
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.presets import conf_table
from knowsweep.report.progress import Progress
from knowsweep.report.results import PARTIAL, Result, SearchSummary
from knowsweep.report.tables import print_overview
from knowsweep.runs.folder import Pace, RunFolder, State
from knowsweep.runs.manifest import open_run
from knowsweep.runs.report import PAGE, Report
from knowsweep.runs.tracker import Tracker
from knowsweep.runs.trial import Outcome, Trial
from knowsweep.task import Items, Record, Resident, Summary

_TIME_FOR_TABLES = 0.02  # the share of the driver's time that rewriting them may take
_SECONDS_BETWEEN_PACES = 2
# Given the plan, a way to tell the user something, and the hashes of the user's code.
type OpenPool = Callable[[SweepPlan, Callable[[str], None], Mapping[str, str]], AbstractContextManager[Pool]]


def run_sweep(sweep: Sweep, open_pool: OpenPool) -> bool:
    """Run a sweep to its end. Returns whether no trial failed and every search has a winner."""
    with (
        preflight(sweep) as (folder, plan, identity),
        open_run(folder, identity) as run,
        Tracker(plan.settings.wandb, run) as tracker,
    ):
        state = State(headline=tuple(plan.headline), axes=tuple(sweep.axes), experiment=sweep.experiment)
        progress = Progress()
        driver = _Driver(plan, run, tracker, progress, state)
        try:
            with open_pool(plan, progress.say, identity.code) as pool, progress.display:
                driver.drive(pool)
        finally:
            searches = driver.summary()
            run.write_results(plan.headline, searches)
            driver.write_pace(notes=tuple(searches.notes))
            view = Report([run], plan.task, state, searches).write(folder / PAGE)
        print_overview(view, folder)
        tracker.log_summary(plan.public, plan.headline, searches, plan.task)
    return searches.decided and "failed" not in run.statuses.values()


class _Driver:
    def __init__(
        self, plan: SweepPlan, run: RunFolder, tracker: Tracker, progress: Progress, state: State
    ) -> None:
        self._plan, self._run, self._tracker, self._progress = plan, run, tracker, progress
        self._state, self.checkpoint = state, run.checkpoint
        self._started = time.time()
        self._sources = [deque[TrialSource]() for _ in plan.residents]
        self._source_of: dict[str, TrialSource] = {}
        self._failures: deque[str | None] = deque(maxlen=plan.settings.limits.same_failures)
        self._tables_due = self._pace_due = 0.0
        self._cost_done = 0.0
        self._cost_left: dict[str, float] = {}  # of the trials under way
        self._gave_up: str | None = None
        for source in plan.sources:
            progress.expect("trial", source.open(run))
            self._queue(source.resident).append(source)
        self.write_pace()

    def keep_shard(self, trial: Trial, shard: int, outcome: Outcome) -> None:
        self._run.keep_shard(trial, shard, outcome)
        share = trial.plan.cost / len(trial.plan.shards)
        self._cost_left[trial.name] = self._cost_left.get(trial.name, trial.plan.cost) - share
        self._cost_done += share
        if time.time() >= self._pace_due:
            self.write_pace()

    def write_pace(self, **changes: Any) -> None:
        """Store the pace. Each shard counts by its share of its trial's cost."""
        plan, now = self._plan, time.time()
        done, expected = self._progress.done["trial"], self._progress.expected["trial"]
        minutes = plan.settings.search and plan.settings.search.minutes
        pace = Pace(
            started=self._started,
            measured=now,
            trials_left=None if any(search.is_endless for search in plan.searches) else expected - done,
            done=min(1, self._cost_done / (sum(source.cost for source in plan.sources) or 1)),
            deadline=self._started + 60 * minutes * len(plan.searches) if minutes else None,
        )
        self._run.write_state(self._state.model_copy(update={"pace": pace, **changes}))
        self._pace_due = now + _SECONDS_BETWEEN_PACES

    def drive(self, pool: Pool) -> None:
        for active in Scheduler(pool, self, self._progress, self._plan.settings.limits.worker_deaths).run():
            source = self._source_of.pop(active.rung.trial.name)
            self._conclude(active, source)
            if source not in (queue := self._queue(source.resident)):
                queue.appendleft(source)
            if self._gave_up:
                return
        # A search's budget is only a limit, and its winner may have had its final score already.
        self._progress.expect("trial", self._progress.done["trial"] - self._progress.expected["trial"])

    def residents(self) -> Sequence[Resident]:
        return [queue[0].resident for queue in self._sources if queue]

    def next_rung(self, resident: Resident) -> tuple[Rung, dict[int, Outcome]] | None:
        queue = self._queue(resident) if resident in self._plan.residents else deque()
        while queue:
            if rung := queue[0].ask():
                self._source_of[rung.trial.name] = queue[0]
                return rung, self._run.shards(rung.trial)
            queue.popleft()
        return None

    def batched(self, resident: Resident) -> Sequence[Artefact]:
        return list(self._plan.batched[self._plan.residents.index(resident)].values())

    def fetch(self, artefacts: Sequence[Artefact], items: Items) -> Sequence[Item]:
        task: Any = self._plan.task
        return list(task.fetch(artefacts, items, self._run.folder))

    def summary(self) -> SearchSummary:
        if self._gave_up:
            return SearchSummary({}, [self._gave_up], decided=False)
        parts = [search.summary() for search in self._plan.searches]
        marks = {trial: mark for part in parts for trial, mark in part.marks.items()}
        notes = [note for part in parts for note in part.notes]
        return SearchSummary(marks, notes, all(part.decided for part in parts))

    def _queue(self, resident: Resident) -> deque[TrialSource]:
        return self._sources[self._plan.residents.index(resident)]

    def _conclude(self, active: ActiveRung, source: TrialSource) -> None:
        rung, error, summary = active.rung, active.error, Summary({})
        outcomes = [active.done[shard] for shard in sorted(active.done)]
        records = [record for outcome in outcomes for record in outcome.values]
        if error is None:
            try:
                if review := getattr(self._plan.task, "review", None):
                    records = list(review(rung.trial.config, records, self._run.folder))
                summary = self._reduce(records, source.metrics)
            except Exception as raised:
                error = explain(raised)
        if error is None and not rung.is_last:
            source.hold(rung, summary)
            return
        metrics, intervals = dict(summary.metrics), dict(summary.intervals)
        if rung.pruned:  # under other names, so that nothing can rank them with complete scores
            metrics = {PARTIAL + name: metrics[name] for name in source.metrics if name in metrics}
            intervals = {}
        self._cost_done += self._cost_left.pop(rung.trial.name, rung.trial.plan.cost)
        protocol = rung.trial.plan.protocol
        unscored = sum(protocol.get(key, 0) for key in conf_table("task_keys")["unscored_counts"])
        result = Result(
            trial=rung.trial.name,
            status="failed" if error is not None else "pruned" if rung.pruned else "complete",
            swept=dict(rung.trial.swept),
            protocol=dict(protocol),
            cases=max(0, len(records) - active.stages_done - unscored),
            stages=active.stages_done,
            seconds=sum(outcome.seconds for outcome in outcomes),
            metrics=metrics,
            intervals=intervals,
            error=error,
            notes=tuple(summary.notes.values()),
        )
        # In this order, a resumed run repeats a step harmlessly or makes up for it, but never skips one.
        self._tracker.log(rung.trial, result, summary, records[result.stages :])
        self._run.finish(rung.trial, result, records)
        source.tell(result)
        self._report(result)

    def _reduce(self, records: Sequence[Record], required: Sequence[str]) -> Summary:
        summary = self._plan.task.reduce(records)
        for name in required:
            if name not in (*summary.metrics, "seconds"):
                raise InputError(f"The search needs the metric {name}. {alternatives(name, summary.metrics)}")
        for name, value in summary.metrics.items():
            if not all(map(math.isfinite, (value, *summary.intervals.get(name, ())))):
                raise InputError(f"The metric {name} is NaN or infinite.")
        return summary

    def _report(self, result: Result) -> None:
        self._progress.finished(result, self._plan.headline)
        if time.time() + result.seconds >= self._pace_due:  # after a slow trial, the next word may be far off
            self.write_pace()
        failures = self._failures
        failures.append(result.cause if result.status == "failed" else None)
        if failures[0] is not None and failures.count(failures[0]) == failures.maxlen:
            self._gave_up = (
                f"Stopped early: {len(failures)} trials in a row failed alike. Mend the cause or raise "
                "limits.same_failures, then give the same command."
            )
        if (start := time.monotonic()) >= self._tables_due:
            undecided = SearchSummary()
            self._run.write_results(self._plan.headline, undecided)
            Report([self._run], self._plan.task, self._state, undecided).write_interim()
            self._tables_due = start + max(2, (time.monotonic() - start) / _TIME_FOR_TABLES)
