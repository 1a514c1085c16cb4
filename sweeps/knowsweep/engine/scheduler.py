"""Keeps every worker busy with artefacts and shards, and says when a trial has finished."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from knowsweep.engine.trials import Trial
from knowsweep.engine.worker import Job, Outcome, Pool
from knowsweep.report.progress import Progress
from knowsweep.task import Items
from knowsweep.toolkit.artefacts import Artefact, ArtefactCache


@dataclass(eq=False)
class Running:
    """A trial in progress. `missing` holds the uncached artefacts that it needs, each after its own needs."""

    trial: Trial
    done: dict[int, Outcome]
    waiting: list[int]
    missing: dict[str, Artefact] = field(default_factory=dict)
    error: str | None = None

    @property
    def finished(self) -> bool:
        return self.error is not None or len(self.done) == len(self.trial.plan.shards)


class Scheduler:
    def __init__(
        self, pool: Pool, progress: Progress, keep_shard: Callable[[Trial, int, Outcome], None]
    ) -> None:
        self._pool, self._progress, self._keep_shard = pool, progress, keep_shard
        self._cache = ArtefactCache()
        self._trials: list[Running] = []
        self._busy: dict[int, tuple[Running, Job, int | None]] = {}
        self._preparing: set[str] = set()
        self._announced: set[str] = set()

    def run(self, next_trial: Callable[[], tuple[Trial, dict[int, Outcome]] | None]) -> Iterator[Running]:
        """Yield trials as they finish. `next_trial` gives a trial and its finished shards, or None for now.

        It is called only when a worker would otherwise idle, so a search knows as much as it can.
        """
        while True:
            while True:
                for running in [running for running in self._trials if running.finished]:
                    self._trials.remove(running)
                    yield running
                if len(self._busy) == self._pool.size:
                    break
                if any(self._dispatch(running) for running in self._trials):
                    continue
                # Trials that all wait for one artefact must not drain the whole search.
                if len(self._trials) >= 2 * self._pool.size or not (started := next_trial()):
                    break
                self._admit(*started)
            if not self._busy:
                return
            self._collect(*self._pool.wait())

    def _admit(self, trial: Trial, done: dict[int, Outcome]) -> None:
        running = Running(
            trial, done, [index for index in range(len(trial.plan.shards)) if index not in done]
        )

        def require(artefacts: Iterable[Artefact]) -> None:
            for artefact in artefacts:
                if artefact.key not in running.missing and artefact not in self._cache:
                    require(artefact.needs)
                    running.missing[artefact.key] = artefact

        require(need for index in running.waiting for need in trial.plan.shards[index].needs)
        for key, artefact in running.missing.items():
            if key not in self._announced:
                self._announced.add(key)
                self._progress.expect(artefact.kind, 1)
        self._progress.expect("shard", len(running.waiting))
        self._trials.append(running)

    def _dispatch(self, running: Running) -> bool:
        """Give a free worker one job of this trial, if it has one ready."""
        plan, task = running.trial.plan, running.trial.config["task"]

        def ready(needs: Iterable[Artefact]) -> bool:
            return not any(need.key in running.missing for need in needs)

        shard = next((index for index in running.waiting if ready(plan.shards[index].needs)), None)
        if shard is not None:
            running.waiting.remove(shard)
            items = self._items(plan.shards[shard].needs)
            job = Job(task, plan.resident.source, items, shard=plan.shards[shard])
        else:
            unclaimed = [each for key, each in running.missing.items() if key not in self._preparing]
            possible = [artefact for artefact in unclaimed if ready(artefact.needs)]
            if not possible:
                return False
            alike = [artefact for artefact in possible if artefact.kind == possible[0].kind]
            idle = self._pool.size - len(self._busy)
            batch = alike[: min(alike[0].together, math.ceil(len(possible) / idle))]
            self._preparing.update(artefact.key for artefact in batch)
            items = self._items(need for artefact in batch for need in artefact.needs)
            job = Job(task, plan.resident.source, items, artefacts=batch)
        worker = next(worker for worker in range(self._pool.size) if worker not in self._busy)
        self._busy[worker] = (running, job, shard)
        self._pool.submit(worker, job)
        return True

    def _collect(self, worker: int, outcome: Outcome) -> None:
        running, job, shard = self._busy.pop(worker)
        self._preparing.difference_update(artefact.key for artefact in job.artefacts)
        if outcome.error is not None:
            running.error = outcome.error
        elif shard is not None:
            self._keep_shard(running.trial, shard, outcome)
            running.done[shard] = outcome
            self._progress.advance("shard", 1)
        else:
            for artefact, item in zip(job.artefacts, outcome.values, strict=True):
                self._cache[artefact] = item
                for waiting in self._trials:
                    waiting.missing.pop(artefact.key, None)
            self._progress.advance(job.artefacts[0].kind, len(job.artefacts))

    def _items(self, artefacts: Iterable[Artefact]) -> Items:
        return {artefact.key: self._cache[artefact] for artefact in artefacts}
