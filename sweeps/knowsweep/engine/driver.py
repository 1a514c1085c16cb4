"""Runs a sweep: checks everything, then feeds trials to workers and records what comes back."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import optuna

from knowsweep.cluster.local import local_pool
from knowsweep.engine.scheduler import Running, Scheduler
from knowsweep.engine.store import RunFolder, open_run
from knowsweep.engine.studies import Once, Search, Source
from knowsweep.engine.sweep import Point, RunSettings, identity
from knowsweep.engine.tracking import Tracker
from knowsweep.engine.trials import Trial
from knowsweep.engine.worker import InlinePool, Outcome, Pool, load_task
from knowsweep.errors import alternatives
from knowsweep.report.progress import Progress
from knowsweep.report.results import Result
from knowsweep.report.tables import print_leaderboards
from knowsweep.task import Record, Resident, Task


def run_sweep(points: Sequence[Point], multirun: bool) -> bool:
    """True if no trial failed."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    settings = RunSettings.parse(points[0].config())
    task = load_task(settings.task)
    sources: list[Source] = [
        Search(task, point, f"{index}-" if len(points) > 1 else "")
        if point.space
        else Once(task, point, str(index))
        for index, point in enumerate(points)
    ]
    data: dict[str, str] = {}
    residents: list[Resident] = []
    shards_at_once = 0
    for source in sources:
        shards = []
        for example in source.examples():
            data |= example.plan.data
            if example.plan.resident not in residents:
                residents.append(example.plan.resident)
            shards.append(len(example.plan.shards))
        shards_at_once += source.at_once * shards[0]
    folder = Path(settings.out or time.strftime("runs/%Y-%m-%d-%H%M%S")).expanduser().resolve()
    tracker = Tracker(settings.wandb, folder)

    on_ray = multirun or settings.search or (settings.workers or 1) > 1
    workers: AbstractContextManager[Pool] = (
        local_pool(residents, settings.workers, shards_at_once) if on_ray else nullcontext(InlinePool())
    )
    with open_run(folder, identity(points), data) as run:
        for source in sources:
            if isinstance(source, Search):
                source.open(run.journal())
        with workers as pool, Progress() as progress:
            _Driver(task, sources, run, tracker, progress).drive(pool)
        run.write_tables(task.headline)
    print_leaderboards(list(run.results.values()), task.headline, folder)
    return all(result.status != "failed" for result in run.results.values())


class _Driver:
    def __init__(
        self, task: Task, sources: Sequence[Source], run: RunFolder, tracker: Tracker, progress: Progress
    ) -> None:
        self._task, self._run, self._tracker, self._progress = task, run, tracker, progress
        self._askable = deque(sources)
        self._source_of: dict[str, Source] = {}
        finished = sum(result.status != "failed" for result in run.results.values())
        progress.expect("trial", max(0, sum(source.total for source in sources) - finished))

    def drive(self, pool: Pool) -> None:
        for running in Scheduler(pool, self._progress, self._run.keep_shard).run(self._next_trial):
            trial, source = running.trial, self._source_of.pop(running.trial.name)
            result, records = self._conclude(running, source.objective)
            # Stored first: a resumed run tells the study what it missed.
            self._run.finish(trial, result, records)
            source.tell(result)
            if source not in self._askable:
                self._askable.append(source)
            self._run.write_tables(self._task.headline)
            self._tracker.log(trial, result)
            self._progress.finished(result, self._task.headline)

    def _next_trial(self) -> tuple[Trial, dict[int, Outcome]] | None:
        while self._askable:
            source = self._askable[0]
            if (trial := source.ask()) is None:
                self._askable.popleft()
            elif (stored := self._run.results.get(trial.name)) and stored.status != "failed":
                source.tell(stored)
            else:
                self._source_of[trial.name] = source
                return trial, self._run.start(trial)
        return None

    def _conclude(self, running: Running, objective: str | None) -> tuple[Result, list[Record]]:
        trial, error = running.trial, running.error
        outcomes = [running.done[shard] for shard in sorted(running.done)]
        records = [record for outcome in outcomes for record in outcome.values]
        summary = self._task.reduce(records) if error is None else None
        if summary and objective and objective not in summary.metrics:
            error = f"No metric {objective} for search.objective. {alternatives(objective, summary.metrics)}"
        result = Result(
            trial=trial.name,
            status="complete" if error is None else "failed",
            swept=dict(trial.swept),
            protocol=dict(trial.plan.protocol),
            cases=len(records),
            seconds=sum(outcome.seconds for outcome in outcomes),
            metrics=dict(summary.metrics) if summary else {},
            intervals=dict(summary.intervals) if summary else {},
            error=error,
        )
        return result, records
