"""`status`, `logs`, `cancel` and `fetch`: the commands that follow a run by its `out` folder."""

import json
from datetime import timedelta
from pathlib import Path

from knowsweep.cluster.ray_jobs import RayJob
from knowsweep.cluster.slurm import SlurmJob
from knowsweep.cluster.submission import JOB_RECORD, Submission
from knowsweep.errors import InputError
from knowsweep.report.results import SearchSummary
from knowsweep.report.tables import overview
from knowsweep.runs.folder import Pace, RunFolder
from knowsweep.runs.manifest import is_running, locked, manifest_of
from knowsweep.secrets import redacted


def status(folder: Path) -> None:
    if job := submitted_job(folder):
        print(f"Job {job.job}: {job.state(folder).name}")
        if progress := [line for line in job.logs(folder).splitlines() if line.startswith("trials ")]:
            print(progress[-1])
    if manifest_of(folder, required=not job):
        _print_progress(folder)


def logs(folder: Path) -> None:
    print(redacted(_required_job(folder).logs(folder)), end="")


def cancel(folder: Path) -> None:
    job = _required_job(folder)
    if (state := job.state(folder)).active:
        job.cancel()
        print(f"Cancelled job {job.job}. Submit the same command to resume.")
    else:
        print(f"Job {job.job} has already ended: {state.name}")


def fetch(folder: Path) -> None:
    if isinstance(job := _required_job(folder), RayJob):
        with locked(folder):
            job.fetch(folder)
    print(f"Results are in {folder}")


def submitted_job(folder: Path) -> Submission | None:
    if not (file := folder / JOB_RECORD).exists():
        return None
    record = json.loads(file.read_bytes())
    return (RayJob if record["kind"] == "ray" else SlurmJob).parse(record, str(file))


def _required_job(folder: Path) -> Submission:
    if job := submitted_job(folder):
        return job
    raise InputError(f"{folder} is not the out of a submitted job.")


def _print_progress(folder: Path) -> None:
    state = (run := RunFolder(folder)).state()
    print(f"Trials in {folder}: " + ", ".join(f"{count} {name}" for name, count in run.counts().items()))
    print(_outlook(state.pace, is_running(folder)))
    view = overview(run, state.headline, SearchSummary(run.marks(), []))
    for table in view.tables if state.headline else ():
        cells = (f"{name} {cell}" for name, cell in zip(table.header, table.rows[0], strict=True) if cell)
        print(f"Best so far ({table.title}):\n  {', '.join(cells)}")
    for failure in view.failures:
        print(failure)


def _outlook(pace: Pace | None, running: bool) -> str:
    left = f"{pace.trials_left} to go" if pace and pace.trials_left else ""
    if not running:
        return f"Not running, with {left}. The same command resumes it." if left else "Not running."
    seconds = pace.seconds_left() if pace else None
    time = "time left not yet known" if seconds is None else f"about {timedelta(seconds=round(seconds))} left"
    return f"Running: {', '.join(filter(None, (left, time)))}."
