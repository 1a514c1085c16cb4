"""Keeps every worker busy with artefacts and shards, and says when a leg has ended."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol
from weakref import WeakValueDictionary

from knowsweep.engine.recent import RecentItems
from knowsweep.engine.trials import Leg, Trial
from knowsweep.engine.worker import Job, Outcome, Pool, Seat, explain
from knowsweep.errors import InputError
from knowsweep.io.artefacts import Artefact, ArtefactCache, Item
from knowsweep.report.progress import Progress
from knowsweep.task import CHECKPOINT, Items, Resident


class Feed(Protocol):
    def residents(self) -> Sequence[Resident]:
        """Those for which `next_leg` is worth calling."""

    def next_leg(self, resident: Resident) -> tuple[Leg, dict[int, Outcome]] | None:
        """A leg, and those of its shards that are already done."""

    def keep_shard(self, trial: Trial, shard: int, outcome: Outcome) -> None: ...

    def checkpoint(self, trial: Trial, stage: int) -> Item: ...

    def fetch(self, artefacts: Sequence[Artefact], items: Items) -> Sequence[Item]: ...


@dataclass(eq=False)
class Running:
    """A leg in progress. `missing` holds the uncached artefacts that it needs, each after its own needs."""

    leg: Leg
    done: dict[int, Outcome]
    waiting: list[int]
    error: str | None
    missing: dict[str, Artefact] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)  # in the order of `missing` at the start
    deaths: Counter[int | str] = field(default_factory=Counter)  # of workers, by shard or artefact

    @property
    def resident(self) -> Resident:
        return self.leg.trial.plan.resident

    @property
    def ended(self) -> bool:
        return self.error is not None or len(self.done) >= self.leg.end - len(self.skipped)

    @property
    def stages_done(self) -> int:
        return sum(stage in self.done for stage in range(self.leg.trial.plan.stages))

    @property
    def skipped(self) -> range:
        """The leg's stages after one that was the last."""
        done = self.stages_done
        stopped = done and self.done[done - 1].last_stage
        return range(done, min(self.leg.end, self.leg.trial.plan.stages) if stopped else done)

    def startable(self) -> list[int]:
        """Those of the waiting shards that no stage has to precede."""
        if (stage := self.stages_done) == self.leg.trial.plan.stages or self.done.get(
            stage - 1, Outcome()
        ).last_stage:
            return self.waiting
        return [stage] if stage in self.waiting else []


class Scheduler:
    def __init__(self, pool: Pool, feed: Feed, progress: Progress, worker_deaths: int) -> None:
        self._pool, self._feed, self._progress, self._worker_deaths = pool, feed, progress, worker_deaths
        self._cache = ArtefactCache()
        self._shared = WeakValueDictionary[str, Item]()  # kept alive by the seats that last used them
        self._recent = RecentItems()  # and by this, while workers are replaced
        self._legs: list[Running] = []
        self._busy: dict[Seat, tuple[Running, Job, int | None]] = {}
        self._preparing: set[str] = set()
        self._announced: set[str] = set()

    def run(self) -> Iterator[Running]:
        """A leg is asked for only when a worker would otherwise idle, so a search knows as much as it can."""
        while True:
            if ended := next((running for running in self._legs if running.ended), None):
                self._legs.remove(ended)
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
        seats = self._pool.seats
        idle = [seat for seat in seats if seat.idle]
        if not idle:
            return False
        wanted = self._wanted()
        offers = [
            (seat, each) for each in wanted if (seat := next((s for s in idle if s.holds == each), None))
        ]
        if any(self._serve(seat, resident) for seat, resident in offers):
            return True
        idle.sort(key=lambda seat: seat.holds is not None)  # an empty worker has nothing to lose
        for resident in sorted(wanted, key=lambda each: sum(seat.holds == each for seat in seats)):
            seat = next((seat for seat in idle if self._pool.fits(seat, resident)), None)
            if seat and self._serve(seat, resident):
                return True
        return False

    def _wanted(self) -> list[Resident]:
        wanted = list(self._feed.residents())
        for running in self._legs:
            if running.waiting and running.resident not in wanted:
                wanted.append(running.resident)
        return wanted

    def _serve(self, seat: Seat, resident: Resident) -> bool:
        legs = [running for running in self._legs if running.waiting and running.resident == resident]
        if any(self._dispatch(seat, running) for running in legs):
            return True
        # Legs that all wait for one artefact must not drain the whole search.
        if len(legs) >= 2 * len(self._pool.seats) or not (started := self._feed.next_leg(resident)):
            return False
        self._admit(*started)
        return True

    def _admit(self, leg: Leg, done: dict[int, Outcome]) -> None:
        running = Running(leg, done, [], leg.error)
        skipped = running.skipped
        running.waiting = [shard for shard in range(leg.end) if shard not in done and shard not in skipped]
        needs = (need for index in running.waiting for need in leg.trial.plan.shards[index].needs)
        running.missing = {artefact.key: artefact for artefact in self._cache.lacking(needs, set())}
        running.kinds = list(dict.fromkeys(artefact.kind for artefact in running.missing.values()))
        for key, artefact in running.missing.items():
            if key not in self._announced:
                self._announced.add(key)
                self._progress.expect(artefact.kind, 1)
        self._progress.expect("shard", len(running.waiting))
        self._legs.append(running)

    def _dispatch(self, seat: Seat, running: Running) -> bool:
        """Give the worker one job of this leg, if it has one ready."""
        trial = running.leg.trial
        shards, task = trial.plan.shards, trial.config["task"]

        def ready(needs: Iterable[Artefact]) -> bool:
            return not any(need.key in running.missing for need in needs)

        shard = next((index for index in running.startable() if ready(shards[index].needs)), None)
        if shard is not None:
            running.waiting.remove(shard)
            items = seat.recent.keep(self._items(shards[shard].needs))
            if stages := running.stages_done:
                items[CHECKPOINT] = self._feed.checkpoint(trial, stages - 1)
            job = Job(task, running.resident, items, shard=shards[shard], is_stage=shard < trial.plan.stages)
        else:
            unclaimed = [each for key, each in running.missing.items() if key not in self._preparing]
            possible = [artefact for artefact in unclaimed if ready(artefact.needs)]
            if not possible:
                return False
            # One kind at a time, since each may need a model of its own loaded.
            kind = min({artefact.kind for artefact in possible}, key=running.kinds.index)
            alike = [artefact for artefact in possible if artefact.kind == kind]
            if alike[0].on_driver:
                self._fetch(running, alike)
                return True
            # Workers that are still starting will want a share too.
            takers = len(self._pool.seats) - len(self._busy)
            batch = alike[: min(alike[0].together, math.ceil(len(possible) / takers))]
            self._preparing.update(artefact.key for artefact in batch)
            items = seat.recent.keep(self._items(need for artefact in batch for need in artefact.needs))
            job = Job(task, running.resident, items, artefacts=batch)
        self._busy[seat] = (running, job, shard)
        seat.holds = running.resident
        self._pool.submit(seat, job)
        return True

    def _collect(self, seat: Seat, outcome: Outcome) -> None:
        running, job, shard = self._busy.pop(seat)
        self._preparing.difference_update(artefact.key for artefact in job.artefacts)
        if outcome.fault == "resident":
            raise InputError(outcome.error)
        if outcome.fault == "worker":
            self._retry(running, job.artefacts[0].key if shard is None else shard, outcome)
        elif outcome.error is not None:
            running.error = outcome.error
        elif shard is not None:
            self._feed.keep_shard(running.leg.trial, shard, outcome)
            running.done[shard] = replace(outcome, files={}, checkpoint=None)  # they may be large
            if outcome.last_stage:
                skipped = running.skipped
                running.waiting = [each for each in running.waiting if each not in skipped]
                self._progress.expect("shard", -len(skipped))
            self._progress.advance("shard", 1)
        else:
            self._keep(job.artefacts, outcome.values)

    def _fetch(self, running: Running, artefacts: Sequence[Artefact]) -> None:
        items = self._items(need for artefact in artefacts for need in artefact.needs)
        try:
            fetched = self._feed.fetch(artefacts, items)
        except InputError as error:
            running.error = explain(error)
        else:
            self._keep(artefacts, fetched)

    def _keep(self, artefacts: Sequence[Artefact], items: Sequence[Item]) -> None:
        for artefact, item in zip(artefacts, items, strict=True):
            self._cache[artefact] = item
            for waiting in self._legs:
                waiting.missing.pop(artefact.key, None)
        self._progress.advance(artefacts[0].kind, len(artefacts))

    def _retry(self, running: Running, job: int | str, outcome: Outcome) -> None:
        running.deaths[job] += 1
        if running.deaths[job] >= self._worker_deaths:
            running.error = (
                f"Its worker died {running.deaths[job]} times, perhaps out of memory.\n{outcome.error}"
            )
            return
        self._progress.say(f"A worker died. Its job for trial {running.leg.trial.name} will run again.")
        if isinstance(job, int):
            running.waiting.insert(0, job)

    def _items(self, artefacts: Iterable[Artefact]) -> dict[str, Item]:
        items = {}
        for artefact in artefacts:
            item = self._shared.get(artefact.key) or self._pool.share(self._cache[artefact])
            items[artefact.key] = self._shared[artefact.key] = item
        return self._recent.keep(items)
