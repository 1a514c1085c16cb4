"""Runs once on each node of a Slurm job: joins them into a Ray cluster, and drives the sweep from the first.

The nodes meet through a file that only the user can read, so the token is in no command line or log. Each
ends only the Ray processes that it started: `ray stop` would end the user's other jobs on a shared node.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from knowsweep.cluster.grant import address_towards, other_node, ray_resources
from knowsweep.cluster.options import RayCluster
from knowsweep.cluster.session import QUIET, connected, fresh_token, live_nodes, private_home
from knowsweep.io.files import write_atomically
from knowsweep.io.processes import end_with_children

_SECONDS_TO_JOIN = 300
# Jobs may share a node, so no port is fixed.
_ANY_PORTS = ("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0")
_HEAD = ("--head", "--include-dashboard=false", "--dashboard-port=0")


def main(job: Path, arguments: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    meeting = job / f"ray-{os.environ['SLURM_JOB_ID']}-{os.environ.get('SLURM_RESTART_COUNT', 0)}"
    ended = job / "exit-code"
    if os.environ["SLURM_NODEID"] == "0":
        try:
            code = _lead(meeting, address_towards(other_node()), arguments)
        except TimeoutError as error:
            print(f"knowsweep: {error}", file=sys.stderr)
            code = 1
        write_atomically(ended, str(code))
        return code
    _await(lambda: meeting.exists() or ended.exists(), "the head node")
    if ended.exists():
        return 0
    secret = json.loads(meeting.read_bytes())
    host = address_towards(secret["RAY_ADDRESS"].rpartition(":")[0])
    with _ray(host, secret, f"--address={secret['RAY_ADDRESS']}") as node:
        while meeting.exists() and node.poll() is None:
            time.sleep(1)
    return 0


def _lead(meeting: Path, host: str, arguments: Sequence[str]) -> int:
    with socket.create_server((host, 0)) as one, socket.create_server((host, 0)) as other:
        port, client_port = one.getsockname()[1], other.getsockname()[1]
    ports = [f"--port={port}", f"--ray-client-server-port={client_port}"]  # Ray takes no 0 for the second
    for stale in meeting.parent.glob("ray-*"):  # of an attempt that was killed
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
            with tempfile.NamedTemporaryFile("w", dir=meeting.parent, delete=False) as private:
                json.dump(secret, private)
            Path(private.name).replace(meeting)
            _await_nodes(secret["RAY_ADDRESS"], int(os.environ["SLURM_NNODES"]), head)
            return subprocess.call([sys.executable, "-P", "-m", "knowsweep", *arguments])
        finally:
            meeting.unlink(missing_ok=True)


@contextmanager
def _ray(host: str, secret: Mapping[str, str], *role: str) -> Iterator[subprocess.Popen[bytes]]:
    options = [f"--node-ip-address={host}", *_ANY_PORTS, "--disable-usage-stats", "--block"]
    options += [f"--{name}={amount}" for name, amount in ray_resources(os.environ).items()]
    with private_home() as home:
        command = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", *role, *options]
        process = subprocess.Popen(
            command, env=os.environ | QUIET | home | dict(secret), stdout=subprocess.DEVNULL
        )
        try:
            yield process
        finally:
            end_with_children(process)


def _await_nodes(address: str, count: int, head: subprocess.Popen[bytes]) -> None:
    with connected(RayCluster(kind="ray", address=address)) as ray:
        _await(lambda: len(live_nodes(ray)) >= count, f"all {count} nodes to join", head)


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
