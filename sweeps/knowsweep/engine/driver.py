"""Runs a sweep: checks everything, then feeds trials to workers and records what comes back."""

import math
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from knowsweep.cluster.pool import open_pool
from knowsweep.engine.manifest import open_run
from knowsweep.engine.preflight import preflight
from knowsweep.engine.reporting import PAGE, Report
from knowsweep.engine.scheduler import Running, Scheduler
from knowsweep.engine.sources import Source
from knowsweep.engine.state import Pace, State
from knowsweep.engine.store import RunFolder
from knowsweep.engine.survey import Survey
from knowsweep.engine.sweep import Sweep
from knowsweep.engine.tracking import Tracker
from knowsweep.engine.trials import Leg, Trial
from knowsweep.engine.worker import Outcome, Pool, explain
from knowsweep.errors import InputError, alternatives
from knowsweep.io.artefacts import Artefact, Item
from knowsweep.report.progress import Progress
from knowsweep.report.results import PARTIAL, Result, Standings
from knowsweep.report.tables import print_overview
from knowsweep.task import Items, Record, Resident, Summary

_TIME_FOR_TABLES = 0.02  # the share of the driver's time that rewriting them may take
_SECONDS_BETWEEN_PACES = 2


def run_sweep(sweep: Sweep, multirun: bool) -> bool:
    """True if no trial failed and every search has a winner."""
    with (
        preflight(sweep) as (folder, survey, binding),
        open_run(folder, binding) as run,
        Tracker(survey.settings.wandb, run) as tracker,
    ):
        state = State(headline=tuple(survey.headline), axes=tuple(sweep.axes), experiment=sweep.experiment)
        progress = Progress()
        driver = _Driver(survey, run, tracker, progress, state)
        try:
            with open_pool(survey, multirun, progress.say, binding.code) as pool, progress:
                driver.drive(pool)
        finally:
            standings = driver.standings()
            run.write_results(survey.headline, standings)
            driver.note_pace(notes=tuple(standings.notes))
            view = Report([run], survey.task, state, standings).write(folder / PAGE)
        print_overview(view, folder)
        tracker.log_summary(survey.public)
    return standings.decided and "failed" not in run.statuses.values()


class _Driver:
    def __init__(
        self, survey: Survey, run: RunFolder, tracker: Tracker, progress: Progress, state: State
    ) -> None:
        self._survey, self._run, self._tracker, self._progress = survey, run, tracker, progress
        self._state, self.checkpoint = state, run.checkpoint
        self._started = time.time()
        self._askable = [deque[Source]() for _ in survey.residents]
        self._source_of: dict[str, Source] = {}
        self._failures: deque[str | None] = deque(maxlen=survey.settings.limits.same_failures)
        self._tables_due = self._pace_due = 0.0
        self._shards_done = 0
        self._gave_up: str | None = None
        for source in survey.sources:
            progress.expect("trial", source.open(run))
            self._queue(source.resident).append(source)
        self.note_pace()

    def keep_shard(self, trial: Trial, shard: int, outcome: Outcome) -> None:
        self._run.keep_shard(trial, shard, outcome)
        self._shards_done += 1
        if time.time() >= self._pace_due:
            self.note_pace()

    def note_pace(self, **changes: Any) -> None:
        """Pruned trials run few of their shards, and a lone trial has only shards to count."""
        survey, now = self._survey, time.time()
        done, expected = self._progress.done["trial"], self._progress.expected["trial"]
        minutes = survey.settings.search and survey.settings.search.minutes
        pace = Pace(
            started=self._started,
            measured=now,
            trials_left=None if any(search.is_endless for search in survey.searches) else expected - done,
            done=min(1, max(done, self._shards_done / survey.shards_a_trial) / max(1, expected)),
            deadline=self._started + 60 * minutes * len(survey.searches) if minutes else None,
        )
        self._run.write_state(self._state.model_copy(update={"pace": pace, **changes}))
        self._pace_due = now + _SECONDS_BETWEEN_PACES

    def drive(self, pool: Pool) -> None:
        for running in Scheduler(
            pool, self, self._progress, self._survey.settings.limits.worker_deaths
        ).run():
            source = self._source_of.pop(running.leg.trial.name)
            self._conclude(running, source)
            if source not in (queue := self._queue(source.resident)):
                queue.appendleft(source)
            if self._gave_up:
                return
        # A search's budget is only a limit, and its winner may have had its final score already.
        self._progress.expect("trial", self._progress.done["trial"] - self._progress.expected["trial"])

    def residents(self) -> Sequence[Resident]:
        return [queue[0].resident for queue in self._askable if queue]

    def next_leg(self, resident: Resident) -> tuple[Leg, dict[int, Outcome]] | None:
        queue = self._queue(resident) if resident in self._survey.residents else deque()
        while queue:
            if leg := queue[0].ask():
                self._source_of[leg.trial.name] = queue[0]
                return leg, self._run.shards(leg.trial)
            queue.popleft()
        return None

    def fetch(self, artefacts: Sequence[Artefact], items: Items) -> Sequence[Item]:
        task: Any = self._survey.task
        return list(task.fetch(artefacts, items, self._run.folder))

    def standings(self) -> Standings:
        if self._gave_up:
            return Standings({}, [self._gave_up], decided=False)
        return Standings.joined([search.standings() for search in self._survey.searches])

    def _queue(self, resident: Resident) -> deque[Source]:
        return self._askable[self._survey.residents.index(resident)]

    def _conclude(self, running: Running, source: Source) -> None:
        leg, error, summary = running.leg, running.error, Summary({})
        outcomes = [running.done[shard] for shard in sorted(running.done)]
        records = [record for outcome in outcomes for record in outcome.values]
        if error is None:
            try:
                summary = self._reduce(records, source.metrics)
            except Exception as raised:
                error = explain(raised)
        if error is None and not leg.is_last:
            source.hold(leg, summary)
            return
        metrics, intervals = dict(summary.metrics), dict(summary.intervals)
        if leg.pruned:  # under other names, so that nothing can rank them with complete scores
            metrics, intervals = (
                {PARTIAL + name: metrics[name] for name in source.metrics if name in metrics},
                {},
            )
        result = Result(
            trial=leg.trial.name,
            status="failed" if error is not None else "pruned" if leg.pruned else "complete",
            swept=dict(leg.trial.swept),
            protocol=dict(leg.trial.plan.protocol),
            cases=max(0, len(records) - running.stages_done - leg.trial.plan.protocol.get("unanswered", 0)),
            stages=running.stages_done,
            seconds=sum(outcome.seconds for outcome in outcomes),
            metrics=metrics,
            intervals=intervals,
            error=error,
            notes=tuple(summary.notes.values()),
        )
        # In this order, a resumed run repeats a step harmlessly or makes up for it, but never skips one.
        self._tracker.log(leg.trial, result, summary, records[result.stages :])
        self._run.finish(leg.trial, result, records)
        source.tell(result)
        self._report(result)

    def _reduce(self, records: Sequence[Record], required: Sequence[str]) -> Summary:
        summary = self._survey.task.reduce(records)
        for name in required:
            if name not in (*summary.metrics, "seconds"):
                raise InputError(f"The search needs the metric {name}. {alternatives(name, summary.metrics)}")
        for name, value in summary.metrics.items():
            if not all(map(math.isfinite, (value, *summary.intervals.get(name, ())))):
                raise InputError(f"The metric {name} is NaN or infinite.")
        return summary

    def _report(self, result: Result) -> None:
        self._progress.finished(result, self._survey.headline)
        if time.time() + result.seconds >= self._pace_due:  # after a slow trial, the next word may be far off
            self.note_pace()
        failures = self._failures
        failures.append(result.cause if result.status == "failed" else None)
        if failures[0] is not None and failures.count(failures[0]) == failures.maxlen:
            self._gave_up = (
                f"Stopped early: {len(failures)} trials running failed alike. Mend the cause or raise "
                "limits.same_failures, then give the same command."
            )
        if (start := time.monotonic()) >= self._tables_due:
            undecided = Standings({}, [])
            self._run.write_results(self._survey.headline, undecided)
            Report([self._run], self._survey.task, self._state, undecided).write_interim(
                self._run.folder / PAGE
            )
            self._tables_due = start + max(2, (time.monotonic() - start) / _TIME_FOR_TABLES)
