"""One command line, read by Hydra, in a form that can be given again on a cluster."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.types import RunMode

from knowsweep.engine.sweep import Sweep
from knowsweep.errors import InputError
from knowsweep.presets import CONF


class Invocation:
    """Valid only while Hydra is running."""

    def __init__(self, command: str, config_name: str, overrides: Sequence[str], multirun: bool) -> None:
        self.command, self.config_name, self.overrides, self.multirun = (
            command,
            config_name,
            overrides,
            multirun,
        )
        self._search_path = [each for each in overrides if each.startswith("hydra.searchpath=")]
        self.sweep = Sweep(overrides, lambda lines: hydra.compose(config_name, self._search_path + lines))

    @cached_property
    def config_folder(self) -> str | None:
        """The user's own, given by --config-dir."""
        sources = GlobalHydra.instance().config_loader().get_sources()
        if any(source.provider == "main" and Path(source.path) != CONF for source in sources):
            raise InputError("To submit with configs of your own, use --config-dir, not --config-path.")
        return next((source.path for source in sources if source.provider == "command-line"), None)

    def own_configs(self) -> dict[str, Path]:
        """The files of `config_folder` that the sweep reads, by their names in it."""
        if not self.config_folder:
            return {}
        loader = GlobalHydra.instance().config_loader()
        names = {
            f"{default.config_path.removesuffix('.yaml')}.yaml"
            for base in self.sweep.bases.values()
            for default in loader.compute_defaults_list(
                self.config_name, self._search_path + base.overrides, RunMode.RUN
            ).defaults
            if default.config_path
        }
        return {name: file for name in names if (file := Path(self.config_folder, name)).exists()}

    def on_ray(self, out: str, config_folder: str | None, autoscaling: bool) -> list[str]:
        """The arguments for a driver on the cluster's own head node."""
        parsed = OverridesParser.create().parse_overrides(list(self.overrides))
        kept = [
            str(each.input_line)
            for each in parsed
            if each.key_or_group.split(".")[0] not in ("out", "cluster")
        ]
        flags = ["-m"] * self.multirun + [f"--config-name={self.config_name}"]
        flags += [f"--config-dir={config_folder}"] if config_folder else []
        quoted = QuotedString(out.replace("${", r"\${"), Quote.single).with_quotes()
        where = ["cluster=ray", "cluster.address=auto"]
        if "task" in self.sweep[0].config():
            where += [f"cluster.autoscaling={autoscaling}", f"out={quoted}"]
        return [self.command, *flags, *kept, *where]
