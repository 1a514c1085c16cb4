"""A pool of Ray actors, started in the shapes that the work needs and replaced when they die or hang."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from knowsweep.cluster.actors import ActorGroup, in_object_store
from knowsweep.cluster.placement import Autoscaling, LocalPlacement, Node, Placement, Shape, gpu_memories
from knowsweep.cluster.session import connected, inspected_nodes, live_nodes
from knowsweep.config.cluster import Local, RayCluster
from knowsweep.config.schema import RunSettings
from knowsweep.engine.plan import SweepPlan
from knowsweep.engine.worker import InlinePool, Job, Pool, WorkerHandle
from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.io.own_code import code_digests
from knowsweep.runs.trial import Outcome
from knowsweep.secrets import redacted
from knowsweep.task import Resident

_SECONDS_BETWEEN_REFRESHES = 60


@contextmanager
def open_pool(
    plan: SweepPlan, say: Callable[[str], None], code: Mapping[str, str], multirun: bool
) -> Iterator[Pool]:
    settings, local = plan.settings, isinstance(plan.settings.cluster, Local)
    autoscaling = isinstance(settings.cluster, RayCluster) and settings.cluster.autoscaling
    kind = LocalPlacement if local else Autoscaling if autoscaling else Placement
    placement = kind(plan.residents, settings.workers, plan.shards, plan.artefacts)
    gpus = gpu_memories()
    if local and not multirun and not plan.searches and _one_worker_will_do(settings, placement, len(gpus)):
        node = Node("this machine", os.cpu_count() or 1, len(gpus), gpu_bytes=min(gpus, default=0))
        placement.check([node])
        yield InlinePool()
        return
    with connected(settings.cluster, plan.modules) as ray:
        nodes = inspected_nodes(ray, [path for each in plan.residents for path in each.paths], local)
        placement.check(nodes)
        # A cluster's workers have a copy of the user's code. Local ones read it from disk as they start.
        yield RayPool(ray, placement, nodes, settings.limits.job_minutes, say, code if local else {})


def _one_worker_will_do(settings: RunSettings, placement: Placement, gpus: int) -> bool:
    """Threads already use every core. Only a process can be stopped at a time limit."""
    spare_gpus = placement.jobs > 1 and gpus >= 2 * placement.residents[0].gpus > 0
    alone = placement.residents[0].processes == 1
    return alone and (settings.workers or 1 + spare_gpus) == 1 and not settings.limits.job_minutes


@dataclass(eq=False, kw_only=True)
class _RayWorker(WorkerHandle):
    shape: Shape
    actors: ActorGroup
    working: bool = False  # neither this nor idle: it has yet to answer
    has_worked: bool = False
    deadline: float = math.inf


@dataclass
class RayPool:
    """A job goes only to a worker that has answered, so none waits on resources that others hold."""

    _ray: Any
    _placement: Placement
    _nodes: Sequence[Node]
    _job_minutes: float | None
    _say: Callable[[str], None]
    _code: Mapping[str, str]

    def __post_init__(self) -> None:
        self._first_nodes = self._nodes  # shapes stay as first decided, even if every GPU node goes down
        self._next_refresh = time.monotonic() + _SECONDS_BETWEEN_REFRESHES
        self.workers: list[_RayWorker] = []
        self._calls: dict[Any, _RayWorker] = {}
        self._silent_deaths = 0

    def provide(self, wanted: Sequence[Resident]) -> None:
        if time.monotonic() > self._next_refresh:
            self._refresh_nodes()
        shapes = list(dict.fromkeys(map(self._shape, wanted)))
        if any(each.shape in shapes and not (each.idle or each.working) for each in self.workers):
            for worker in [each for each in self.workers if each.shape not in shapes and not each.working]:
                self._retire(worker)
        for shape in shapes:
            present = sum(worker.shape == shape for worker in self.workers)
            for _ in range(max(1, self._placement.count(shape, self._nodes)) - present):
                self.workers.append(worker := _RayWorker(shape=shape, actors=ActorGroup(self._ray, shape)))
                self._ping(worker)

    def fits(self, worker: Any, resident: Resident) -> bool:
        return bool(worker.shape == self._shape(resident))

    def share(self, item: Item) -> Item:
        return in_object_store(self._ray, item)

    def submit(self, worker: Any, job: Job) -> None:
        if not worker.has_worked and code_digests(self._code) != self._code:
            raise InputError(
                "Your code has changed since the sweep began, and a new worker would run the new code. "
                "Undo the change and give the same command, or choose another out."
            )
        worker.idle, worker.working, worker.has_worked = False, True, True
        worker.deadline = time.monotonic() + 60 * (self._job_minutes or math.inf)
        self._calls |= dict.fromkeys(worker.actors.work(job), worker)

    def wait(self) -> tuple[WorkerHandle, Outcome] | None:
        answered, _ = self._ray.wait(list(self._calls), timeout=0.5)
        late = next((worker for worker in self._calls.values() if worker.deadline < time.monotonic()), None)
        calls = [call for call, worker in self._calls.items() if worker is late]
        if late and not self._ray.wait(calls, timeout=0)[0]:
            self._retire(late)
            cause = f"A job ran past limits.job_minutes={self._job_minutes:g} and was stopped."
            return late, Outcome(error=cause)
        if not answered:
            return None
        worker = self._calls.pop(answered[0])
        try:
            outcome = worker.actors.collect(answered[0])
        except self._ray.exceptions.RayError as error:
            return self._handle_death(worker, error)
        if worker.actors.broken:
            self._retire(worker)
            return worker, outcome
        if worker in self._calls.values():
            return None
        worked, worker.idle, worker.working, worker.deadline = worker.working, True, False, math.inf
        self._silent_deaths = 0
        return (worker, outcome) if worked else None

    def _handle_death(self, worker: _RayWorker, error: Exception) -> tuple[WorkerHandle, Outcome] | None:
        self._retire(worker)
        cause = redacted(str(error))
        if not worker.working:
            self._silent_deaths += 1
            if self._silent_deaths > 5 + 3 * len(self.workers):
                raise InputError(f"Workers keep dying as they start; try `knowsweep doctor`.\n{cause}")
            return None
        # Its node may be gone. Were the job handed from one dead worker to the next, it would take the blame.
        for other in self.workers:
            if other.idle:
                self._ping(other)
        return worker, Outcome(error=cause, fault="worker")

    def _ping(self, worker: _RayWorker) -> None:
        worker.idle = False
        self._calls |= dict.fromkeys(worker.actors.ping(), worker)

    def _retire(self, worker: _RayWorker) -> None:
        worker.actors.kill()
        self.workers.remove(worker)
        self._calls = {call: other for call, other in self._calls.items() if other is not worker}

    def _refresh_nodes(self) -> None:
        self._next_refresh = time.monotonic() + _SECONDS_BETWEEN_REFRESHES
        if not isinstance(self._placement, LocalPlacement):
            self._nodes = list(live_nodes(self._ray).values())
        if not any(worker.idle or worker.working for worker in self.workers):
            self._say("Waiting for the cluster to have room for a worker.")

    def _shape(self, resident: Resident) -> Shape:
        return self._placement.shape(resident, self._first_nodes)
