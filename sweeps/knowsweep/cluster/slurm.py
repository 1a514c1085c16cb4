"""Submits sweeps to Slurm. The nodes see the same files, so nothing is copied."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from knowsweep.cluster.submission import JOB_FOLDER, JobState, Submission
from knowsweep.config.cluster import Slurm
from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically

_SCRIPT = """#!/bin/bash
{directives}

job={job}
rm -f "$job/exit-code"
# Shortly before the time limit, go back into the queue. The same command then resumes the sweep.
trap '[ "${{SLURM_RESTART_COUNT:-0}}" -lt {requeues} ] && scontrol requeue "$SLURM_JOB_ID"' USR1
cd {directory} || exit
srun --ntasks-per-node=1 --cpus-per-task={cpus} {check} || {{ printf 2 > "$job/exit-code"; exit 2; }}
srun --ntasks-per-node=1 --cpus-per-task={cpus} --kill-on-bad-exit=0 --wait=0 --no-kill {command} &
step=$!
# A signal cuts `wait` short.
while wait "$step"; [ $? -gt 128 ] && kill -0 "$step" 2>/dev/null; do :; done
exit "$(cat "$job/exit-code" 2>/dev/null || echo 1)"
"""
# The job runs on the interpreter that submitted it, whatever `python3` is on a node.
_CHECK = """"$0" -P -m knowsweep.cluster.interpreter || {
    echo "knowsweep: node $SLURMD_NODENAME cannot run $0." \\
        "That environment, and the Python 3.14 that it links to, must be on a disk that all nodes share." >&2
    exit 2
}"""


class SlurmJob(Submission):
    kind: Literal["slurm"] = "slurm"

    def state(self, folder: Path) -> JobState:
        # Asked by id, squeue fails on a job that it has forgotten, just as it does when Slurm is down.
        listing = _slurm("squeue", "--me", "--noheader", "--format=%i %T")
        queued = dict(line.split() for line in listing.splitlines())
        if self.job in queued:
            return JobState(queued[self.job], True)
        code = folder / JOB_FOLDER / "exit-code"
        if not code.exists():
            return JobState("STOPPED", False)
        number = code.read_text()
        return JobState("COMPLETED" if number == "0" else f"FAILED with exit code {number}", False)

    def logs(self, folder: Path) -> str:
        log = folder / JOB_FOLDER / "log"
        return log.read_text(errors="replace") if log.exists() else ""

    def cancel(self) -> None:
        _slurm("scancel", self.job)


def submit_to_slurm(arguments: Sequence[str], cluster: Slurm, folder: Path) -> SlurmJob:
    script = folder / JOB_FOLDER / "job.sh"
    write_atomically(script, job_script(arguments, cluster, folder))
    (folder / JOB_FOLDER / "exit-code").unlink(missing_ok=True)
    return SlurmJob(job=_slurm("sbatch", "--parsable", str(script)).strip().partition(";")[0])


def job_script(arguments: Sequence[str], cluster: Slurm, folder: Path) -> str:
    if any(character in str(folder) for character in "\r\n\\"):
        raise InputError("Slurm cannot write its log under an out with a line break or a backslash.")
    job = folder / JOB_FOLDER
    options = {
        "job-name": f"knowsweep-{folder.name}",
        "nodes": cluster.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": cluster.cpus,
        "gpus-per-node": cluster.gpus or None,
        "mem": cluster.memory_gb and f"{cluster.memory_gb}G",
        "time": cluster.minutes,
        "partition": cluster.partition,
        "account": cluster.account,
        "output": str(job / "log").replace("%", "%%"),
        "open-mode": "append",
        "requeue": True,
        # Slurm may send it a minute early.
        "signal": f"B:USR1@{min(120, 15 * cluster.minutes)}",
    } | cluster.options
    directives = [
        f"#SBATCH --{name}" + ("" if value is True else f"={shlex.quote(str(value))}")
        for name, value in options.items()
        if value is not None and value is not False
    ]
    command = [sys.executable, "-P", "-m", "knowsweep.cluster.allocation", str(job), *arguments]
    return _SCRIPT.format(
        directives="\n".join(directives),
        job=shlex.quote(str(job)),
        requeues=cluster.requeues,
        directory=shlex.quote(str(Path.cwd())),
        cpus=cluster.cpus,
        check=shlex.join(["/bin/sh", "-c", _CHECK, sys.executable]),
        command=shlex.join(command),
    )


def _slurm(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise InputError(f"{command[0]} is not on this machine. Use one of Slurm's login nodes.") from None
    except subprocess.CalledProcessError as error:
        raise InputError(f"{command[0]} failed: {error.stderr.strip()}") from None
