"""Typed settings: where plain config data is checked and Hydra's objects stop."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from knowsweep.errors import InputError, alternatives

Config = Mapping[str, Any]

_PACKAGE = Path(__file__).parent
# A wheel holds `conf` inside the package; a checkout holds it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, config: Config, section: str = "") -> Self:
        """Validate `config`, naming every bad key as the user would type it."""
        try:
            return cls.model_validate(config)
        except ValidationError as error:
            lines = []
            for fault in error.errors():
                key = ".".join(str(part) for part in (section, *fault["loc"]) if part != "")
                value = "" if isinstance(fault["input"], Mapping) else f"={fault['input']}"
                lines.append(f"{key}{value}: {fault['msg'].removeprefix('Value error, ')}")
            raise InputError("\n".join(lines)) from None


def presets(group: str) -> list[str]:
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))


def preset(group: str, name: str) -> dict[str, Any]:
    """A flat preset with those that it extends, for use without Hydra."""
    if name not in presets(group):
        raise InputError(f"There is no {group} {name}. {alternatives(name, presets(group))}")
    settings = yaml.safe_load((CONF / group / f"{name}.yaml").read_bytes())
    parents = [preset(group, parent) for parent in settings.pop("defaults", []) if parent != "_self_"]
    return {key: value for each in [*parents, settings] for key, value in each.items()}


def flatten(config: Config, prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted names."""
    flat = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
