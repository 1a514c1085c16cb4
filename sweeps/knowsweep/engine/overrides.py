"""Settings that only some presets of a sweep have, such as `editor.rank=8` beside `editor=lora,ft`."""

import re
from collections.abc import Callable, Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import ConfigCompositionException, OverrideParseException
from omegaconf import DictConfig, OmegaConf

from knowsweep.errors import InputError, alternatives

type Compose = Callable[[list[str]], DictConfig]


def parsed(arguments: Sequence[str]) -> list[Override]:
    return list(OverridesParser.create().parse_overrides(list(arguments)))


def sets_one_value(argument: str) -> bool:
    """Whether it gives a nested setting a single value."""
    if not re.match(r"(?!hydra\.)\w+\.[\w.]+=", argument):
        return False
    try:
        return not parsed([argument])[0].is_sweep_override()
    except OverrideParseException:  # Hydra will say why
        return False


class Lenient:
    """Composes without those of the `fixed` settings that the chosen presets lack."""

    def __init__(self, compose: Compose, fixed: Sequence[str]) -> None:
        self._compose = compose
        self._keys = {line: line.partition("=")[0] for line in fixed if sets_one_value(line)}
        self._dropped: set[str] = set()

    def __call__(self, lines: list[str]) -> DictConfig:
        try:
            return self._compose(lines)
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


def _names(config: DictConfig) -> set[str]:
    """Of its settings, and of the sections that hold them."""

    def below(node: object, prefix: str) -> set[str]:
        children = node.items() if isinstance(node, dict) else ()
        return {
            name for key, child in children for name in (f"{prefix}{key}", *below(child, f"{prefix}{key}."))
        }

    return below(OmegaConf.to_container(config), "")
