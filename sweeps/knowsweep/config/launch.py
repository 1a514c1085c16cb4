"""Lets Hydra read a command line, then hands over to a command's action or to the engine."""

import argparse
import os
import pkgutil
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.types import RunMode
from omegaconf import DictConfig

from knowsweep.command import Command
from knowsweep.config.composition import as_input_errors, register_preset_searches, resolved
from knowsweep.config.overrides import as_text, drop_tuned_settings, parsed, sets_one_value
from knowsweep.config.sweep import Sweep
from knowsweep.config.unused import refuse_hydra_arguments, refuse_overruled, refuse_unused
from knowsweep.errors import InputError, plain_errors
from knowsweep.io.processes import environment
from knowsweep.presets import CONF, OWN_FOLDER, conf_table
from knowsweep.settings import is_within


class Invocation:
    """A command line in a form that can be given again on a cluster. It works only while Hydra runs."""

    def __init__(self, command: str, config_name: str, overrides: Sequence[str], multirun: bool) -> None:
        self.command, self.config_name, self.multirun = command, config_name, multirun
        self.overrides = overrides
        self._search_path = [each for each in overrides if each.startswith("hydra.searchpath=")]
        self.sweep = Sweep(overrides, lambda lines: hydra.compose(config_name, self._search_path + lines))

    @cached_property
    def config_folder(self) -> str | None:
        """The folder that --config-dir names."""
        sources = GlobalHydra.instance().config_loader().get_sources()
        if any(source.provider == "main" and Path(source.path) != CONF for source in sources):
            raise InputError("To submit with configs of your own, use --config-dir, not --config-path.")
        return next((source.path for source in sources if source.provider == "command-line"), None)

    def own_configs(self) -> dict[str, Path]:
        """Find the files of `config_folder` that the sweep reads, by their names in it."""
        if not self.config_folder:
            return {}
        loader = GlobalHydra.instance().config_loader()
        lines = (self._search_path + each.overrides for each in self.sweep.compositions.values())
        lists = (loader.compute_defaults_list(self.config_name, each, RunMode.RUN) for each in lines)
        paths = {default.config_path for each in lists for default in each.defaults}
        names = {f"{path.removesuffix('.yaml')}.yaml" for path in paths if path}
        return {name: file for name in names if (file := Path(self.config_folder, name)).exists()}

    def on_ray(self, out: str, config_folder: str | None, autoscaling: bool) -> list[str]:
        """Make the arguments for a driver on the cluster's own head node."""
        typed, placing = parsed(self.overrides), ("out", "cluster")
        kept = [str(each.input_line) for each in typed if not is_within(each.key_or_group, placing)]
        flags = ["-m"] * self.multirun + [f"--config-name={self.config_name}"]
        flags += [f"--config-dir={config_folder}"] if config_folder else []
        quoted = QuotedString(out.replace("${", r"\${"), Quote.single).with_quotes()
        where = ["cluster=ray", "cluster.address=auto"]
        if "task" in self.sweep[0].config():
            where += [f"cluster.autoscaling={autoscaling}", f"out={quoted}"]
        return [self.command, *flags, *kept, *where]


def launch(name: str, command: Command, arguments: list[str], handler: str | None, submitted: bool) -> None:
    """Run a command. `handler` names a function of the `Invocation`; without one, the action runs."""
    flags = argparse.ArgumentParser(f"knowsweep {name}", add_help=False, allow_abbrev=False)
    flags.add_argument("--config-dir", "-cd", type=Path, default=os.environ.get(OWN_FOLDER) or None)
    ours, rest = flags.parse_known_args(arguments)
    rest = list(map(as_text, rest)) if command.action else rest
    # Hydra would check these against the default presets, not against those that the sweep goes through.
    only_shows = any(each.partition("=")[0] in ("--cfg", "-c", "--info", "-i") for each in rest)
    held = [] if command.action or only_shows else [each for each in rest if sets_one_value(each)]
    sys.argv = [flags.prog, *(each for each in rest if each not in held)]

    @plain_errors()  # also here, or Hydra would first echo the whole command line
    @as_input_errors()
    def run(config: DictConfig, swept: Sequence[str] | None = None) -> None:
        """With `-m`, our Sweeper calls this once, with the overrides that it would sweep."""
        settings: Any = HydraConfig.get()
        overrides, multirun = [*settings.overrides.hydra, *settings.overrides.task, *held], swept is not None
        if command.action:
            typed = {each.key_or_group for each in parsed(overrides)}
            refuse_overruled([command.config], typed, [] if multirun else map(resolved, [config]), submitted)
        if handler:
            invocation = Invocation(name, settings.job.config_name, overrides, multirun)
            if not command.action:
                refuse_unused(invocation.sweep, command.config, settings, submitted)
            sys.exit(0 if pkgutil.resolve_name(handler)(invocation) else 1)
        if multirun:
            raise InputError(f"`knowsweep {name}` runs once. Leave out -m.")
        action: Any = command.action
        result = (pkgutil.resolve_name(action) if isinstance(action, str) else action)(resolved(config))
        sys.exit(1 if result is False else 0)

    refuse_hydra_arguments(rest)
    variables = {"HYDRA_FULL_ERROR": "1"}  # without it, Hydra would print every error in its own way
    if ours.config_dir:
        if not (folder := ours.config_dir.expanduser().resolve()).is_dir():
            raise InputError(f"The config folder {folder} does not exist.")
        sys.argv.insert(1, f"--config-dir={folder}")
        variables[OWN_FOLDER] = str(folder)
    with environment(variables), as_input_errors():
        register_preset_searches()
        if only_shows and command.config == conf_table("task_keys")["tuned"]["primary"]:
            _show_what_would_run(rest)
        hydra.main(str(CONF), command.config)(run)()


def _show_what_would_run(arguments: Sequence[str]) -> None:
    """Give Hydra the overrides that `Sweep` would add, unless the primary config is the user's own."""
    is_own = any(each.startswith(("--config-name", "-cn")) for each in arguments)
    typed = [each for each in arguments if "=" in each and not each.startswith("-")]
    if typed and not is_own and not any(each.is_sweep_override() for each in parsed(typed)):
        place = sys.argv.index(typed[0])
        sys.argv[place:place] = drop_tuned_settings(typed, {})
