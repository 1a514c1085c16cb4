"""Where Hydra hands over to the engine, from a single run or from the Sweeper."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from knowsweep.engine.sweep import expand, resolved
from knowsweep.errors import InputError
from knowsweep.settings import CONF
from knowsweep.task import Command


def start(command: Command) -> None:
    """Let Hydra read `sys.argv`. With `-m` it calls our Sweeper instead of `single`."""

    def single(config: DictConfig) -> None:
        if command.action:
            with _plain_errors():
                command.action(resolved(config))
        else:
            launch(command.config, HydraConfig.get().overrides.task, multirun=False)

    hydra.main(str(CONF), command.config, version_base="1.3")(single)()


def launch(config_name: str, arguments: Sequence[str], multirun: bool) -> None:
    from knowsweep.engine.driver import run_sweep

    with _plain_errors():
        points = expand(arguments, lambda overrides: hydra.compose(config_name, overrides))
        if not run_sweep(points, multirun):
            sys.exit(1)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, HydraException, OmegaConfBaseException) as error:
        print(f"knowsweep: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("knowsweep: interrupted.", file=sys.stderr)
        sys.exit(130)
