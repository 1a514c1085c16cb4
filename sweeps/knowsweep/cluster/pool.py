"""Workers as Ray actors: started in the shapes that the work needs, and replaced when they die or hang."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from knowsweep.cluster.crew import Crew
from knowsweep.cluster.nodes import Node, gpu_memories
from knowsweep.cluster.object_store import stored
from knowsweep.cluster.options import Local, RayCluster
from knowsweep.cluster.placement import Autoscaling, OwnMachine, Placement, Shape
from knowsweep.cluster.session import connected, inspected_nodes, live_nodes
from knowsweep.engine.options import RunSettings
from knowsweep.engine.survey import Survey
from knowsweep.engine.worker import InlinePool, Job, Outcome, Pool, Seat
from knowsweep.errors import InputError
from knowsweep.io.artefacts import Item
from knowsweep.io.own_code import code_digests
from knowsweep.secrets import redacted
from knowsweep.task import Resident

_SECONDS_BETWEEN_CENSUSES = 60


@contextmanager
def open_pool(
    survey: Survey, multirun: bool, say: Callable[[str], None], code: Mapping[str, str]
) -> Iterator[Pool]:
    settings, local = survey.settings, isinstance(survey.settings.cluster, Local)
    autoscaling = isinstance(settings.cluster, RayCluster) and settings.cluster.autoscaling
    kind = OwnMachine if local else Autoscaling if autoscaling else Placement
    placement = kind(survey.residents, settings.workers, survey.shards, survey.artefacts)
    gpus = gpu_memories()
    if local and not multirun and not survey.searches and _one_worker_will_do(settings, placement, len(gpus)):
        placement.check(
            [Node("this machine", os.cpu_count() or 1, len(gpus), gpu_bytes=min(gpus, default=0))]
        )
        yield InlinePool()
        return
    with connected(settings.cluster, survey.modules) as ray:
        nodes = inspected_nodes(ray, [path for each in survey.residents for path in each.paths], local)
        placement.check(nodes)
        # A cluster's workers have a copy of the user's code. Local ones read it from disk as they start.
        yield RayPool(ray, placement, nodes, settings.limits.job_minutes, say, code if local else {})


def _one_worker_will_do(settings: RunSettings, placement: Placement, gpus: int) -> bool:
    """Threads already use every core. Only a process can be stopped at a time limit."""
    spare_gpus = placement.jobs > 1 and gpus >= 2 * placement.residents[0].gpus > 0
    alone = placement.residents[0].processes == 1
    return alone and (settings.workers or 1 + spare_gpus) == 1 and not settings.limits.job_minutes


@dataclass(eq=False, kw_only=True)
class _Seat(Seat):
    shape: Shape
    crew: Crew
    working: bool = False  # neither this nor idle: it has yet to answer
    has_worked: bool = False
    deadline: float = math.inf


class RayPool:
    """A job goes only to a worker that has answered, so none waits on resources that others hold."""

    def __init__(
        self,
        ray: Any,
        placement: Placement,
        nodes: Sequence[Node],
        job_minutes: float | None,
        say: Callable[[str], None],
        code: Mapping[str, str],
    ) -> None:
        self._code = code
        self._ray, self._placement, self._job_minutes, self._say = ray, placement, job_minutes, say
        # Shapes stay as first decided, even if every GPU node is down for a while.
        self._first_nodes = self._nodes = nodes
        self._next_census = time.monotonic() + _SECONDS_BETWEEN_CENSUSES
        self.seats: list[_Seat] = []
        self._calls: dict[Any, _Seat] = {}
        self._silent_deaths = 0

    def provide(self, wanted: Sequence[Resident]) -> None:
        if time.monotonic() > self._next_census:
            self._take_census()
        shapes = list(dict.fromkeys(map(self._shape, wanted)))
        if any(seat.shape in shapes and not (seat.idle or seat.working) for seat in self.seats):
            for seat in [seat for seat in self.seats if seat.shape not in shapes and not seat.working]:
                self._retire(seat)
        for shape in shapes:
            present = sum(seat.shape == shape for seat in self.seats)
            for _ in range(max(1, self._placement.count(shape, self._nodes)) - present):
                self.seats.append(seat := _Seat(shape=shape, crew=Crew(self._ray, shape)))
                self._call(seat)

    def fits(self, seat: Any, resident: Resident) -> bool:
        return bool(seat.shape == self._shape(resident))

    def share(self, item: Item) -> Item:
        return stored(self._ray, item)

    def submit(self, seat: Any, job: Job) -> None:
        if not seat.has_worked and code_digests(self._code) != self._code:
            raise InputError(
                "Your code has changed since the sweep began, and a new worker would run the new code. "
                "Undo the change and give the same command, or choose another out."
            )
        seat.idle, seat.working, seat.has_worked = False, True, True
        seat.deadline = time.monotonic() + 60 * (self._job_minutes or math.inf)
        self._calls |= dict.fromkeys(seat.crew.work(job), seat)

    def wait(self) -> tuple[Seat, Outcome] | None:
        answered, _ = self._ray.wait(list(self._calls), timeout=0.5)
        late = next((seat for call, seat in self._calls.items() if seat.deadline < time.monotonic()), None)
        if late and not any(
            self._ray.wait([call], timeout=0)[0] for call, seat in self._calls.items() if seat is late
        ):
            self._retire(late)
            return late, Outcome(
                error=f"A job ran past limits.job_minutes={self._job_minutes:g} and was stopped."
            )
        if not answered:
            return None
        seat = self._calls.pop(answered[0])
        try:
            outcome = seat.crew.collect(answered[0])
        except self._ray.exceptions.RayError as error:
            return self._bury(seat, error)
        if seat.crew.broken:
            self._retire(seat)
            return seat, outcome
        if seat in self._calls.values():
            return None
        worked, seat.idle, seat.working, seat.deadline = seat.working, True, False, math.inf
        self._silent_deaths = 0
        return (seat, outcome) if worked else None

    def _bury(self, seat: _Seat, error: Exception) -> tuple[Seat, Outcome] | None:
        self._retire(seat)
        cause = redacted(str(error))
        if not seat.working:
            self._silent_deaths += 1
            if self._silent_deaths > 5 + 3 * len(self.seats):
                raise InputError(f"Workers keep dying as they start; try `knowsweep doctor`.\n{cause}")
            return None
        # Its node may be gone. Were the job handed from one dead worker to the next, it would take the blame.
        for other in self.seats:
            if other.idle:
                self._call(other)
        return seat, Outcome(error=cause, fault="worker")

    def _call(self, seat: _Seat) -> None:
        seat.idle = False
        self._calls |= dict.fromkeys(seat.crew.answer(), seat)

    def _retire(self, seat: _Seat) -> None:
        seat.crew.dismiss()
        self.seats.remove(seat)
        self._calls = {call: other for call, other in self._calls.items() if other is not seat}

    def _take_census(self) -> None:
        self._next_census = time.monotonic() + _SECONDS_BETWEEN_CENSUSES
        if not isinstance(self._placement, OwnMachine):
            self._nodes = list(live_nodes(self._ray).values())
        if not any(seat.idle or seat.working for seat in self.seats):
            self._say("Waiting for the cluster to have room for a worker.")

    def _shape(self, resident: Resident) -> Shape:
        return self._placement.shape(resident, self._first_nodes)
