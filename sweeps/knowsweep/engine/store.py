"""The run folder. Only the driver writes it."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

import yaml
from filelock import FileLock, Timeout
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend

from knowsweep.engine.trials import Trial
from knowsweep.engine.worker import Outcome
from knowsweep.errors import InputError
from knowsweep.report.page import render_page
from knowsweep.report.results import Result
from knowsweep.report.tables import results_csv
from knowsweep.settings import Config
from knowsweep.task import Record
from knowsweep.toolkit.files import write_atomically

FORMAT_VERSION = 1
_LIBRARIES = ("knowsweep", "torch", "transformers", "accelerate", "ray", "hydra-core", "optuna", "wandb")


@contextmanager
def open_run(folder: Path, settings: Config, data: Config) -> Iterator["RunFolder"]:
    """Start a run, or continue one that has the same settings and data."""
    manifest = folder / "manifest.json"
    if not manifest.exists() and folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(f"out={folder} already holds something that is not a run. Choose another.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another knowsweep is running in out={folder}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to out={folder}: {error.strerror}.") from None
    with lock:
        current = {"format_version": FORMAT_VERSION, "settings": settings, "data": data}
        if manifest.exists():
            _check_unchanged(folder, json.loads(manifest.read_bytes()), json.loads(json.dumps(current)))
        else:
            libraries = {name: metadata.version(name) for name in _LIBRARIES}
            write_atomically(manifest, json.dumps(current | {"libraries": libraries}, indent=2))
        yield RunFolder(folder)


def _check_unchanged(folder: Path, stored: Config, current: Config) -> None:
    if stored.get("format_version") != FORMAT_VERSION:
        raise InputError(f"out={folder} is not a run of format {FORMAT_VERSION}, which this knowsweep reads.")
    for section in ("settings", "data"):
        then, now = stored[section], current[section]
        if key := next((key for key in now | then if then.get(key) != now.get(key)), None):
            raise InputError(
                f"out={folder} holds a run in which {key} was {then.get(key)}, not {now.get(key)}. "
                "Choose another out."
            )


class RunFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        stored = (
            Result.model_validate_json(file.read_bytes()) for file in folder.glob("trials/*/result.json")
        )
        self.results = {result.trial: result for result in stored}

    def journal(self) -> JournalStorage:
        return JournalStorage(JournalFileBackend(str(self.folder / "optuna.journal")))

    def start(self, trial: Trial) -> dict[int, Outcome]:
        """Write the trial's config, and return the shards that it finished earlier."""
        folder = self._folder(trial)
        write_atomically(folder / "config.yaml", yaml.safe_dump(trial.config, sort_keys=False))
        return {
            int(file.stem): Outcome(**json.loads(file.read_bytes())) for file in folder.glob("shards/*.json")
        }

    def keep_shard(self, trial: Trial, shard: int, outcome: Outcome) -> None:
        content = json.dumps({"values": outcome.values, "seconds": outcome.seconds})
        write_atomically(self._folder(trial) / "shards" / f"{shard}.json", content)

    def finish(self, trial: Trial, result: Result, records: Sequence[Record]) -> None:
        folder = self._folder(trial)
        write_atomically(folder / "cases.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        write_atomically(folder / "result.json", result.model_dump_json(indent=2))
        if result.status == "complete":
            shutil.rmtree(folder / "shards", ignore_errors=True)
        self.results[result.trial] = result

    def write_tables(self, headline: Sequence[str]) -> None:
        results = list(self.results.values())
        write_atomically(self.folder / "results.csv", results_csv(results, headline))
        write_atomically(self.folder / "report.html", render_page(self.folder.name, results, headline))

    def _folder(self, trial: Trial) -> Path:
        return self.folder / "trials" / trial.name
