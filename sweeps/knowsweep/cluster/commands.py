"""`submit` and `prefetch`, and the commands that follow a job by its `out` folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knowsweep.cluster.nodes import Node
from knowsweep.cluster.options import Local, RayCluster, Slurm
from knowsweep.cluster.placement import Placement
from knowsweep.cluster.ray_jobs import RayJob, submit_to_ray
from knowsweep.cluster.slurm import SlurmJob, submit_to_slurm
from knowsweep.cluster.submission import JOB_FOLDER, Submission
from knowsweep.engine.invocation import Invocation
from knowsweep.engine.manifest import MANIFEST, claim, locked, manifest_of
from knowsweep.engine.options import Whereabouts
from knowsweep.engine.preflight import preflight
from knowsweep.engine.status import print_status
from knowsweep.engine.survey import Survey, modules_in
from knowsweep.engine.worker import load_task
from knowsweep.errors import InputError
from knowsweep.io.artefacts import cache_folder
from knowsweep.io.files import write_atomically
from knowsweep.secrets import redacted, refuse_secrets
from knowsweep.settings import Config, flatten

_RECORD = f"{JOB_FOLDER}/submission.json"
_KINDS: dict[str, type[Submission]] = {"ray": RayJob, "slurm": SlurmJob}


def submit(invocation: Invocation) -> bool:
    configs = [point.config() for point in invocation.sweep]
    for config in configs:
        refuse_secrets(config)
    where = Whereabouts.parse(configs[0])
    cluster, folder = where.cluster, where.folder()
    if isinstance(cluster, Local):
        raise InputError(
            "Say where to submit: cluster=slurm, or cluster=ray cluster.address=http://HOST:8265."
        )
    earlier = _submission(folder) if (folder / _RECORD).exists() else None
    if earlier and (state := earlier.state(folder)).active:
        raise InputError(
            f"Job {earlier.job} for out={folder} is still {state.name}. Cancel it, or choose another out."
        )
    if isinstance(cluster, RayCluster):
        job: Submission = _to_ray(invocation, configs, cluster, folder, earlier)
    else:
        job = _to_slurm(invocation, "task" in configs[0], cluster, folder)
    write_atomically(folder / _RECORD, job.model_dump_json(indent=2))
    print(f"Submitted job {job.job}. Follow it with: knowsweep status|logs|cancel|fetch {folder}")
    return True


def _to_ray(
    invocation: Invocation,
    configs: Sequence[Config],
    cluster: RayCluster,
    folder: Path,
    earlier: Submission | None,
) -> RayJob:
    """The input is checked on the cluster, since the backbone need not be on this machine."""
    resumed = earlier if isinstance(earlier, RayJob) else None
    if (folder / MANIFEST).exists() and not resumed:
        raise InputError(f"out={folder} holds a run that fetching would overwrite. Choose another.")
    claim(folder)
    task: Any = load_task(configs[0]["task"]) if "task" in configs[0] else None
    keys = getattr(task, "inputs", ())
    named = {str(config[key]) for config in map(flatten, configs) for key in keys if config.get(key)}
    if hasattr(task, "input_files"):
        named |= {str(file) for config in configs for file in task.input_files(config)}
    inputs = [Path(name) for name in sorted(named) if not name.startswith(("/", "~"))]
    modules = sorted({module for config in configs for module in modules_in(config)})
    return submit_to_ray(invocation, cluster, folder, resumed, modules, inputs)


def _to_slurm(invocation: Invocation, is_sweep: bool, cluster: Slurm, folder: Path) -> SlurmJob:
    if is_sweep:
        # This finds bad input before the queue does, and downloads for the nodes.
        with preflight(invocation.sweep) as (_, survey, _):
            nodes = [Node("of the job", cluster.cpus, cluster.gpus)] * cluster.nodes
            Placement(survey.residents, survey.settings.workers, survey.shards).check(nodes)
    claim(folder)
    return submit_to_slurm(invocation, cluster, folder)


def prefetch(invocation: Invocation) -> bool:
    from huggingface_hub.constants import HF_HUB_CACHE

    survey = Survey(invocation.sweep)
    print(f"Checked and ready: {', '.join(survey.data) or 'no input'}.")
    print(f"Downloads are in {HF_HUB_CACHE} and {cache_folder()}.")
    return True


def status(folder: Path) -> None:
    if not (folder / _RECORD).exists():
        manifest_of(folder, required=True)
    else:
        job = _submission(folder)
        print(f"Job {job.job}: {job.state(folder).name}")
        if progress := [line for line in job.logs(folder).splitlines() if line.startswith("trials ")]:
            print(progress[-1])
    if (folder / MANIFEST).exists():
        print_status(folder)


def logs(folder: Path) -> None:
    print(redacted(_submission(folder).logs(folder)), end="")


def cancel(folder: Path) -> None:
    job = _submission(folder)
    if (state := job.state(folder)).active:
        job.cancel()
        print(f"Cancelled job {job.job}. Submit the same command to resume.")
    else:
        print(f"Job {job.job} has already ended: {state.name}")


def fetch(folder: Path) -> None:
    job = _submission(folder)
    if isinstance(job, RayJob):
        with locked(folder):
            job.fetch(folder)
    print(f"Results are in {folder}")


def _submission(folder: Path) -> Submission:
    if not (folder / _RECORD).exists():
        raise InputError(f"{folder} is not the out of a submitted job.")
    record = json.loads((folder / _RECORD).read_bytes())
    return _KINDS[record["kind"]].parse(record, str(folder / _RECORD))
