"""Where Hydra hands over to the engine, from a single run or from the Sweeper."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from knowsweep.engine.invocation import Invocation
from knowsweep.engine.overrides import sets_one_value
from knowsweep.engine.sweep import resolved
from knowsweep.errors import InputError, plain_errors
from knowsweep.settings import CONF
from knowsweep.task import Command


def start(name: str, command: Command, instead: Callable[[Invocation], bool] | None = None) -> None:
    """Let Hydra read `sys.argv`, then run the command, or hand it to `instead`."""
    # Hydra would check these against the default presets, not against those that the sweep goes through.
    only_shows = any(each.partition("=")[0] in ("--cfg", "-c", "--info", "-i") for each in sys.argv)
    held = [] if command.action or only_shows else [each for each in sys.argv[1:] if sets_one_value(each)]
    sys.argv = [each for each in sys.argv if each not in held]

    def run(config: DictConfig, swept: Sequence[str] | None = None) -> None:
        """With `-m`, our Sweeper calls this once, with the overrides that it would sweep."""
        with plain_errors(HydraException, OmegaConfBaseException):
            if command.action and not instead:
                if swept is not None:
                    raise InputError(f"`knowsweep {name}` runs once. Leave out -m.")
                succeeded = command.action(resolved(config)) is not False
            else:
                settings: Any = HydraConfig.get() if swept is None else config.hydra
                invocation = Invocation(
                    name, settings.job.config_name, [*settings.overrides.task, *held], swept is not None
                )
                succeeded = (instead or _sweep)(invocation)
        sys.exit(0 if succeeded else 1)

    hydra.main(str(CONF), command.config, version_base="1.3")(run)()


def _sweep(invocation: Invocation) -> bool:
    from knowsweep.engine.driver import run_sweep

    return run_sweep(invocation.sweep, invocation.multirun)
