"""One W&B run a trial. It holds settings and metrics: no prompts, answers, paths or host details."""

import os
from pathlib import Path

from knowsweep.engine.sweep import WandbSettings
from knowsweep.engine.trials import Trial
from knowsweep.errors import InputError
from knowsweep.report.results import Result


class Tracker:
    def __init__(self, settings: WandbSettings, folder: Path) -> None:
        self._settings, self._folder = settings, folder
        if settings.mode == "disabled":
            return
        # W&B's background service reads these when it starts.
        os.environ |= {"WANDB_MODE": settings.mode, "WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
        import wandb

        # Without a key, W&B would prompt in the middle of the sweep.
        if settings.mode == "online" and not wandb.login(prompt=False):
            raise InputError("wandb.mode=online needs a key. Run `wandb login`, or set WANDB_API_KEY.")

    def log(self, trial: Trial, result: Result) -> None:
        if self._settings.mode == "disabled":
            return
        import wandb

        run = wandb.init(
            project=self._settings.project,
            entity=self._settings.entity,
            group=self._folder.name,
            name=f"{self._folder.name}-{trial.name}",
            config={**trial.plan.settings, "protocol": dict(trial.plan.protocol)},
            dir=self._folder,
            mode=self._settings.mode,
            reinit="create_new",
            settings=wandb.Settings(
                console="off",
                host="knowsweep",
                disable_code=True,
                disable_git=True,
                save_code=False,
                x_disable_machine_info=True,
                x_disable_meta=True,
                x_save_requirements=False,
                # The system monitor would ask a cloud metadata address about the machine.
                x_disable_stats=True,
                x_stats_coreweave_metadata_base_url="http://127.0.0.1:9",
            ),
        )
        run.log({**result.metrics, "cases": result.cases, "seconds": result.seconds})
        run.summary["status"] = result.status
        run.finish(exit_code=int(result.status == "failed"))
