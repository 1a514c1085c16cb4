"""What a Slurm job has on this node: its resources, and the address by which the other nodes reach it."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address

import psutil

_STORE_SHARE = 0.3  # as Ray gives it of a whole machine
_STORE_ON_DISK = 10**10  # the most that Ray puts on disk where shared memory is too small


def ray_resources(slurm: Mapping[str, str]) -> dict[str, int]:
    """Options of `ray start`, from Slurm's variables. Ray itself would count on all of the node's memory."""
    cpus, gpus = int(slurm["SLURM_CPUS_PER_TASK"]), int(slurm.get("SLURM_GPUS_ON_NODE", 0))
    resources = {"num-cpus": cpus, "num-gpus": gpus}
    counts = {"NODE": 1, "CPU": cpus, "GPU": gpus}
    granted = max(int(slurm.get(f"SLURM_MEM_PER_{unit}", 0)) * count for unit, count in counts.items()) << 20
    if not granted:  # the job may use all of it
        return resources
    store = min(
        int(_STORE_SHARE * granted), max(_STORE_ON_DISK, int(0.95 * shutil.disk_usage("/dev/shm").free))
    )
    return resources | {"object-store-memory": store, "memory": granted - store}


def other_node() -> str | None:
    """The address that Slurm has for the job's last node, unless that is its only one."""
    if os.environ["SLURM_NNODES"] == "1":
        return None
    nodes = subprocess.check_output(
        ["scontrol", "show", "nodes", os.environ["SLURM_JOB_NODELIST"]], text=True
    )
    return str(re.findall(r"NodeAddr=(\S+)", nodes)[-1])


def address_towards(peer: str | None) -> str:
    """Debian and Ubuntu give a machine's own name the address 127.0.1.1, which no other node can reach."""
    return next((each for each in _own_addresses(peer) if not ip_address(each).is_loopback), "127.0.0.1")


def _own_addresses(peer: str | None) -> Iterator[str]:
    with suppress(OSError):
        yield socket.gethostbyname(socket.gethostname())
    if peer:
        # Connecting a datagram socket picks the route, and sends nothing.
        with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((peer, 9))
            yield probe.getsockname()[0]
    for addresses in psutil.net_if_addrs().values():
        yield from (each.address for each in addresses if each.family == socket.AF_INET)
