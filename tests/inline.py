"""The driver with real Hydra and Optuna, and one inline worker in place of Ray."""

import pickle
from contextlib import nullcontext
from unittest import mock

import hydra
from hydra.core.global_hydra import GlobalHydra

from knowsweep import cli
from knowsweep.cli import ask as ask_command
from knowsweep.config.composition import register_preset_searches, resolved
from knowsweep.config.sweep import Sweep
from knowsweep.engine.driver import run_sweep
from knowsweep.engine.worker import InlinePool
from knowsweep.presets import CONF
from tests import toy

_composed = {}


def _compose(name=None, overrides=(), hydra_compose=hydra.compose, **options):
    """Hydra's `compose`, which takes longer than most tests, remembered where it reads only our own files."""
    sources = GlobalHydra.instance().config_loader().get_sources()
    folders = tuple(source.path for source in sources if source.scheme() == "file")
    if not set(folders) <= {str(CONF), str(toy.CONF)} or any("searchpath" in each for each in overrides):
        return hydra_compose(name, list(overrides), **options)
    if (key := (folders, name, *overrides, *options)) not in _composed:
        _composed[key] = pickle.dumps(hydra_compose(name, list(overrides), **options))
    return pickle.loads(_composed[key])


def toy_sweep(arguments):
    with hydra.initialize_config_search_path([f"file://{toy.CONF}", f"file://{CONF}"]):
        return Sweep(arguments, lambda overrides: _compose("toy", overrides))


def sweep_of(command, arguments):
    register_preset_searches()
    with hydra.initialize_config_dir(str(CONF)):
        return Sweep(list(map(str, arguments)), lambda overrides: _compose(command, overrides))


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
        mock.patch("hydra.compose", _compose),
        mock.patch("knowsweep.cli.sweep.open_pool", lambda *_, **__: nullcontext(InlinePool())),
    ):
        try:
            cli.main()
        except SystemExit as ending:
            return ending.code
    return 0


def run_inline(sweep, pool=None):
    return run_sweep(sweep, lambda *_: nullcontext(pool or InlinePool()))
