"""What a run folder holds. Only the driver writes it."""

import csv
import io
import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from knowsweep.engine.state import STATE, State
from knowsweep.engine.trials import Trial
from knowsweep.engine.worker import Outcome
from knowsweep.io.artefacts import Item
from knowsweep.io.files import write_atomically
from knowsweep.report.results import Result, Standings
from knowsweep.report.tables import results_csv
from knowsweep.settings import Config
from knowsweep.task import Record

if TYPE_CHECKING:
    from optuna.storages import JournalStorage

JOURNAL, _RESULTS = "optuna.journal", "results.csv"


class _SoleWriter:
    """In place of the journal's own lock, which outlives a killed driver. The folder's lock does its job."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


class RunFolder:
    """Iterates over the stored results, from disk, so that memory stays flat in a long sweep."""

    def __init__(self, folder: Path, identifier: str = "") -> None:
        self.folder, self.identifier = folder, identifier
        names = (file.parent.name for file in folder.glob("trials/*/result.json"))
        self.statuses: dict[str, str] = {name: self.result(name).status for name in names}

    def __iter__(self) -> Iterator[Result]:
        """By number, with the final scores of searches last."""
        names = sorted(
            self.statuses, key=lambda name: (name.endswith("final"), *map(int, re.findall(r"\d+", name)))
        )
        return map(self.result, names)

    def is_done(self, name: str) -> bool:
        return self.statuses.get(name, "failed") != "failed"

    def result(self, name: str) -> Result:
        return Result.model_validate_json(self._path(name, "result.json").read_bytes())

    def records(self, name: str) -> list[Record]:
        """As `Task.reduce` takes them: those of any stages, then the cases."""
        files = filter(Path.exists, (self._path(name, "stages.jsonl"), self._path(name, "cases.jsonl")))
        return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]

    @cached_property
    def journal(self) -> JournalStorage:
        from optuna.storages import JournalStorage  # slow, and `status` does without it
        from optuna.storages.journal import JournalFileBackend

        path = self.folder / JOURNAL
        if path.exists():  # the next line would be appended to a torn one, and make the study unreadable
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)
        lock: Any = _SoleWriter()
        return JournalStorage(JournalFileBackend(str(path), lock))

    def shards(self, trial: Trial) -> dict[int, Outcome]:
        """Those that an unfinished trial has done."""
        files = self._path(trial.name, "shards").glob("*.json")
        return {int(file.stem): Outcome(**json.loads(file.read_bytes())) for file in files}

    def keep_shard(self, trial: Trial, shard: int, outcome: Outcome) -> None:
        for name, file in outcome.files.items():
            write_atomically(self._path(trial.name, name), file)
        if outcome.checkpoint:
            write_atomically(self._checkpoint_path(trial, shard), outcome.checkpoint.to_bytes())
        content = {"values": outcome.values, "seconds": outcome.seconds, "last_stage": outcome.last_stage}
        write_atomically(self._path(trial.name, f"shards/{shard}.json"), json.dumps(content))
        if outcome.checkpoint:
            self._checkpoint_path(trial, shard - 1).unlink(missing_ok=True)

    def checkpoint(self, trial: Trial, stage: int) -> Item:
        return Item.read(self._checkpoint_path(trial, stage))

    def finish(self, trial: Trial, result: Result, records: Sequence[Record]) -> None:
        write_atomically(self._path(trial.name, "config.yaml"), _yaml(trial.config))
        lines = [json.dumps(each) + "\n" for each in records]
        if result.stages:
            write_atomically(self._path(trial.name, "stages.jsonl"), "".join(lines[: result.stages]))
        write_atomically(self._path(trial.name, "cases.jsonl"), "".join(lines[result.stages :]))
        write_atomically(self._path(trial.name, "result.json"), result.model_dump_json(indent=2))
        self.statuses[result.trial] = result.status
        if result.status != "failed":
            shutil.rmtree(self._path(trial.name, "shards"), ignore_errors=True)

    def write_config(self, name: str, config: Config) -> Path:
        """As a primary config. Where to run is left for the next command to say."""
        settings = {key: _literal(value) for key, value in config.items() if key != "cluster"}
        path = self.folder / f"{name}.yaml"
        write_atomically(path, _yaml({"defaults": ["sweep", "_self_"], **settings}))
        return path

    def write_results(self, headline: Sequence[str], standings: Standings) -> None:
        write_atomically(self.folder / _RESULTS, results_csv(self, headline, standings))

    def marks(self) -> dict[str, str]:
        """Those of the `Standings` that were last written."""
        text = (self.folder / _RESULTS).read_text("utf-8") if (self.folder / _RESULTS).exists() else ""
        return {
            row["trial"]: row["standing"] for row in csv.DictReader(io.StringIO(text)) if row.get("standing")
        }

    def write_state(self, state: State) -> None:
        write_atomically(self.folder / STATE, state.model_dump_json(indent=2))

    def state(self) -> State:
        file = self.folder / STATE
        return State.parse(json.loads(file.read_bytes()), str(file)) if file.exists() else State()

    @property
    def is_search(self) -> bool:
        return (self.folder / JOURNAL).exists()

    def trial_folder(self, trial: str) -> Path:
        return self.folder / "trials" / trial

    def _checkpoint_path(self, trial: Trial, stage: int) -> Path:
        return self._path(trial.name, f"shards/{stage}.safetensors")

    def _path(self, trial: str, name: str) -> Path:
        return self.trial_folder(trial) / name


def _yaml(content: Config) -> str:
    return yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False)


def _literal(value: Any) -> Any:
    """Hydra would read `${…}` in a user's text as an interpolation."""
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_literal(each) for each in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
