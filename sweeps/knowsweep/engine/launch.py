"""Where Hydra hands over to the engine, from a single run or from the Sweeper."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from knowsweep.command import Command
from knowsweep.engine.defaults import untuning
from knowsweep.engine.invocation import Invocation
from knowsweep.engine.manifest import stored_keys
from knowsweep.engine.misspellings import CONFIG_ERRORS, in_one_line
from knowsweep.engine.options import Whereabouts
from knowsweep.engine.overrides import parsed, sets_one_value
from knowsweep.engine.sweep import Sweep, resolved
from knowsweep.engine.unused import (
    refuse_hydra_arguments,
    refuse_hydra_section,
    refuse_overruled,
    refuse_stray_keys,
)
from knowsweep.errors import InputError, plain_errors
from knowsweep.io.processes import environment
from knowsweep.presets import CONF, OWN_FOLDER
from knowsweep.settings import flatten

type Instead = Callable[[Invocation], bool]


def start(name: str, command: Command, arguments: Sequence[str], instead: Instead | None = None) -> None:
    """Let Hydra read the arguments, then run the command, or hand it to `instead`."""
    flags = argparse.ArgumentParser(f"knowsweep {name}", add_help=False, allow_abbrev=False)
    flags.add_argument("--dry-run", action="store_true")
    flags.add_argument("--config-dir", "-cd", type=Path, default=os.environ.get(OWN_FOLDER) or None)
    ours, rest = flags.parse_known_args(arguments)
    # Hydra would check these against the default presets, not against those that the sweep goes through.
    only_shows = any(each.partition("=")[0] in ("--cfg", "-c", "--info", "-i") for each in rest)
    held = [] if command.action or only_shows else [each for each in rest if sets_one_value(each)]
    sys.argv = [flags.prog, *(each for each in rest if each not in held)]

    @_plain_config_errors()  # also here, or Hydra would first echo the whole command line
    def run(config: DictConfig, swept: Sequence[str] | None = None) -> None:
        """With `-m`, our Sweeper calls this once, with the overrides that it would sweep."""
        settings: Any = HydraConfig.get()
        overrides = [*settings.overrides.hydra, *settings.overrides.task, *held]
        if command.action:
            typed = {each.key_or_group for each in parsed(overrides)}
            refuse_overruled(
                [command.config], typed, map(resolved, [config] * (swept is None)), bool(instead)
            )
        if command.action and not instead:
            if swept is not None:
                raise InputError(f"`knowsweep {name}` runs once. Leave out -m.")
            action = (
                pkgutil.resolve_name(command.action) if isinstance(command.action, str) else command.action
            )
            succeeded = action(resolved(config)) is not False
        else:
            invocation = Invocation(name, settings.job.config_name, overrides, swept is not None)
            if not command.action:
                refuse_hydra_section(settings)
                _refuse_unused(invocation.sweep, command.config, bool(instead))
            succeeded = (_dry_run if ours.dry_run else instead or _sweep)(invocation)
        sys.exit(0 if succeeded else 1)

    # Without this variable, Hydra would print every error in its own way.
    with _plain_config_errors(), environment({"HYDRA_FULL_ERROR": "1"}):
        refuse_hydra_arguments(rest)
        if ours.dry_run and command.action:
            raise InputError(f"`knowsweep {name}` runs no sweep, so it has no --dry-run.")
        if ours.config_dir:
            if not (folder := ours.config_dir.expanduser().resolve()).is_dir():
                raise InputError(f"The config folder {folder} does not exist.")
            sys.argv.insert(1, f"--config-dir={folder}")
        is_own = any(each.startswith(("--config-name", "-cn")) for each in rest)
        if only_shows and command.config == "edit" and not is_own:  # what `Sweep` would add
            typed = [each for each in rest if "=" in each and not each.startswith("-")]
            if typed and not any(each.is_sweep_override() for each in parsed(typed)):
                place = sys.argv.index(typed[0])
                sys.argv[place:place] = untuning(typed)
        hydra.main(str(CONF), command.config)(run)()


@contextmanager
def _plain_config_errors() -> Iterator[None]:
    with plain_errors():
        try:
            yield
        except CONFIG_ERRORS as error:
            raise InputError(in_one_line(error)) from None


def _refuse_unused(sweep: Sweep, primary: str, submitted: bool) -> None:
    """Except for the settings that its folder is bound to, since a run could not resume without them."""
    bound = stored_keys(Whereabouts.parse(sweep[0].config()).folder())
    if not bound:
        refuse_stray_keys(sweep, primary)
    typed = [key for key in sweep.typed if not any(f"{each}.".startswith(f"{key}.") for each in bound)]
    # A searched setting has no one value.
    configs = (
        {key: value for key, value in flatten(point.config()).items() if key not in (point.base.space or ())}
        for point in sweep
    )
    refuse_overruled(["sweep", primary], typed, configs, submitted)


def _sweep(invocation: Invocation) -> bool:
    from knowsweep.engine.driver import run_sweep

    return run_sweep(invocation.sweep, invocation.multirun)


def _dry_run(invocation: Invocation) -> bool:
    from knowsweep.engine.dry_run import dry_run

    return dry_run(invocation)
