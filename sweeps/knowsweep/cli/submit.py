"""`submit` and `prefetch`: the commands that stand before another."""

import shlex
import uuid
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HUB_CACHE

from knowsweep.cli.jobs import submitted_job
from knowsweep.cluster.placement import Node, Placement
from knowsweep.cluster.ray_jobs import RayJob, Upload, submit_to_ray
from knowsweep.cluster.slurm import job_script, submit_to_slurm
from knowsweep.cluster.submission import JOB_RECORD, Submission
from knowsweep.config.cluster import Local, RayCluster, Slurm
from knowsweep.config.identity import classes_named
from knowsweep.config.launch import Invocation
from knowsweep.config.schema import RunLocation
from knowsweep.engine.plan import SweepPlan, preflight
from knowsweep.errors import InputError
from knowsweep.io.artefacts import cache_folder
from knowsweep.io.files import write_atomically
from knowsweep.runs.manifest import MANIFEST, claim
from knowsweep.secrets import refuse_secrets
from knowsweep.settings import Config, flatten
from knowsweep.task import load_task


def submit(invocation: Invocation) -> bool:
    configs, cluster, folder, earlier = _destination(invocation)
    job: Submission
    if isinstance(cluster, RayCluster):
        upload, remote = _for_ray(invocation, configs, cluster, folder, earlier)
        claim(folder)
        job = RayJob(job=submit_to_ray(cluster.address, upload), address=cluster.address, remote=remote)
    else:
        arguments = _for_slurm(invocation, "task" in configs[0], cluster, folder)
        claim(folder)
        job = submit_to_slurm(arguments, cluster, folder)
    write_atomically(folder / JOB_RECORD, job.model_dump_json(indent=2))
    print(f"Submitted job {job.job}. Follow it with: knowsweep status|logs|cancel|fetch {folder}")
    return True


def rehearse(invocation: Invocation) -> bool:
    """Print the Slurm script, or what Ray would be sent, and send nothing."""
    configs, cluster, folder, earlier = _destination(invocation)
    if isinstance(cluster, RayCluster):
        upload, _ = _for_ray(invocation, configs, cluster, folder, earlier)
        print(f"Ray at {cluster.address} would run:\n  {shlex.join(['knowsweep', *upload.arguments])}")
        print(
            "It would be sent:",
            *(f"  {name}  {size / 1000:,.0f} kB" for name, size in upload.sizes().items()),
            sep="\n",
        )
    else:
        print(
            job_script(_for_slurm(invocation, "task" in configs[0], cluster, folder), cluster, folder), end=""
        )
    return True


def _destination(invocation: Invocation) -> tuple[list[Config], RayCluster | Slurm, Path, Submission | None]:
    configs: list[Config] = [point.config() for point in invocation.sweep]
    for config in configs:
        refuse_secrets(config)
    where = RunLocation.parse(configs[0])
    cluster, folder = where.cluster, where.folder()
    if isinstance(cluster, Local):
        raise InputError(
            "Say where to submit: cluster=slurm or cluster=ray cluster.address=http://HOST:8265."
        )
    earlier = submitted_job(folder)
    if earlier and (state := earlier.state(folder)).active:
        raise InputError(
            f"Job {earlier.job} for out={folder} is still {state.name}. Cancel it, or choose another out."
        )
    return configs, cluster, folder, earlier


def _for_ray(
    invocation: Invocation,
    configs: list[Config],
    cluster: RayCluster,
    folder: Path,
    earlier: Submission | None,
) -> tuple[Upload, str]:
    """Also name the remote run folder. The input is checked there, since the backbone need not be here."""
    resumed = earlier if isinstance(earlier, RayJob) else None
    if (folder / MANIFEST).exists() and not resumed:
        raise InputError(f"out={folder} holds a run that fetching would overwrite. Choose another.")
    task: Any = load_task(configs[0]["task"]) if "task" in configs[0] else None
    keys = getattr(task, "inputs", ())
    named = {str(config[key]) for config in map(flatten, configs) for key in keys if config.get(key)}
    if hasattr(task, "input_files"):
        named |= {str(file) for config in configs for file in task.input_files(config)}
    inputs = [Path(name) for name in sorted(named) if not name.startswith(("/", "~"))]
    modules = sorted({module for config in configs for module in classes_named(config)})
    remote = resumed.remote if resumed else f"{cluster.runs}/{uuid.uuid4().hex[:8]}/{folder.name}"
    own = {f"_configs/{name}": file for name, file in invocation.own_configs().items()}
    arguments = invocation.on_ray(remote, "_configs" if own else None, cluster.autoscaling)
    return Upload(arguments, modules, inputs, own), remote


def _for_slurm(invocation: Invocation, is_sweep: bool, cluster: Slurm, folder: Path) -> list[str]:
    if is_sweep:
        # This finds bad input before the queue does, and downloads for the nodes.
        with preflight(invocation.sweep) as (_, plan, _):
            nodes = [Node("of the job", cluster.cpus, cluster.gpus)] * cluster.nodes
            Placement(plan.residents, plan.settings.workers, plan.shards).check(nodes)
    # `cluster.allocation` tells the driver where Ray is by RAY_ADDRESS, which the address "auto" reads.
    return invocation.on_ray(str(folder), invocation.config_folder, False)


def prefetch(invocation: Invocation) -> bool:
    plan = SweepPlan(invocation.sweep)
    print(f"Checked and ready: {', '.join(plan.data) or 'no input'}.")
    print(f"Downloads are in {HF_HUB_CACHE} and {cache_folder()}.")
    return True
