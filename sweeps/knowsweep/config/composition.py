"""Composes presets with Hydra, and turns its complaints into one line that offers the near miss."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from knowsweep.errors import InputError, alternatives
from knowsweep.presets import conf_table, folders, groups, presets
from knowsweep.settings import flatten


def resolved(config: DictConfig) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return dict(plain)


def unresolved(config: DictConfig, prefix: str = "") -> dict[str, Any]:
    """Flatten a config, leaving its interpolations and missing values as they are written."""
    plain: Any = OmegaConf.to_container(config)
    return flatten(plain, prefix)


def compose_preset(group: str, name: str) -> Any:
    """Compose one preset with those that it extends. A Hydra that is already running is set aside."""
    running = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        path = [f"file://{each.resolve()}" for each in folders()]
        with as_input_errors(), hydra.initialize_config_search_path(path):
            return OmegaConf.to_container(hydra.compose(overrides=[f"+{group}@preset='{name}'"]).preset)
    finally:
        GlobalHydra.instance().hydra = running


def register_preset_searches() -> None:
    """Make `search=NAME` short for `search=auto editor=NAME`, for every editor preset."""
    group, search = itemgetter("group", "search")(conf_table("task_keys")["preset_searches"])
    for name in set(presets(group)) - set(presets("search")):
        node = {"defaults": [search, {f"override /{group}": name}]}
        ConfigStore.instance().store(name, node, group="search", package="_global_", replace=True)


@contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(_in_one_line(error)) from None


def _in_one_line(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"There is no {group} {name}. {alternatives(name, error.options)}"
    if isinstance(error, MissingMandatoryValue):
        return f"Give {error.full_key} a value, as {error.full_key}=…"
    if isinstance(error, OverrideParseException):
        return f"Cannot read {error.override}. Write key=value, and quote text: 'key=\"some text\"'."
    if first_line.startswith("Ambiguous value for argument"):
        return f"{first_line}. Add -m to sweep over the values, or quote them as one."
    beside = getattr(error.__cause__, "parent_node", None)
    if beside is not None and (found := re.match(r"Could not override '([^']+)'", first_line)):
        wrong = str(getattr(error.__cause__, "full_key", ""))
        section, rest = wrong[: wrong.rfind(".") + 1], found[1].removeprefix(wrong)
        known = {section + str(key) for key in beside} - {"hydra"} | set(() if section else groups())
        hint = alternatives(wrong, sorted(known)).replace("?", f"{rest}?")
        return f"There is no setting {found[1]} here. {hint}"
    return " ".join(str(error).partition("\nConfig search path")[0].split())
