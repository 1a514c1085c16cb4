"""Running the installed command, and reading what it leaves."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from tests import toy

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
TOY = ["run", "-m", f"--config-dir={toy.CONF}", "--config-name=toy"]
UNSTARVED = {"RAY_worker_niceness": "0"}  # or Ray's workers would give way to the tests that run beside them


class Process:
    """The command, with a mark in its environment by which every process that it starts can be found."""

    def __init__(self, folder, *arguments, environment=None, prefix=()):
        self.mark = uuid.uuid4().hex
        self._logs = [Path(os.environ["KNOWSWEEP_CACHE"], f"{self.mark}.{name}") for name in ("out", "err")]
        # Ray's process titles would overwrite the environment.
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
        variables = {"PYTHONPATH": path, "TEST_MARK": self.mark, "SPT_NOENV": "1"}
        variables |= UNSTARVED | (environment or {})
        with self._logs[0].open("w") as out, self._logs[1].open("w") as err:
            self.popen = subprocess.Popen(
                [*prefix, BIN / "knowsweep", *map(str, arguments)],
                cwd=folder,
                env=os.environ | variables,
                stdout=out,
                stderr=err,
                start_new_session=True,
                # A shell's background job ignores Ctrl-C, and so would its children.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def finish(self, code=0):
        try:
            self.popen.wait(400)
        finally:
            self.popen.kill()
        self.stdout, self.stderr = (log.read_text() for log in self._logs)
        assert self.popen.returncode == code, self.stdout + self.stderr
        return self

    def family(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark:
                    found.append(process)
        return found


def knowsweep(folder, *arguments, code=0, **options):
    return Process(folder, *arguments, **options).finish(code)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def rows(folder):
    with (folder / "results.csv").open() as stream:
        return list(csv.DictReader(stream))


def records(folder, trial):
    return [json.loads(line) for line in (folder / f"trials/{trial}/cases.jsonl").read_text().splitlines()]


def wandb_logs(folder):
    """Each offline run, as W&B's own tool reads it back. `wandb leet` would take a second to call it."""
    core = Path(find_spec("wandb").origin).with_name("bin") / "wandb-core"
    inspect = [core, "leet", "inspect", "--no-observability", "--json", "--run-file"]
    environment = os.environ | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    environment["WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"] = "http://127.0.0.1:9"
    return [
        subprocess.check_output([*inspect, run, run.parents[1]], env=environment, text=True)
        for run in folder.glob("wandb/offline-run-*/*.wandb")
    ]
