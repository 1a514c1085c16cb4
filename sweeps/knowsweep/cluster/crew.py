"""The Ray actors behind one seat: a lone worker, or a group that trains one model together."""

import json
import os
import socket
from ipaddress import ip_address
from typing import Any
from uuid import uuid4

import psutil

from knowsweep.cluster.object_store import joined, split
from knowsweep.cluster.placement import Shape
from knowsweep.cluster.session import return_home
from knowsweep.engine.worker import Job, Outcome, Worker
from knowsweep.io.artefacts import Item
from knowsweep.io.processes import GROUP, environment

_SECONDS_TO_NOTICE_A_DEATH = 5


class _Actor(Worker):
    def __init__(self) -> None:
        super().__init__()
        return_home()

    def answer(self) -> None:
        """Shows that the process is alive."""

    def meeting_place(self) -> dict[str, Any]:
        """On one machine a file, since torch's socket would have DNS asked about even a loopback address."""
        import ray

        if ip_address(host := _own_address()).is_loopback:
            context = ray.get_runtime_context()
            return {
                "host": host,
                "file": f"{context.get_temp_dir()}/{context.get_session_name()}/{uuid4().hex}",
            }
        listener = socket.create_server((host, 0))  # torch's own would listen on every interface
        return {"host": host, "port": listener.getsockname()[1], "listener": listener.detach()}

    def work_alone(self, job: Job, keys: list[str], *items: Item) -> Outcome:
        """Ray fetches a reference only if it is an argument of its own."""
        return self.work(joined(job, keys, items))

    def work_in_group(
        self, rank: int, size: int, meeting: dict[str, Any], job: Job, keys: list[str], *items: Item
    ) -> Outcome:
        for name, addresses in psutil.net_if_addrs().items():
            if _own_address() in (each.address for each in addresses):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
                os.environ.setdefault("NCCL_SOCKET_IFNAME", name)
        with environment({GROUP: json.dumps([rank, size, meeting])}):
            outcome = self.work_alone(job, keys, *items)
        return outcome if rank == 0 else Outcome(error=outcome.error, fault=outcome.fault)


def _own_address() -> str:
    import ray

    return str(ray.util.get_node_ip_address())


class Crew:
    """All members run a stage. The first runs any other job alone, and speaks for the group."""

    def __init__(self, ray: Any, shape: Shape) -> None:
        self._ray, self._reservation = ray, None
        options: dict[str, Any] = {
            "num_cpus": shape.cpus,
            "num_gpus": shape.gpus,
            "memory": shape.memory or None,
        }
        if shape.members > 1:  # all or none: two half groups would wait on each other for ever
            bundle = {"CPU": shape.cpus, "GPU": shape.gpus, "memory": shape.memory}
            self._reservation = ray.util.placement_group([bundle] * shape.members)
            strategy = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy
            options["scheduling_strategy"] = strategy(self._reservation)
        self._members = [ray.remote(_Actor).options(**options).remote() for _ in range(shape.members)]
        self._meeting = self._members[0].meeting_place.remote() if self._reservation else None
        self._calls: list[Any] = []
        self._outcome = Outcome()
        self.broken = False  # a member failed, and the others may be waiting for it

    def answer(self) -> list[Any]:
        self._calls = [member.answer.remote() for member in self._members]
        return self._calls

    def work(self, job: Job) -> list[Any]:
        job, keys, references = split(job)
        if job.is_stage and self._reservation:
            shared, size = self._ray.put(job), len(self._members)
            self._calls = [
                member.work_in_group.remote(rank, size, self._meeting, shared, keys, *references)
                for rank, member in enumerate(self._members)
            ]
        else:
            self._calls = [self._members[0].work_alone.remote(job, keys, *references)]
        return self._calls

    def collect(self, call: Any) -> Outcome:
        """Take in a call that has ended, raising if a member is dead. The last gives the job's outcome."""
        outcome: Outcome = self._ray.get(call) or Outcome()
        if outcome.error is not None and len(self._calls) > 1:
            self.broken = True
            # A death reaches the others as a broken connection, which is no fault of the job's.
            ended, _ = self._ray.wait(
                self._calls, num_returns=len(self._calls), timeout=_SECONDS_TO_NOTICE_A_DEATH
            )
            self._ray.get(ended)
            return outcome
        if call == self._calls[0]:
            self._outcome = outcome
        return self._outcome

    def dismiss(self) -> None:
        for member in self._members:
            self._ray.kill(member)
        if self._reservation:
            self._ray.util.remove_placement_group(self._reservation)
