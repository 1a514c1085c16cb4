"""Workers as Ray actors, alone or in a group that trains one model, and how items reach them."""

import json
import os
import socket
from dataclasses import dataclass, replace
from ipaddress import ip_address
from typing import Any
from uuid import uuid4

import psutil

from knowsweep.cluster.placement import Shape
from knowsweep.cluster.session import restore_home
from knowsweep.engine.worker import Job, Worker
from knowsweep.io.artefacts import Item
from knowsweep.io.processes import GROUP, environment
from knowsweep.runs.trial import Outcome

_SECONDS_TO_NOTICE = 5  # that a member has died
_SMALL = 100_000  # bytes. Below this, Ray too sends a value with the call


@dataclass(frozen=True)
class _StoredItem(Item):
    reference: Any = None


def in_object_store(ray: Any, item: Item) -> Item:
    """Put a large item where each node copies it once. The store keeps it for as long as the result lives."""
    if item.size < _SMALL:
        return item
    view = ray.get(reference := ray.put(item))
    return _StoredItem(view.facts, view.arrays, reference)


class _Actor(Worker):
    def __init__(self) -> None:
        import ray  # noqa: PLC0415 (the driver imports this module before it has set Ray's environment)

        super().__init__()
        self._host, context = str(ray.util.get_node_ip_address()), ray.get_runtime_context()
        self._session_folder = f"{context.get_temp_dir()}/{context.get_session_name()}"
        restore_home()

    def ping(self) -> None:
        """Show that the process is alive."""

    def rendezvous(self) -> dict[str, Any]:
        """Say where the group meets: on one machine a file, since torch asks DNS even about loopback."""
        if ip_address(host := self._host).is_loopback:
            return {"host": host, "file": f"{self._session_folder}/{uuid4().hex}"}
        listener = socket.create_server((host, 0))  # torch's own would listen on every interface
        return {"host": host, "port": listener.getsockname()[1], "listener": listener.detach()}

    def work_alone(self, job: Job, keys: list[str], *items: Item) -> Outcome:
        """Ray fetches a reference only if it is an argument of its own."""
        return self.work(replace(job, items={**job.items, **dict(zip(keys, items, strict=True))}))

    def work_in_group(
        self, rank: int, size: int, rendezvous: dict[str, Any], job: Job, keys: list[str], *items: Item
    ) -> Outcome:
        for name, addresses in psutil.net_if_addrs().items():
            if self._host in (each.address for each in addresses):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
                os.environ.setdefault("NCCL_SOCKET_IFNAME", name)
        with environment({GROUP: json.dumps([rank, size, rendezvous])}):
            outcome = self.work_alone(job, keys, *items)
        return outcome if rank == 0 else Outcome(error=outcome.error, fault=outcome.fault)


class ActorGroup:
    """All members run a stage. The first runs any other job alone, and speaks for the group."""

    def __init__(self, ray: Any, shape: Shape) -> None:
        self._ray, self._placement_group = ray, None
        options: dict[str, Any] = {"num_cpus": shape.cpus, "num_gpus": shape.gpus}
        options["memory"] = shape.memory or None
        if shape.members > 1:  # all or none: two half groups would wait on each other for ever
            bundle = {"CPU": shape.cpus, "GPU": shape.gpus, "memory": shape.memory}
            self._placement_group = ray.util.placement_group([bundle] * shape.members)
            strategy = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy
            options["scheduling_strategy"] = strategy(self._placement_group)
        self._members = [ray.remote(_Actor).options(**options).remote() for _ in range(shape.members)]
        self._rendezvous = self._members[0].rendezvous.remote() if shape.members > 1 else None
        self._calls: list[Any] = []
        self._outcome = Outcome()
        self.broken = False  # a member failed, and the others may be waiting for it

    def ping(self) -> list[Any]:
        self._calls = [member.ping.remote() for member in self._members]
        return self._calls

    def work(self, job: Job) -> list[Any]:
        large = {key: item.reference for key, item in job.items.items() if isinstance(item, _StoredItem)}
        job = replace(job, items={key: item for key, item in job.items.items() if key not in large})
        if job.is_stage and self._placement_group:
            shared, size = self._ray.put(job), len(self._members)
            self._calls = [
                member.work_in_group.remote(
                    rank, size, self._rendezvous, shared, list(large), *large.values()
                )
                for rank, member in enumerate(self._members)
            ]
        else:
            self._calls = [self._members[0].work_alone.remote(job, list(large), *large.values())]
        return self._calls

    def collect(self, call: Any) -> Outcome:
        """Take in a call that has ended, raising if a member is dead. The last gives the job's outcome."""
        outcome: Outcome = self._ray.get(call) or Outcome()
        if outcome.error is not None and len(self._calls) > 1:
            self.broken = True
            # A death reaches the others as a broken connection, which is no fault of the job's.
            ended, _ = self._ray.wait(self._calls, num_returns=len(self._calls), timeout=_SECONDS_TO_NOTICE)
            self._ray.get(ended)
            return outcome
        if call == self._calls[0]:
            self._outcome = outcome
        return self._outcome

    def kill(self) -> None:
        for member in self._members:
            self._ray.kill(member)
        if self._placement_group:
            self._ray.util.remove_placement_group(self._placement_group)
