"""Sweeps sent through the Ray Jobs API, which needs only the dashboard's port."""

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

from knowsweep.cluster import handover
from knowsweep.cluster.bundle import copy_code, copy_inputs
from knowsweep.cluster.options import RayCluster
from knowsweep.cluster.session import QUIET
from knowsweep.cluster.submission import JobState, Submission
from knowsweep.engine.invocation import Invocation
from knowsweep.errors import InputError
from knowsweep.toolkit.processes import environment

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
        program = Path(handover.__file__).read_text()
        with _client(self.address) as client, tempfile.TemporaryFile() as archive:
            job = client.submit_job(entrypoint=shlex.join(["python", "-c", program, self.remote, name]))
            try:
                node = _await_archive(client, job, name)
                query = {"node_id": node, "filename": name, "lines": -1}
                # Ray's `get_log` wants the head's own port, which a forwarded dashboard does not offer.
                with client._do_request("GET", "/api/v0/logs/file", params=query, stream=True) as response:
                    response.raise_for_status()
                    archive.writelines(response.iter_content(1 << 20))
            finally:
                client.stop_job(job)
            zipfile.ZipFile(archive).extractall(folder)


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
    with tempfile.TemporaryDirectory(prefix="knowsweep-") as staging, _client(cluster.address) as client:
        bundle = Path(staging)
        copy_code(modules, bundle)
        here = copy_inputs(inputs, bundle)
        configs = invocation.own_configs()
        for name, file in configs.items():
            (here / "_configs" / name).parent.mkdir(parents=True, exist_ok=True)
            (here / "_configs" / name).write_bytes(file.read_bytes())
        arguments = invocation.on_ray(remote, "_configs" if configs else None, cluster.autoscaling)
        entrypoint = (
            f"cd {here.relative_to(bundle)} && exec {shlex.join(['python', '-m', 'knowsweep', *arguments])}"
        )
        job = client.submit_job(entrypoint=entrypoint, runtime_env={"working_dir": staging})
    return RayJob(job=job, address=cluster.address, remote=remote)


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
