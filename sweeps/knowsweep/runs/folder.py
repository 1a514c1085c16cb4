"""Reads and writes what a run folder holds. Only the driver writes it."""

import csv
import io
import json
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml

from knowsweep.io.artefacts import Item
from knowsweep.io.files import write_atomically
from knowsweep.report.experiment import Experiment
from knowsweep.report.results import FINAL, Result, SearchSummary
from knowsweep.report.tables import results_csv
from knowsweep.runs.trial import Outcome, Trial
from knowsweep.settings import Config, Settings
from knowsweep.task import Record

JOURNAL, _RESULTS, STATE = "optuna.journal", "results.csv", "state.json"


class Pace(Settings):
    """How far the latest command on the folder has come, and how fast."""

    started: float
    measured: float
    trials_left: int | None  # unknown under a budget of time alone
    done: float  # the share of the command's work
    deadline: float | None = None  # of that budget

    def seconds_left(self) -> float | None:
        end = self.started + (self.measured - self.started) / self.done if self.done else None
        ends = [each for each in (None if self.trials_left is None else end, self.deadline) if each]
        return max(0, min(ends) - time.time()) if ends else None


class State(Settings):
    """What the driver knows beyond its results, kept for `knowsweep status` and `knowsweep report`."""

    format_version: Literal[1] = 1
    headline: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    experiment: Experiment | None = None
    notes: tuple[str, ...] = ()  # what searches concluded
    pace: Pace | None = None


class RunFolder:
    """Iterates over the stored results, from disk, so that memory stays flat in a long sweep."""

    def __init__(self, folder: Path, identifier: str = "") -> None:
        self.folder, self.identifier = folder, identifier
        names = (file.parent.name for file in folder.glob("trials/*/result.json"))
        self.statuses: dict[str, str] = {name: self.result(name).status for name in names}

    def __iter__(self) -> Iterator[Result]:
        """Go by trial number, with the final scores of searches last."""
        order = {name: (name.endswith(FINAL), *map(int, re.findall(r"\d+", name))) for name in self.statuses}
        return map(self.result, sorted(order, key=order.__getitem__))

    def counts(self) -> dict[str, int]:
        return {name: [*self.statuses.values()].count(name) for name in ("complete", "pruned", "failed")}

    def is_done(self, name: str) -> bool:
        return self.statuses.get(name, "failed") != "failed"

    def result(self, name: str) -> Result:
        return Result.model_validate_json(self.path(name, "result.json").read_bytes())

    def records(self, name: str) -> list[Record]:
        """Read a trial's records as `Task.reduce` takes them: those of any stages, then the cases."""
        files = filter(Path.exists, (self.path(name, "stages.jsonl"), self.path(name, "cases.jsonl")))
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    def shards(self, trial: Trial) -> dict[int, Outcome]:
        """Read the shards that an unfinished trial has done."""
        files = self.path(trial.name, "shards").glob("*.json")
        return {int(file.stem): Outcome(**json.loads(file.read_bytes())) for file in files}

    def keep_shard(self, trial: Trial, shard: int, outcome: Outcome) -> None:
        for name, file in outcome.files.items():
            write_atomically(self.path(trial.name, name), file)
        if outcome.checkpoint:
            write_atomically(self._checkpoint_path(trial, shard), outcome.checkpoint.to_bytes())
        content = {"values": outcome.values, "seconds": outcome.seconds, "last_stage": outcome.last_stage}
        write_atomically(self.path(trial.name, f"shards/{shard}.json"), json.dumps(content))
        if outcome.checkpoint:
            self._checkpoint_path(trial, shard - 1).unlink(missing_ok=True)

    def checkpoint(self, trial: Trial, stage: int) -> Item:
        return Item.read(self._checkpoint_path(trial, stage))

    def finish(self, trial: Trial, result: Result, records: Sequence[Record]) -> None:
        write_atomically(self.path(trial.name, "config.yaml"), _yaml(trial.config))
        lines = [json.dumps(each) + "\n" for each in records]
        if result.stages:
            write_atomically(self.path(trial.name, "stages.jsonl"), "".join(lines[: result.stages]))
        write_atomically(self.path(trial.name, "cases.jsonl"), "".join(lines[result.stages :]))
        write_atomically(self.path(trial.name, "result.json"), result.model_dump_json(indent=2))
        self.statuses[result.trial] = result.status
        if result.status != "failed":
            shutil.rmtree(self.path(trial.name, "shards"), ignore_errors=True)

    def write_config(self, name: str, config: Config) -> Path:
        """Write a primary config. Where to run is left for the next command to say."""
        settings = {key: literal(value) for key, value in config.items() if key != "cluster"}
        path = self.folder / f"{name}.yaml"
        write_atomically(path, _yaml({"defaults": ["sweep", "_self_"], **settings}))
        return path

    def write_results(self, headline: Sequence[str], searches: SearchSummary) -> None:
        write_atomically(self.folder / _RESULTS, results_csv(self, headline, searches))

    def marks(self) -> dict[str, str]:
        """Read `SearchSummary.marks` back from the results."""
        text = (self.folder / _RESULTS).read_text("utf-8") if (self.folder / _RESULTS).exists() else ""
        rows = csv.DictReader(io.StringIO(text))
        return {row["trial"]: row["standing"] for row in rows if row.get("standing")}

    def write_state(self, state: State) -> None:
        write_atomically(self.folder / STATE, state.model_dump_json(indent=2))

    def state(self) -> State:
        file = self.folder / STATE
        return State.parse(json.loads(file.read_bytes()), str(file)) if file.exists() else State()

    @property
    def is_search(self) -> bool:
        return (self.folder / JOURNAL).exists()

    def path(self, trial: str, name: str = "") -> Path:
        return self.folder / "trials" / trial / name

    def _checkpoint_path(self, trial: Trial, stage: int) -> Path:
        return self.path(trial.name, f"shards/{stage}.safetensors")


def _yaml(content: Config) -> str:
    return yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False)


def literal(value: Any) -> Any:
    """Hydra would read `${…}` in a user's text as an interpolation."""
    if isinstance(value, dict):
        return {key: literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return [literal(each) for each in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
