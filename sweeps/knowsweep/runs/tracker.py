"""Hands finished trials to W&B without ever waiting for it.

The driver leaves a file for each run in a queue folder, and `wandb_logger`, a process of its own, works
through it. What an interruption or an outage leaves there is logged by the next command on the folder.
"""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Collection, Sequence
from typing import Any, Literal, Self

from pydantic import PositiveFloat

from knowsweep.errors import InputError
from knowsweep.io.files import digest, write_atomically
from knowsweep.io.processes import end_with_children, environment
from knowsweep.report.results import JOINED, Result, SearchSummary, final_name
from knowsweep.report.tables import ranked_groups, shown
from knowsweep.runs.folder import RunFolder
from knowsweep.runs.trial import Trial
from knowsweep.settings import Settings
from knowsweep.task import Record, Summary

FORMAT_VERSION = 1
BEST = "best"  # the folder beside the queue that holds the files of the artifact


class WandbSettings(Settings):
    model_config = Settings.model_config | {"coerce_numbers_to_str": True}

    mode: Literal["offline", "online", "disabled"] = "offline"
    project: str = "knowsweep"
    entity: str | None = None
    group: str | None = None
    tags: tuple[str, ...] = ()
    best_edit: bool = False
    cases: bool = False
    host: bool = False
    patience_seconds: PositiveFloat = 30


class Tracker:
    def __init__(self, settings: WandbSettings, run: RunFolder) -> None:
        self._settings, self._run = settings, run
        self._queue = run.folder / "wandb" / "queue"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        if self._settings.mode == "disabled":
            return self
        self._queue.mkdir(parents=True, exist_ok=True)
        # W&B's own service reads these when it starts, and stages tables in the two folders.
        mode = self._settings.mode
        variables = {"WANDB_MODE": mode, "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
        variables |= dict.fromkeys(("WANDB_DATA_DIR", "WANDB_CACHE_DIR"), str(self._queue.parent))
        if mode == "online":
            with environment(variables):
                _require_key()
        command = [sys.executable, "-P", "-m", "knowsweep.runs.wandb_logger", str(self._queue)]
        with (self._queue.parent / "errors.log").open("wb") as log:
            self._process = subprocess.Popen(
                [*command, self._settings.model_dump_json()],
                stdin=subprocess.PIPE,  # it ends when this closes, even if the driver is killed
                stdout=log,
                stderr=log,
                env=os.environ | variables,
                start_new_session=True,
            )
        return self

    def __exit__(self, interrupted: object, *_: object) -> None:
        if not (process := self._process):
            return
        left, moved = self._left(), time.monotonic()
        patience = self._settings.patience_seconds if self._settings.mode == "online" else 300
        try:
            while left and not interrupted and process.poll() is None and time.monotonic() < moved + patience:
                time.sleep(0.05 + left / 1000)
                if (now := self._left()) < left:
                    left, moved = now, time.monotonic()
        finally:
            end_with_children(process)
        if (left := self._left()) and not interrupted:
            where = f"see {self._queue.parent}"
            print(f"W&B has not taken {left} runs; {where}. The same command sends them.", file=sys.stderr)

    def log(self, trial: Trial, result: Result, summary: Summary, records: Sequence[Record]) -> None:
        config = {**trial.plan.settings, "protocol": dict(trial.plan.protocol)}
        metrics = {**result.metrics, "cases": result.cases, "seconds": result.seconds}
        tables = {"case_records": records} if self._settings.cases and records else {}
        curves = {name: list(values) for name, values in summary.curves.items()}
        self._enqueue(trial.name, result.status, config=config, metrics=metrics, curves=curves, tables=tables)

    def log_summary(
        self, public: Collection[str], headline: Sequence[str], searches: SearchSummary, task: Any
    ) -> None:
        """Causes of failure may quote a user's text, and swept settings may be paths, so both stay out."""
        if not self._process:
            return

        def row(result: Result) -> dict[str, Any]:
            return (
                {"trial": result.trial, "status": result.status}
                | {key: shown(value) for key, value in result.swept.items() if key in public}
                | {f"protocol.{key}": value for key, value in result.protocol.items()}
                | result.metrics
            )

        counts, boards = self._run.counts(), ranked_groups(self._run, headline, searches)[0].values()
        ranks = [{"rank": rank} | row(result) for board in boards for rank, result in enumerate(board, 1)]
        tables = {"results": list(map(row, self._run))} | ({"leaderboard": ranks} if ranks else {})
        firsts = [board[0].trial.partition(JOINED)[0] for board in boards]
        files = self._stage_best(task, firsts[0]) if self._settings.best_edit and firsts else []
        status = "failed" if counts["failed"] else "complete"
        self._enqueue("summary", status, config={}, metrics=counts, curves={}, tables=tables, files=files)

    def _stage_best(self, task: Any, best: str) -> list[str]:
        """Copy what W&B may have of the first table's best trial, or of its final run, beside the queue."""
        final, find = final_name(best, 0), getattr(task, "best_files", None)
        trial = final if final in self._run.statuses else best
        if not (files := find(self._run.path(trial), self._settings.cases) if find else {}):
            advice = "That takes save_edits=true, and wandb.cases=true for an edit that is made of text"
            print(f"W&B gets no edit of trial {trial}. {advice}.", file=sys.stderr)
        for name, content in files.items():
            write_atomically(self._queue.parent / BEST / name, content)
        return list(files)

    def _enqueue(self, name: str, status: str, config: dict[str, Any], **content: object) -> None:
        if not self._process:
            return
        if self._settings.host:
            config |= {"host": {"name": platform.node(), "platform": platform.platform()}}
        group = self._run.folder.name
        run_id = digest(self._run.identifier, name)[:16]  # a trial that is run again replaces its run
        run = {
            "id": run_id,
            "name": f"{group}-{name}",
            "group": self._settings.group or group,
            "status": status,
            "config": config,
        }
        text = json.dumps({"format_version": FORMAT_VERSION, **run, **content}, default=float)
        write_atomically(self._queue / f"{time.time_ns()}.json", text)

    def _left(self) -> int:
        return sum(1 for _ in self._queue.glob("*.json"))


def _require_key() -> None:
    """Without a key, W&B would prompt for ever. It is not verified, since the server may be down."""
    import wandb  # noqa: PLC0415 (slow, and only online runs need it on the driver)

    if not wandb.login(prompt=False, verify=False):
        raise InputError("wandb.mode=online needs a key. Run `wandb login`, or set WANDB_API_KEY.")
