"""Keeps every worker busy with artefacts and shards, and says when a rung has ended."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol
from weakref import WeakValueDictionary

from knowsweep.engine.sources import Rung
from knowsweep.engine.worker import Job, Pool, RecentItems, WorkerHandle, explain
from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item
from knowsweep.report.progress import Progress
from knowsweep.runs.trial import Outcome, Trial
from knowsweep.task import CHECKPOINT, Items, Resident


class WorkQueue(Protocol):
    """The driver as the scheduler sees it: it hands out rungs and stores what they give."""

    def residents(self) -> Sequence[Resident]:
        """List the residents for which `next_rung` is worth calling."""

    def next_rung(self, resident: Resident) -> tuple[Rung, dict[int, Outcome]] | None:
        """Give a rung to run, with those of its shards that are already done."""

    def keep_shard(self, trial: Trial, shard: int, outcome: Outcome) -> None: ...

    def checkpoint(self, trial: Trial, stage: int) -> Item: ...

    def batched(self, resident: Resident) -> Sequence[Artefact]:
        """List `Plan.batched` of all the sweep's trials on this resident."""

    def fetch(self, artefacts: Sequence[Artefact], items: Items) -> Sequence[Item]: ...


@dataclass(eq=False)
class ActiveRung:
    """A rung in progress. `missing` holds the uncached artefacts that it needs, each after its own needs."""

    rung: Rung
    done: dict[int, Outcome]
    waiting: list[int]
    error: str | None
    missing: dict[str, Artefact] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)  # in the order of `missing` at the start
    deaths: Counter[int | str] = field(default_factory=Counter)  # of workers, by shard or artefact
    peers: list[ActiveRung] = field(default_factory=list)  # the rungs that share its jobs, itself included

    @property
    def resident(self) -> Resident:
        return self.rung.trial.plan.resident

    @property
    def ended(self) -> bool:
        return self.error is not None or len(self.done) >= self.rung.end - len(self.skipped)

    @property
    def stages_done(self) -> int:
        return sum(stage in self.done for stage in range(self.rung.trial.plan.stages))

    @property
    def skipped(self) -> range:
        """The stages that are left out because an earlier one ended the training."""
        done = self.stages_done
        stopped = done and self.done[done - 1].last_stage
        return range(done, min(self.rung.end, self.rung.trial.plan.stages) if stopped else done)

    def sharing(self, shard: int) -> list[ActiveRung]:
        """List the rungs that one job would run this waiting shard for."""
        return [peer for peer in self.peers if shard in peer.waiting and peer.error is None] or [self]

    def has(self, needs: Iterable[Artefact]) -> bool:
        return not any(need.key in self.missing for need in needs)

    def startable(self) -> list[int]:
        """List the waiting shards that no stage has to precede."""
        stage = self.stages_done
        if stage == self.rung.trial.plan.stages or (stage and self.done[stage - 1].last_stage):
            return self.waiting
        return [stage] if stage in self.waiting else []


class Scheduler:
    def __init__(self, pool: Pool, queue: WorkQueue, progress: Progress, worker_deaths: int) -> None:
        self._pool, self._queue, self._progress, self._worker_deaths = pool, queue, progress, worker_deaths
        self._cache = ArtefactCache()
        self._shared = WeakValueDictionary[str, Item]()  # kept alive by the workers that last used them
        self._recent = RecentItems()  # and by this, while workers are replaced
        self._active: list[ActiveRung] = []
        self._busy: dict[WorkerHandle, tuple[list[ActiveRung], Job, int | None]] = {}
        self._preparing: set[str] = set()
        self._announced: set[str] = set()

    def run(self) -> Iterator[ActiveRung]:
        """Yield each rung as it ends. The next is asked for only when a worker would otherwise idle."""
        while True:
            if ended := next((active for active in self._active if active.ended), None):
                self._active.remove(ended)
                yield ended
            elif not self._hand_out():
                wanted = self._wanted()
                if not (wanted or self._busy):
                    return
                self._pool.provide(wanted)
                if finished := self._pool.wait():
                    self._collect(*finished)

    def _hand_out(self) -> bool:
        """Take one step towards giving an idle worker a job: for what it holds, else for the least served."""
        workers = self._pool.workers
        idle = [worker for worker in workers if worker.idle]
        if not idle:
            return False
        wanted = self._wanted()
        for resident in wanted:
            worker = next((worker for worker in idle if worker.holds == resident), None)
            if worker and self._serve(worker, resident):
                return True
        idle.sort(key=lambda worker: worker.holds is not None)  # an empty worker has nothing to lose
        for resident in sorted(wanted, key=lambda each: sum(worker.holds == each for worker in workers)):
            worker = next((worker for worker in idle if self._pool.fits(worker, resident)), None)
            if worker and self._serve(worker, resident):
                return True
        return False

    def _wanted(self) -> list[Resident]:
        wanted = list(self._queue.residents())
        for active in self._active:
            if active.waiting and active.resident not in wanted:
                wanted.append(active.resident)
        return wanted

    def _serve(self, worker: WorkerHandle, resident: Resident) -> bool:
        rungs = [active for active in self._active if active.waiting and active.resident == resident]
        if any(self._dispatch(worker, active) for active in rungs):
            return True
        # Rungs that all wait for one artefact must not drain the whole search.
        if len(rungs) >= 2 * len(self._pool.workers) or not (started := self._queue.next_rung(resident)):
            return False
        peers = [self._admit(*started)]
        while peers[-1].rung.has_peer and (started := self._queue.next_rung(resident)):
            peers.append(self._admit(*started))
        for active in peers if len(peers) > 1 else ():
            active.peers = peers
        return True

    def _admit(self, rung: Rung, done: dict[int, Outcome]) -> ActiveRung:
        active = ActiveRung(rung, done, [], rung.error)
        skipped = active.skipped
        active.waiting = [shard for shard in range(rung.end) if shard not in done and shard not in skipped]
        needs = (need for index in active.waiting for need in rung.trial.plan.shards[index].needs)
        active.missing = {artefact.key: artefact for artefact in self._cache.missing(needs, set())}
        self._fill_batch(active)
        active.kinds = list(dict.fromkeys(artefact.kind for artefact in active.missing.values()))
        for key, artefact in active.missing.items():
            if key not in self._announced:
                self._announced.add(key)
                self._progress.expect(artefact.kind, 1)
        self._progress.expect("shard", len(active.waiting))
        self._active.append(active)
        return active

    def _fill_batch(self, active: ActiveRung) -> None:
        """Add what later trials will need to the rung's missing `Plan.batched`, up to one job's worth."""
        if own := [each for each in active.rung.trial.plan.batched if each.key in active.missing]:
            first, foreseen = own[0], self._queue.batched(active.resident)
            alike = (each for each in foreseen if (each.kind, each.needs) == (first.kind, first.needs))
            later = [each for each in alike if each.key not in active.missing and each not in self._cache]
            active.missing |= {each.key: each for each in later[: max(0, first.batch_size - len(own))]}

    def _dispatch(self, worker: WorkerHandle, active: ActiveRung) -> bool:
        """Give the worker one job of this rung, if it has one ready."""
        trial, served = active.rung.trial, [active]
        task = trial.config["task"]

        def is_ready(index: int) -> bool:
            return all(each.has(each.rung.trial.plan.shards[index].needs) for each in active.sharing(index))

        if (shard := next(filter(is_ready, active.startable()), None)) is not None:
            served = active.sharing(shard)
            shards = [each.rung.trial.plan.shards[shard] for each in served]
            for each in served:
                each.waiting.remove(shard)
            items = worker.recent.keep(self._items(need for each in shards for need in each.needs))
            if stages := active.stages_done:
                items[CHECKPOINT] = self._queue.checkpoint(trial, stages - 1)
            job = Job(task, active.resident, items, shards=shards, is_stage=shard < trial.plan.stages)
        else:
            unclaimed = [each for key, each in active.missing.items() if key not in self._preparing]
            possible = [artefact for artefact in unclaimed if active.has(artefact.needs)]
            if not possible:
                return False
            # One kind at a time, since each may need a model of its own loaded.
            kind = min({artefact.kind for artefact in possible}, key=active.kinds.index)
            alike = [artefact for artefact in possible if artefact.kind == kind]
            if alike[0].on_driver:
                self._fetch(active, alike)
                return True
            # Workers that are still starting will want a share too.
            takers = len(self._pool.workers) - len(self._busy)
            batch = alike[: min(alike[0].batch_size, math.ceil(len(possible) / takers))]
            self._preparing.update(artefact.key for artefact in batch)
            items = worker.recent.keep(self._items(need for artefact in batch for need in artefact.needs))
            job = Job(task, active.resident, items, artefacts=batch)
        self._busy[worker] = (served, job, shard)
        worker.holds = active.resident
        self._pool.submit(worker, job)
        return True

    def _collect(self, worker: WorkerHandle, outcome: Outcome) -> None:
        served, job, shard = self._busy.pop(worker)
        self._preparing.difference_update(artefact.key for artefact in job.artefacts)
        if outcome.fault == "resident":
            raise InputError(outcome.error)
        if outcome.error is not None and shard is not None and len(served) > 1:
            for active in served:  # the fault may be one trial's, so each tries again alone
                active.waiting.insert(0, shard)
            served[0].peers.clear()
        elif outcome.fault == "worker":
            self._retry(served[0], job.artefacts[0].key if shard is None else shard, outcome)
        elif outcome.error is not None:
            served[0].error = outcome.error
        elif shard is None:
            self._keep(job.artefacts, outcome.values)
        else:
            for active, part in zip(served, outcome.parts or [outcome], strict=True):
                self._finish_shard(active, shard, part)

    def _finish_shard(self, active: ActiveRung, shard: int, outcome: Outcome) -> None:
        self._queue.keep_shard(active.rung.trial, shard, outcome)
        active.done[shard] = replace(outcome, files={}, checkpoint=None)  # they may be large
        if outcome.last_stage:
            skipped = active.skipped
            active.waiting = [each for each in active.waiting if each not in skipped]
            self._progress.expect("shard", -len(skipped))
        self._progress.advance("shard", 1)

    def _fetch(self, active: ActiveRung, artefacts: Sequence[Artefact]) -> None:
        items = self._items(need for artefact in artefacts for need in artefact.needs)
        try:
            fetched = self._queue.fetch(artefacts, items)
        except InputError as error:
            active.error = explain(error)
        else:
            self._keep(artefacts, fetched)

    def _keep(self, artefacts: Sequence[Artefact], items: Sequence[Item]) -> None:
        for artefact, item in zip(artefacts, items, strict=True):
            self._cache[artefact] = item
            for waiting in self._active:
                waiting.missing.pop(artefact.key, None)
        self._progress.advance(artefacts[0].kind, len(artefacts))

    def _retry(self, active: ActiveRung, job: int | str, outcome: Outcome) -> None:
        active.deaths[job] += 1
        if (deaths := active.deaths[job]) >= self._worker_deaths:
            active.error = f"Its worker died {deaths} times, perhaps out of memory.\n{outcome.error}"
            return
        self._progress.say(f"A worker died. Its job for trial {active.rung.trial.name} will run again.")
        if isinstance(job, int):
            active.waiting.insert(0, job)

    def _items(self, artefacts: Iterable[Artefact]) -> dict[str, Item]:
        items = {}
        for artefact in artefacts:
            item = self._shared.get(artefact.key) or self._pool.share(self._cache[artefact])
            items[artefact.key] = self._shared[artefact.key] = item
        return self._recent.keep(items)
