"""A process that turns the files in a queue folder into W&B runs, oldest first. See `tracker`."""

import json
import os
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import wandb

from knowsweep.io.processes import kill_children
from knowsweep.runs.tracker import BEST, WandbSettings
from knowsweep.secrets import redacted
from knowsweep.settings import Config, flatten

_PRIVATE: dict[str, Any] = {
    "console": "off",
    "host": "knowsweep",
    "disable_code": True,
    "disable_git": True,
    "save_code": False,
    "symlink": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_save_requirements": False,
    # The system monitor would ask a cloud metadata address about the machine.
    "x_disable_stats": True,
    "x_stats_coreweave_metadata_base_url": "http://127.0.0.1:9",
}


def serve(queue: Path, settings: WandbSettings) -> None:
    folders = {folder.name.rpartition("-")[2]: folder for folder in queue.parent.glob("offline-run-*")}
    while True:
        for file in sorted(queue.glob("*.json")):
            content = json.loads(file.read_bytes())
            if earlier := folders.pop(content["id"], None):  # half written, or from an attempt that failed
                shutil.rmtree(earlier, ignore_errors=True)
            try:
                folders[content["id"]] = _log(content, queue.parents[1], settings)
            except Exception:
                print(redacted(traceback.format_exc()), file=sys.stderr, flush=True)
                if settings.mode == "offline":  # no outage explains it, so trying again would not help
                    return
                time.sleep(5)
            else:
                file.unlink()
        time.sleep(0.05)


def _log(content: Config, folder: Path, settings: WandbSettings) -> Path:
    run = wandb.init(
        project=settings.project,
        entity=settings.entity,
        **{key: content[key] for key in ("id", "name", "group", "config")},
        tags=[content["status"], *settings.tags],
        dir=folder,
        mode=settings.mode,
        resume="allow" if settings.mode == "online" else None,
        reinit="create_new",
        settings=wandb.Settings(**_PRIVATE),
    )
    files = Path(run.dir)
    try:
        _fill(run, content, folder)
    finally:  # an open run would keep its id from the next attempt
        run.finish(exit_code=int(content["status"] == "failed"))
    return files.parent


def _fill(run: wandb.Run, content: Config, folder: Path) -> None:
    for name in content["curves"]:
        run.define_metric(name, step_metric="step")
    for step, values in enumerate(zip_longest(*content["curves"].values())):
        run.log({"step": step, **dict(zip(content["curves"], values, strict=True))})
    run.log(content["metrics"] | {name: _table(rows) for name, rows in content["tables"].items()})
    if names := content.get("files"):
        artifact = wandb.Artifact(f"best-edit-{content['id']}", "model")
        for name in names:
            artifact.add_file(str(folder / "wandb" / BEST / name))
        run.log_artifact(artifact)
    run.summary["status"] = content["status"]


def _table(records: Sequence[Config]) -> wandb.Table:
    rows = [flatten(record) for record in records]
    columns: list[Any] = list(dict.fromkeys(key for row in rows for key in row))
    return wandb.Table(columns, [[row.get(key) for key in columns] for row in rows], allow_mixed_types=True)


def _end_with_the_driver() -> None:
    sys.stdin.read()
    kill_children()
    os._exit(0)


if __name__ == "__main__":
    os.nice(10)  # workers and the driver come first
    threading.Thread(target=_end_with_the_driver, daemon=True).start()
    serve(Path(sys.argv[1]), WandbSettings.model_validate_json(sys.argv[2]))
