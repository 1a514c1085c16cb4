"""Runs once on each node of a Slurm job: joins them into a Ray cluster, and drives the sweep from the first.

The nodes meet through a file that only the user can read, so the token is in no command line or log. Each
ends only the Ray processes that it started: `ray stop` would end the user's other jobs on a shared node.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from pathlib import Path

import psutil

from knowsweep.cluster.session import QUIET, connected, fresh_token, live_nodes, private_home
from knowsweep.config.cluster import RayCluster
from knowsweep.io.files import write_atomically
from knowsweep.io.processes import end_with_children

_SECONDS_TO_JOIN = 300
_STORE_SHARE = 0.3  # as Ray gives it of a whole machine
_STORE_ON_DISK = 10**10  # the most that Ray puts on disk where shared memory is too small
# Jobs may share a node, so no port is fixed.
_ANY_PORTS = ("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0")
_HEAD = ("--head", "--include-dashboard=false", "--dashboard-port=0")


def main(job: Path, arguments: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    rendezvous = job / f"ray-{os.environ['SLURM_JOB_ID']}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"
    ended = job / "exit-code"
    if os.environ["SLURM_NODEID"] == "0":
        try:
            code = _lead(rendezvous, address_towards(other_node()), arguments)
        except TimeoutError as error:
            print(f"knowsweep: {error}", file=sys.stderr)
            code = 1
        write_atomically(ended, str(code))
        return code
    _await(lambda: rendezvous.exists() or ended.exists(), "the head node")
    if ended.exists():
        return 0
    secret = json.loads(rendezvous.read_bytes())
    host = address_towards(secret["RAY_ADDRESS"].rpartition(":")[0])
    with _ray(host, secret, f"--address={secret['RAY_ADDRESS']}") as node:
        while rendezvous.exists() and node.poll() is None:
            time.sleep(1)
    return 0


def _lead(rendezvous: Path, host: str, arguments: Sequence[str]) -> int:
    with socket.create_server((host, 0)) as one, socket.create_server((host, 0)) as other:
        port, client_port = one.getsockname()[1], other.getsockname()[1]
    ports = [f"--port={port}", f"--ray-client-server-port={client_port}"]  # Ray takes no 0 for the second
    for stale in rendezvous.parent.glob("ray-*"):  # of an attempt that was killed
        stale.unlink()
    secret = fresh_token() | {"RAY_ADDRESS": f"{host}:{port}"}
    os.environ |= QUIET | secret
    # Sockets lie in Ray's folder, and their paths must be short.
    with (
        tempfile.TemporaryDirectory(prefix="ks", dir="/tmp", ignore_cleanup_errors=True) as scratch,
        _ray(host, secret, *_HEAD, *ports, f"--temp-dir={scratch}") as head,
    ):
        try:
            _await(lambda: _is_listening(host, port), "Ray to start", head)
            with tempfile.NamedTemporaryFile("w", dir=rendezvous.parent, delete=False) as private:
                json.dump(secret, private)
            Path(private.name).replace(rendezvous)
            count = int(os.environ["SLURM_NNODES"])
            with connected(RayCluster(kind="ray", address=secret["RAY_ADDRESS"])) as ray:
                _await(lambda: len(live_nodes(ray)) >= count, f"all {count} nodes to join", head)
            return subprocess.call([sys.executable, "-P", "-m", "knowsweep", *arguments])
        finally:
            rendezvous.unlink(missing_ok=True)


@contextmanager
def _ray(host: str, secret: dict[str, str], *role: str) -> Iterator[subprocess.Popen[bytes]]:
    options = [f"--node-ip-address={host}", *_ANY_PORTS, "--disable-usage-stats", "--block"]
    options += [f"--{name}={amount}" for name, amount in ray_resources(os.environ).items()]
    with private_home() as home:
        command = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", *role, *options]
        process = subprocess.Popen(command, env=os.environ | QUIET | home | secret, stdout=subprocess.DEVNULL)
        try:
            yield process
        finally:
            end_with_children(process)


def ray_resources(slurm: Mapping[str, str]) -> dict[str, int]:
    """Make options for `ray start` from Slurm's variables. Ray would count on all of the node's memory."""
    cpus, gpus = int(slurm["SLURM_CPUS_PER_TASK"]), int(slurm.get("SLURM_GPUS_ON_NODE", 0))
    resources = {"num-cpus": cpus, "num-gpus": gpus}
    counts = {"NODE": 1, "CPU": cpus, "GPU": gpus}
    sizes = (int(slurm.get(f"SLURM_MEM_PER_{unit}", 0)) * count << 20 for unit, count in counts.items())
    if not (allocated := max(sizes)):  # the job may use all of it
        return resources
    room = max(_STORE_ON_DISK, int(0.95 * shutil.disk_usage("/dev/shm").free))
    store = min(int(_STORE_SHARE * allocated), room)
    return resources | {"object-store-memory": store, "memory": allocated - store}


def other_node() -> str | None:
    """Find the address that Slurm has for the job's last node, unless that is its only one."""
    if os.environ["SLURM_NNODES"] == "1":
        return None
    command = ["scontrol", "show", "nodes", os.environ["SLURM_JOB_NODELIST"]]
    nodes = subprocess.check_output(command, text=True)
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


def _is_listening(host: str, port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


def _await(done: Callable[[], bool], what: str, process: subprocess.Popen[bytes] | None = None) -> None:
    deadline = time.monotonic() + _SECONDS_TO_JOIN
    while not done():
        if time.monotonic() > deadline or (process and process.poll() is not None):
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.5)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
