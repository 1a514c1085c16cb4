"""The environment that child processes start with, and ending those that we started."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# Tells a worker, in JSON, its rank, its group's size, and where the group meets.
GROUP = "KNOWSWEEP_GROUP"


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def kill_children(pid: int | None = None) -> None:
    """Kill all descendants. A process group would miss Ray's and W&B's services, which leave it."""
    with suppress(psutil.NoSuchProcess):
        _kill(psutil.Process(pid).children(recursive=True))


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        kill_children(process.pid)
        process.kill()
    process.communicate()


@contextmanager
def watchdog(processes: Iterable[psutil.Process], scratch: Path) -> Iterator[None]:
    """A watchdog kills `processes` and removes `scratch` when the block ends, or this process is killed."""
    command = [sys.executable, "-P", "-m", __name__, str(scratch), *(str(each.pid) for each in processes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


def _watch(scratch: str, *pids: str) -> None:
    processes = []  # each remembers when it began, so a reused id is safe
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(pid)))
    sys.stdin.read()
    _kill(processes)
    shutil.rmtree(scratch, ignore_errors=True)


def _kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


if __name__ == "__main__":
    _watch(*sys.argv[1:])
