"""Submits sweeps through the Ray Jobs API, which needs only the dashboard's port."""

import json
import logging
import shlex
import tempfile
import time
import uuid
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from knowsweep.cluster import interpreter
from knowsweep.cluster.bundle import copy_code, copy_inputs
from knowsweep.cluster.ray_private import setup_hook, stream_log_file
from knowsweep.cluster.session import QUIET
from knowsweep.cluster.submission import JobState, Submission
from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.io.processes import environment
from knowsweep.runs.manifest import MANIFEST, claim, manifest_of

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
            job = _submit(client, bundle, bundle, "knowsweep.cluster.archive", self.remote, name)
            try:
                with stream_log_file(client, _await_archive(client, job, name), name) as response:
                    response.raise_for_status()
                    archive.writelines(response.iter_content(1 << 20))
            finally:
                client.stop_job(job)
            unpack(zipfile.ZipFile(archive), folder)


def unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    """Unpack a fetched run, but only over an earlier copy of the same run."""
    theirs = json.loads(archive.read(MANIFEST)) if MANIFEST in archive.namelist() else {}
    if (folder / "trials").exists() and manifest_of(folder).get("id") != theirs.get("id"):
        raise InputError(f"{folder} now holds another run, which fetching would overwrite. Move it away.")
    claim(folder)
    archive.extractall(folder)


@dataclass(frozen=True)
class Upload:
    arguments: list[str]  # of `knowsweep`
    modules: list[str]
    inputs: list[Path]
    configs: Mapping[str, Path]

    @contextmanager
    def staged(self) -> Iterator[tuple[Path, Path]]:
        """Gather the files in a folder. Yields that, and the one within it in which the command runs."""
        with _bundle(self.modules) as bundle:
            here = copy_inputs(self.inputs, bundle)
            for name, file in self.configs.items():
                write_atomically(here / name, file.read_bytes())
            yield bundle, here

    def sizes(self) -> Counter[str]:
        """Give the bytes of each package, and of each of the user's files."""
        sizes = Counter[str]()
        with self.staged() as (bundle, here):
            for file in sorted(filter(Path.is_file, bundle.rglob("*"))):
                top = file.relative_to(bundle).parts[0]
                is_input = top == here.relative_to(bundle).parts[0]
                sizes[str(file.relative_to(here, walk_up=True)) if is_input else top] += file.stat().st_size
        return +sizes


def submit_to_ray(address: str, upload: Upload) -> str:
    """Upload code, inputs and configs, and start `knowsweep`. Returns the job's id."""
    if not address.startswith(("http://", "https://")):
        raise InputError(f"To submit, cluster.address={address} must be the dashboard's http://HOST:8265.")
    with upload.staged() as (bundle, here), _client(address) as client:
        return _submit(client, bundle, here, "knowsweep", *upload.arguments)


@contextmanager
def _bundle(modules: Sequence[str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="knowsweep-") as staging:
        copy_code(modules, Path(staging))
        yield Path(staging)


def _submit(client: Any, bundle: Path, here: Path, module: str, *arguments: str) -> str:
    """Run a module on the interpreter that runs Ray. No other could attach, and PATH may not lead to it."""
    python = f'"${interpreter.VARIABLE}" -m'
    steps = [f"{python} {interpreter.__name__}", f"cd {here.relative_to(bundle)}"]
    steps.append(f"exec {python} {shlex.join([module, *arguments])}")
    runtime = {"working_dir": str(bundle), "env_vars": setup_hook(f"{interpreter.__name__}.announce")}
    return str(client.submit_job(entrypoint=" && ".join(steps), runtime_env=runtime))


def _await_archive(client: Any, job: str, name: str) -> str:
    """Wait until the archive is packed, and return the id of the node that holds it."""
    deadline = time.monotonic() + _SECONDS_TO_PACK
    while time.monotonic() < deadline and not (details := client.get_job_info(job)).status.is_terminal():
        if f"packed {name}" in client.get_job_logs(job).splitlines():
            return str(client.get_job_info(job).driver_node_id)
        time.sleep(0.2)
    cause = (details.message or "it took too long").splitlines()[-1]
    raise InputError(f"The cluster did not hand over the run: {cause}")


@contextmanager
def _client(address: str) -> Iterator[Any]:
    # Ray lets RAY_ADDRESS overrule the address that it is given.
    with environment(QUIET | {"RAY_ADDRESS": address, "RAY_API_SERVER_ADDRESS": address}):
        import ray.job_submission  # noqa: PLC0415 (Ray reads its environment when it is imported)

        logging.disable(logging.INFO)
        try:
            yield ray.job_submission.JobSubmissionClient(address)
        except (OSError, RuntimeError, ray.exceptions.RayError, zipfile.BadZipFile) as error:
            raise InputError(f"Ray at {address}: {error}") from None
        finally:
            logging.disable(logging.NOTSET)
