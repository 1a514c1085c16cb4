"""Sweeps sent through the Ray Jobs API, which needs only the dashboard's port."""

import json
import logging
import shlex
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from knowsweep.cluster import interpreter
from knowsweep.cluster.bundle import copy_code, copy_inputs
from knowsweep.cluster.options import RayCluster
from knowsweep.cluster.session import QUIET
from knowsweep.cluster.submission import JobState, Submission
from knowsweep.engine.invocation import Invocation
from knowsweep.engine.manifest import MANIFEST, claim, manifest_of
from knowsweep.errors import InputError
from knowsweep.io.processes import environment

_SECONDS_TO_PACK = 600


class RayJob(Submission):
    kind: Literal["ray"] = "ray"
    address: str
    remote: str  # the run folder on the head node

    def state(self, folder: Path) -> JobState:
        with _client(self.address) as client:
            # A cluster that was started again has forgotten its jobs.
            known = {job.submission_id: job.status for job in client.list_jobs()}
        status = known.get(self.job)
        return JobState(str(status), not status.is_terminal()) if status else JobState("UNKNOWN", False)

    def logs(self, folder: Path) -> str:
        with _client(self.address) as client:
            return str(client.get_job_logs(self.job))

    def cancel(self) -> None:
        with _client(self.address) as client:
            client.stop_job(self.job)

    def fetch(self, folder: Path) -> None:
        name = f"knowsweep-{uuid.uuid4().hex}.zip"
        with _client(self.address) as client, _bundle([]) as bundle, tempfile.TemporaryFile() as archive:
            job = _submit(client, bundle, bundle, "knowsweep.cluster.handover", self.remote, name)
            try:
                node = _await_archive(client, job, name)
                query = {"node_id": node, "filename": name, "lines": -1}
                # Ray's `get_log` wants the head's own port, which a forwarded dashboard does not offer.
                with client._do_request("GET", "/api/v0/logs/file", params=query, stream=True) as response:
                    response.raise_for_status()
                    archive.writelines(response.iter_content(1 << 20))
            finally:
                client.stop_job(job)
            unpack(zipfile.ZipFile(archive), folder)


def unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    """Only over an earlier copy of the same run."""
    theirs = json.loads(archive.read(MANIFEST)) if MANIFEST in archive.namelist() else {}
    if (folder / "trials").exists() and manifest_of(folder).get("id") != theirs.get("id"):
        raise InputError(f"{folder} now holds another run, which fetching would overwrite. Move it away.")
    claim(folder)
    archive.extractall(folder)


def submit_to_ray(
    invocation: Invocation,
    cluster: RayCluster,
    folder: Path,
    earlier: RayJob | None,
    modules: Sequence[str],
    inputs: Sequence[Path],
) -> RayJob:
    if not cluster.address.startswith(("http://", "https://")):
        raise InputError(
            f"To submit, cluster.address={cluster.address} must be the dashboard's, as in http://HOST:8265."
        )
    remote = earlier.remote if earlier else f"{cluster.runs}/{uuid.uuid4().hex[:8]}/{folder.name}"
    with _bundle(modules) as bundle, _client(cluster.address) as client:
        here = copy_inputs(inputs, bundle)
        configs = invocation.own_configs()
        for name, file in configs.items():
            (here / "_configs" / name).parent.mkdir(parents=True, exist_ok=True)
            (here / "_configs" / name).write_bytes(file.read_bytes())
        arguments = invocation.on_ray(remote, "_configs" if configs else None, cluster.autoscaling)
        job = _submit(client, bundle, here, "knowsweep", *arguments)
    return RayJob(job=job, address=cluster.address, remote=remote)


@contextmanager
def _bundle(modules: Sequence[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="knowsweep-") as staging:
        copy_code(modules, Path(staging))
        yield Path(staging)


def _submit(client: Any, bundle: Path, here: Path, module: str, *arguments: str) -> str:
    """Run a module on the interpreter that runs Ray. No other could attach, and PATH may not lead to it."""
    from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR

    python = f'"${interpreter.VARIABLE}" -m'
    steps = [f"{python} {interpreter.__name__}", f"cd {here.relative_to(bundle)}"]
    steps.append(f"exec {python} {shlex.join([module, *arguments])}")
    # The `worker_process_setup_hook` field would take effect only once the driver has attached.
    hook = {WORKER_PROCESS_SETUP_HOOK_ENV_VAR: f"{interpreter.__name__}.announce"}
    runtime = {"working_dir": str(bundle), "env_vars": hook}
    return str(client.submit_job(entrypoint=" && ".join(steps), runtime_env=runtime))


def _await_archive(client: Any, job: str, name: str) -> str:
    """The id of the node that holds it."""
    deadline = time.monotonic() + _SECONDS_TO_PACK
    while time.monotonic() < deadline and not (details := client.get_job_info(job)).status.is_terminal():
        if f"packed {name}" in client.get_job_logs(job).splitlines():
            return str(client.get_job_info(job).driver_node_id)
        time.sleep(0.2)
    raise InputError(
        f"The cluster did not hand over the run: {(details.message or 'it took too long').splitlines()[-1]}"
    )


@contextmanager
def _client(address: str) -> Iterator[Any]:
    # Ray lets RAY_ADDRESS overrule the address that it is given.
    with environment(QUIET | {"RAY_ADDRESS": address, "RAY_API_SERVER_ADDRESS": address}):
        from ray.exceptions import RayError
        from ray.job_submission import JobSubmissionClient

        logging.disable(logging.INFO)
        try:
            yield JobSubmissionClient(address)
        except (OSError, RuntimeError, RayError, zipfile.BadZipFile) as error:
            raise InputError(f"Ray at {address}: {error}") from None
        finally:
            logging.disable(logging.NOTSET)
