"""Connects to Ray: a private instance on this machine that contacts nothing, or an existing cluster."""

import logging
import os
import secrets
import signal
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from knowsweep.cluster.bundle import copy_code
from knowsweep.cluster.placement import Node, gpu_memories, inspect_node
from knowsweep.cluster.ray_private import is_on_loopback
from knowsweep.config.cluster import ClusterSettings, Local, RayCluster
from knowsweep.errors import InputError
from knowsweep.io.processes import environment, watchdog

# Ray reads these on import.
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # Fixed by default, and several instances may share a machine.
    "AUTOSCALER_METRIC_PORT": "0",
    "DASHBOARD_METRIC_PORT": "0",
}
# Without this Ray binds the routable address, even when given 127.0.0.1.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_REAL_HOME = "KNOWSWEEP_REAL_HOME"


def fresh_token() -> dict[str, str]:
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


@contextmanager
def private_home() -> Iterator[dict[str, str]]:
    """Yield the environment for Ray's own processes.

    Opted out of usage statistics or not, Ray asks cloud metadata addresses where it is running, unless this
    file is in HOME. Its processes get a HOME of their own, so that the user's stays clean.
    """
    with tempfile.TemporaryDirectory(prefix="knowsweep-", ignore_cleanup_errors=True) as home:
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        yield {"HOME": home, _REAL_HOME: str(Path.home())}


def restore_home() -> None:
    """Give a worker the user's own HOME again, where model caches and credentials are."""
    if home := os.environ.get(_REAL_HOME):
        os.environ["HOME"] = home


@contextmanager
def connected(cluster: ClusterSettings, modules: Sequence[str] = ()) -> Iterator[Any]:
    """Yield the `ray` module, connected. An existing cluster gets our code and the packages of `modules`."""
    if not isinstance(cluster, Local | RayCluster):
        raise InputError("cluster=slurm queues a job. Put `submit` first: knowsweep submit edit …")
    own = LOOPBACK | fresh_token() if isinstance(cluster, Local) else {}
    with ExitStack() as stack:
        stack.enter_context(environment(QUIET | own))
        import ray  # noqa: PLC0415 (Ray reads its environment when it is imported)

        # Ray takes this signal over when it starts, to print a stack trace, and resets it when it stops.
        restore_signal = partial(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(restore_signal)
        stack.callback(ray.shutdown)  # should it fail halfway through starting
        if isinstance(cluster, Local):
            home, others = stack.enter_context(private_home()), set(psutil.Process().children())
            _start(ray, home)
            # When the driver is killed, Ray's agents outlive the rest of it by minutes.
            # By descent: W&B's process, one of the others, may have started its own service meanwhile.
            ours = set(psutil.Process().children()) - others
            started = ours.union(*(child.children(recursive=True) for child in ours))
            stack.enter_context(watchdog(started, Path(home["HOME"])))
            stack.callback(ray.shutdown)
        else:
            _attach(ray, cluster.address, modules)
        restore_signal()
        yield ray


def _start(ray: Any, home: Mapping[str, str]) -> None:
    if not is_on_loopback():
        raise InputError("Ray was imported before knowsweep could keep it on loopback. Use a new process.")
    with environment(home):
        ray.init(address="local", include_dashboard=False, logging_level=logging.ERROR)


def _attach(ray: Any, address: str, modules: Sequence[str]) -> None:
    # Given "local", Ray would start an instance with none of the safeguards.
    if address == "local" or "://" in address or not (address == "auto" or ":" in address):
        raise InputError(
            f"cluster.address={address} must be auto, or the head's HOST:PORT. "
            "From outside the cluster, use `knowsweep submit` with its http:// address."
        )
    with tempfile.TemporaryDirectory(prefix="knowsweep-") as code:
        runtime = None
        if "RAY_JOB_CONFIG_JSON_ENV_VAR" not in os.environ:  # a submitted job has brought its code already
            copy_code(modules, Path(code))
            runtime = {"working_dir": code}
        try:
            if address != "auto":  # Ray would try a wrong address for many minutes
                host, _, port = address.rpartition(":")
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            with chdir(Path.cwd()):  # Ray moves a job's driver to the top of its upload
                ray.init(address=address, runtime_env=runtime, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"Cannot attach to Ray at cluster.address={address}: {error}") from None


def on_node(ray: Any, function: Callable[..., Any], node_id: str, **resources: float) -> Any:
    # The process ends with the call, and gives back whatever it loaded.
    remote = ray.remote(max_calls=1, max_retries=0)(function)
    strategy = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)
    return remote.options(scheduling_strategy=strategy, **{"num_cpus": 0, **resources})


def live_nodes(ray: Any) -> dict[str, Node]:
    """List the live nodes by id, with what Ray knows of them."""
    nodes = {}
    for node in ray.nodes():
        if node["Alive"]:
            cpus, gpus, memory = (int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU", "memory"))
            nodes[node["NodeID"]] = Node(node["NodeManagerHostname"], cpus, gpus, memory)
    return nodes


def inspected_nodes(ray: Any, paths: Sequence[Path], own_machine: bool) -> list[Node]:
    nodes = live_nodes(ray)
    if own_machine:
        (node,) = nodes.values()
        memory = psutil.virtual_memory().available
        return [replace(node, memory=memory, gpu_bytes=min(gpu_memories(), default=0))]
    calls = [on_node(ray, inspect_node, node_id).remote(paths) for node_id in nodes]
    inspected = []
    for node, call in zip(nodes.values(), calls, strict=True):
        try:
            gpu_bytes, lacks = ray.get(call, timeout=300)
        except ray.exceptions.RayError as error:
            cause = f"Node {node.name} cannot run knowsweep; try `knowsweep doctor`.\n{error}"
            raise InputError(cause) from None
        inspected.append(replace(node, gpu_bytes=gpu_bytes, lacks=lacks))
    return inspected
