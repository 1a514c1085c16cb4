"""The driver with real Hydra and Optuna, and one inline worker in place of Ray."""

from contextlib import nullcontext
from unittest import mock

import hydra

from knowsweep import cli
from knowsweep.cli import ask as ask_command
from knowsweep.config.composition import register_preset_searches, resolved
from knowsweep.config.sweep import Sweep
from knowsweep.engine.driver import run_sweep
from knowsweep.engine.worker import InlinePool
from knowsweep.presets import CONF
from tests import toy


def toy_sweep(arguments):
    with hydra.initialize_config_search_path([f"file://{toy.CONF}", f"file://{CONF}"]):
        return Sweep(arguments, lambda overrides: hydra.compose("toy", overrides))


def sweep_of(command, arguments):
    register_preset_searches()
    with hydra.initialize_config_dir(str(CONF)):
        return Sweep(list(map(str, arguments)), lambda overrides: hydra.compose(command, overrides))


def edit_sweep(arguments):
    return sweep_of("edit", arguments)


def ask(*arguments):
    with hydra.initialize_config_dir(str(CONF)):
        ask_command.ask(resolved(hydra.compose("ask", list(arguments))))


def command_line(*arguments):
    """`knowsweep` in this process. Returns its exit code."""
    with (
        mock.patch("sys.argv", ["knowsweep", *map(str, arguments)]),
        mock.patch("signal.signal"),
        mock.patch("knowsweep.cli.sweep.open_pool", lambda *_, **__: nullcontext(InlinePool())),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            return ending.code
    return 0


def run_inline(sweep, pool=None):
    return run_sweep(sweep, lambda *_: nullcontext(pool or InlinePool()))


def without_charts():
    """Drawing takes longer than a toy sweep. The tests of the report do draw."""
    return mock.patch("knowsweep.report.contents.Contents.sections", return_value=[])
