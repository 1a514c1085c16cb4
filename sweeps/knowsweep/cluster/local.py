"""A private Ray instance on this machine, which listens on loopback only and contacts nothing."""

import logging
import math
import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from knowsweep.engine.worker import Job, Outcome, Worker
from knowsweep.errors import InputError
from knowsweep.task import Resident

# Ray reads these on import. Without the first it binds the routable address, even when given 127.0.0.1.
_RAY_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


@contextmanager
def local_pool(residents: Sequence[Resident], workers: int | None, shards: int) -> Iterator["RayPool"]:
    with (
        _environment(_RAY_ENVIRONMENT | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}),
        tempfile.TemporaryDirectory(prefix="knowsweep-") as home,
    ):
        import ray
        from ray._private import ray_constants

        if ray_constants.ENABLE_RAY_CLUSTER:
            raise InputError(
                "Ray was imported before knowsweep could keep it on loopback. Use a new process."
            )
        # Opted out of usage statistics or not, Ray asks cloud metadata addresses where it is running,
        # unless this file is in HOME. Its processes get a HOME of their own, so that the user's stays clean.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with _environment({"HOME": home}):
                ray.init(address="local", include_dashboard=False, logging_level=logging.ERROR)
            yield RayPool(ray, *share_out(ray.cluster_resources(), residents, workers, shards))
        finally:
            ray.shutdown()


def share_out(
    available: Mapping[str, float], residents: Sequence[Resident], workers: int | None, shards: int
) -> tuple[int, float, int]:
    """How many workers to start, and the CPUs and GPUs of each. Ray would wait for ever on too many.

    Without GPUs, there are no more workers than the `shards` that can run at once, and they share all cores.
    """
    cpus, gpus = int(available["CPU"]), int(available.get("GPU", 0))
    gpus_each = max(resident.gpus for resident in residents) if gpus else 0
    if gpus_each:
        if (workers or 1) * gpus_each > gpus:
            raise InputError(
                f"{workers or 1} workers with {gpus_each} GPUs each need more than the {gpus} here. "
                "Lower workers or backbone.gpus."
            )
        workers = workers or gpus // gpus_each
    elif workers is None:
        by_memory = psutil.virtual_memory().available // max(1, *(each.host_bytes for each in residents))
        workers = max(1, min(cpus // max(resident.cpus for resident in residents), by_memory, shards))
    # Ray takes whole CPUs, or a fraction of one.
    return workers, cpus // workers or math.floor(1000 * cpus / workers) / 1000, gpus_each


class _Actor(Worker):
    def __init__(self, home: str) -> None:
        super().__init__()
        os.environ["HOME"] = home  # model caches and credentials are in the user's own


class RayPool:
    def __init__(self, ray: Any, size: int, cpus: float, gpus: int) -> None:
        self.size = size
        self._ray = ray
        self._actor_class = ray.remote(num_cpus=cpus, num_gpus=gpus)(_Actor)
        self._actors: dict[int, Any] = {}
        self._running: dict[Any, int] = {}

    def submit(self, worker: int, job: Job) -> None:
        if worker not in self._actors:
            self._actors[worker] = self._actor_class.remote(str(Path.home()))
        self._running[self._actors[worker].work.remote(job)] = worker

    def wait(self) -> tuple[int, Outcome]:
        (finished,), _ = self._ray.wait(list(self._running))
        worker = self._running.pop(finished)
        try:
            return worker, self._ray.get(finished)
        except self._ray.exceptions.RayError as error:
            self._ray.kill(self._actors.pop(worker))
            return worker, Outcome(error=f"The worker died, perhaps out of memory.\n{error}")


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
