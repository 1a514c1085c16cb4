"""The driver with real Hydra and Optuna, and one inline worker in place of Ray."""

from contextlib import nullcontext
from unittest import mock

import hydra

from knowsweep import asking, cli
from knowsweep.engine import driver
from knowsweep.engine.sweep import Sweep, resolved
from knowsweep.engine.worker import InlinePool
from knowsweep.presets import CONF
from tests import toy


def toy_sweep(arguments):
    with hydra.initialize_config_dir(str(toy.CONF)):
        path = f"hydra.searchpath=[file://{CONF}]"
        return Sweep(arguments, lambda overrides: hydra.compose("toy", [path, *overrides]))


def sweep_of(command, arguments):
    with hydra.initialize_config_dir(str(CONF)):
        return Sweep(list(map(str, arguments)), lambda overrides: hydra.compose(command, overrides))


def edit_sweep(arguments):
    return sweep_of("edit", arguments)


def ask(*arguments):
    with hydra.initialize_config_dir(str(CONF)):
        asking.ask(resolved(hydra.compose("ask", list(arguments))))


def command_line(*arguments):
    """`knowsweep` in this process. Returns its exit code."""
    with (
        mock.patch("sys.argv", ["knowsweep", *map(str, arguments)]),
        mock.patch("signal.signal"),
        mock.patch.object(driver, "open_pool", lambda *_: nullcontext(InlinePool())),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            return ending.code
    return 0


def run_inline(sweep, pool=None):
    with mock.patch.object(driver, "open_pool", lambda *_: nullcontext(pool or InlinePool())):
        return driver.run_sweep(sweep, multirun=True)
