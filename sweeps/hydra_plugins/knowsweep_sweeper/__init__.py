"""knowsweep's Sweeper. Every Hydra app imports this module, so it imports nothing of ours."""

from typing import Any

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig


class KnowsweepSweeper(Sweeper):
    """Hands the whole sweep to the engine: Hydra's launchers wait for whole batches, which idles workers."""

    def setup(self, *, hydra_context: HydraContext, task_function: Any, config: DictConfig) -> None:
        self._run, self._config = task_function, config

    def sweep(self, arguments: list[str]) -> None:
        self._run(self._config, arguments)
