"""Reads Hydra's overrides, and decides which of them each combination of presets gets."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import ConfigCompositionException, OverrideParseException
from omegaconf import DictConfig, OmegaConf

from knowsweep.errors import InputError, alternatives
from knowsweep.presets import conf_table
from knowsweep.runs.folder import literal
from knowsweep.tuning import is_copy_of

type Compose = Callable[[list[str]], DictConfig]


def parsed(arguments: Sequence[str]) -> list[Override]:
    return list(OverridesParser.create().parse_overrides(list(arguments)))


def as_text(argument: str) -> str:
    """Quote the value of a setting that holds prose, unless the user has quoted it or given a list."""
    key, equals, value = argument.partition("=")
    if (
        not equals
        or key not in conf_table("task_keys")["prose"]
        or value == "null"
        or value[:1] + value[-1:] in ("[]", "''", '""')
    ):
        return argument
    return f"{key}={QuotedString(literal(value), Quote.single).with_quotes()}"


def sets_one_value(argument: str) -> bool:
    """Tell whether an argument gives a nested setting a single value."""
    if not re.match(r"(?!hydra\.)\w+\.[\w.]+=", argument):
        return False
    try:
        return not parsed([argument])[0].is_sweep_override()
    except OverrideParseException:  # Hydra will say why
        return False


class OptionalOverrides:
    """Composes without the `fixed` settings that the presets lack, as `editor=ft` lacks `editor.rank`."""

    def __init__(self, compose: Compose, fixed: Sequence[str]) -> None:
        self._compose, self.compose = compose, cache(self._without_absent)  # the same lines give one object
        self._keys = {line: line.partition("=")[0] for line in fixed if sets_one_value(line)}
        self._dropped: set[str] = set()

    def _without_absent(self, *lines: str) -> DictConfig:
        try:
            return self._compose(list(lines))
        except ConfigCompositionException:
            known = _names(self._compose([line for line in lines if line not in self._keys]))
        absent = {line for line, key in self._keys.items() if key not in known}
        self._dropped |= absent
        return self._compose([line for line in lines if line not in absent])

    def require_all_used(self, configs: Sequence[DictConfig]) -> None:
        known = sorted({name for config in configs for name in _names(config)})
        for key in sorted(self._keys[line] for line in self._dropped):
            if key not in known:
                beside = [name for name in known if name.startswith(key.partition(".")[0])] or known
                raise InputError(f"There is no setting {key} here. {alternatives(key, beside)}")


def drop_tuned_settings(lines: Sequence[str], axes: Mapping[str, Sequence[tuple[str, Any]]]) -> list[str]:
    """Make the overrides that drop the settings tuned for a preset, if its path names another model.

    The models of one grid all start from the same settings, so one such path among `axes` is enough.
    """
    tuned = conf_table("task_keys")["tuned"]
    typed = {each.get_key_element().lstrip("+~"): each.value() for each in parsed(lines)}
    if tuned["path"] not in typed:
        return []
    name = str(typed[tuned["preset"]]) if tuned["preset"] in typed else None
    paths = [value for _, value in axes.get(tuned["path"], ())] or [typed[tuned["path"]]]
    if all(is_copy_of(name, path.text if isinstance(path, QuotedString) else str(path)) for path in paths):
        return []
    return [f"~{group}" for group in tuned["groups"] if group not in typed]


def _names(node: object, prefix: str = "") -> set[str]:
    """List the dotted names of a config's settings, and of the sections that hold them."""
    node = OmegaConf.to_container(node) if isinstance(node, DictConfig) else node
    children = node.items() if isinstance(node, dict) else ()
    return {name for key, child in children for name in (f"{prefix}{key}", *_names(child, f"{prefix}{key}."))}
