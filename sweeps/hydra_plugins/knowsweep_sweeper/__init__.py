"""knowsweep's Sweeper. Every Hydra app imports this module, so it imports the engine only when it sweeps."""

from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig


class KnowsweepSweeper(Sweeper):
    """Schedules trials itself: Hydra's launchers wait for whole batches, which idles workers."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self._config_name: str = config.hydra.job.config_name

    def sweep(self, arguments: list[str]) -> None:
        from knowsweep.engine.launch import launch

        launch(self._config_name, arguments, multirun=True)
