"""Sizes workers for the nodes there are, and refuses requests on which Ray would wait for ever."""

import math
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from knowsweep.errors import InputError
from knowsweep.task import Resident


@dataclass(frozen=True)
class Node:
    name: str
    cpus: int
    gpus: int = 0  # as Ray counts them
    memory: int = 0
    gpu_bytes: int = 0  # of its smallest GPU, or 0 if unknown
    lacks: tuple[Path, ...] = ()  # of the paths that it was asked about


def gpu_memories(whole_node: bool = False) -> list[int]:
    """Find the bytes of each visible GPU, without importing torch."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if whole_node and not visible:  # Ray may hide them all from a task that asks for none
        visible = None
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.check_output(command + [f"--id={visible}"] * (visible is not None), timeout=30)
        return [int(mebibytes) << 20 for mebibytes in listing.split()]
    except OSError, ValueError, subprocess.SubprocessError:
        return []


def inspect_node(paths: Sequence[Path]) -> tuple[int, tuple[Path, ...]]:
    """Find `Node.gpu_bytes` and `Node.lacks` for the node on which this runs."""
    missing = tuple(path for path in paths if not path.exists())
    return min(gpu_memories(whole_node=True), default=0), missing


@dataclass(frozen=True)
class Shape:
    """One worker's resources. Residents of equal shape take turns on the same workers."""

    cpus: float
    gpus: float = 0
    memory: int = 0
    members: int = 1  # workers that take each job together

    def places_on(self, node: Node) -> int:
        is_shared = 0 < self.gpus < 1
        by_gpus = node.gpus * math.floor(1 / self.gpus + 1e-9) if is_shared else node.gpus // (self.gpus or 1)
        limits = [math.floor(node.cpus / self.cpus + 1e-9), by_gpus if self.gpus else math.inf]
        return int(min(*limits, node.memory // self.memory if self.memory else math.inf))


@dataclass(frozen=True)
class Placement:
    """Sizes workers for a cluster that others may share: each gets just what its backbone asks for."""

    residents: Sequence[Resident]
    workers: int | None
    shards: int
    artefacts: int = 0

    @property
    def jobs(self) -> int:
        """How many workers could be kept busy."""
        return max(self.shards, self.artefacts)

    def shape(self, resident: Resident, nodes: Sequence[Node]) -> Shape:
        if resident.gpus and any(node.gpus for node in nodes):
            return Shape(resident.cpus, resident.gpus, members=resident.processes)
        # An estimate must not rule a node out, so it only limits how many share one.
        most = max(node.memory for node in nodes)
        memory = min(most // resident.processes, max(each.host_bytes for each in self.residents))
        return Shape(resident.cpus, memory=memory, members=resident.processes)

    def count(self, shape: Shape, nodes: Sequence[Node]) -> int:
        """Count the groups of `shape.members` workers to start."""
        places = self.workers or min(self.jobs * shape.members, sum(shape.places_on(node) for node in nodes))
        return places // shape.members

    def check(self, nodes: Sequence[Node]) -> None:
        for resident in self.residents:
            _check_group(shape := self.shape(resident, nodes))
            hosts = [node for node in nodes if shape.places_on(node) and node.cpus >= resident.cpus]
            each = f"{max(resident.cpus, shape.cpus):g} CPUs and {shape.gpus:g} GPUs"
            if not hosts:
                cpus, gpus = max(node.cpus for node in nodes), max(node.gpus for node in nodes)
                raise InputError(
                    f"A worker needs {each} on one node, but no node has more than {cpus} CPUs and "
                    f"{gpus} GPUs. Lower backbone.cpus or backbone.gpus."
                )
            if (self.workers or 0) > (places := sum(map(shape.places_on, hosts))):
                raise InputError(
                    f"workers={self.workers} with {each} each is more than the {places} that fit. "
                    "Lower workers, backbone.cpus or backbone.gpus."
                )
            if resident.processes > (self.workers or places):
                raise InputError(
                    f"training.processes={resident.processes} is more than the {self.workers or places} "
                    f"workers that there can be, with {each} each."
                )
            for node in hosts:
                _check_host(node, resident, shape)


class LocalPlacement(Placement):
    """Workers share out all the cores, so a few workers run with many threads each."""

    def shape(self, resident: Resident, nodes: Sequence[Node]) -> Shape:
        (node,) = nodes
        gpus = resident.gpus if node.gpus else 0
        fit = Shape(resident.cpus, gpus) if gpus else self._widest()
        busy = math.inf if gpus else self.shards * resident.processes
        workers = self.workers or max(min(resident.processes, node.cpus), min(fit.places_on(node), busy))
        # Ray takes whole CPUs, or a fraction of one.
        cpus = node.cpus // workers or math.floor(1000 * node.cpus / workers) / 1000
        return Shape(cpus, gpus, members=resident.processes)

    def count(self, shape: Shape, nodes: Sequence[Node]) -> int:
        (node,) = nodes
        busy = self.shards * shape.members
        fit = shape.places_on(node) if shape.gpus else min(self._widest().places_on(node), busy)
        return max(1, (self.workers or fit) // shape.members)

    def _widest(self) -> Shape:
        cpus, memory = zip(*((each.cpus, each.host_bytes) for each in self.residents), strict=True)
        return Shape(max(cpus), memory=max(memory))


class Autoscaling(Placement):
    """The nodes that will run the work may not exist yet, so the request is taken at its word."""

    def shape(self, resident: Resident, nodes: Sequence[Node]) -> Shape:
        return Shape(resident.cpus, resident.gpus, members=resident.processes)

    def check(self, nodes: Sequence[Node]) -> None:
        if not self.workers:
            raise InputError("cluster.autoscaling=true needs workers=N, the most workers to ask for.")
        for resident in self.residents:
            _check_group(shape := self.shape(resident, nodes))
            for node in filter(shape.places_on, nodes):
                _check_host(node, resident, shape)


def _check_group(shape: Shape) -> None:
    if shape.members > 1 and 0 < shape.gpus < 1:
        raise InputError(
            f"backbone.gpus={shape.gpus:g} would put several of training.processes={shape.members} on one "
            "GPU, which NCCL does not allow. Set backbone.gpus=1, or training.processes=1."
        )


def _check_host(node: Node, resident: Resident, shape: Shape) -> None:
    if missing := [path for path in resident.paths if path in node.lacks]:
        raise InputError(
            f"Node {node.name} has no {missing[0]}. Copy it to the same path on every node, or use a hub id."
        )
    if 0 < (granted := shape.gpus * node.gpu_bytes) < resident.gpu_bytes:
        raise InputError(
            f"The backbone needs {resident.gpu_bytes / 1e9:.1f} GB to train, and "
            f"backbone.gpus={shape.gpus:g} gives it {granted / 1e9:.1f} GB on {node.name}. "
            f"Set backbone.gpus={math.ceil(resident.gpu_bytes / node.gpu_bytes)}, or a 16-bit backbone.dtype."
        )
