"""Typed settings: where plain config data is checked and Hydra's objects stop."""

import pkgutil
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from knowsweep.errors import InputError, alternatives
from knowsweep.presets import preset_files, presets, read_yaml

type Config = Mapping[str, Any]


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
                lines.append(f"{key}{value}: {_reason(cls, fault)}")
            raise InputError("\n".join(lines)) from None


def _reason(kind: type[BaseModel], fault: Mapping[str, Any]) -> str:
    if fault["type"] == "literal_error" and (names := re.findall(r"'(\w+)'", fault["ctx"]["expected"])):
        return f"not a choice. {alternatives(str(fault['input']), names)}"
    if fault["type"] == "extra_forbidden":
        section: Any = kind
        for part in fault["loc"][:-1]:
            section = getattr(getattr(section, "model_fields", {}).get(part), "annotation", None)
        known = getattr(section, "model_fields", None)
        hint = alternatives(str(fault["loc"][-1]), known) if known else ""
        return f"there is no such setting. {hint}".strip()
    return str(fault["msg"]).removeprefix("Value error, ")


def preset(group: str, name: str) -> dict[str, Any]:
    """Read a preset for the Python API. Hydra is needed only if the preset extends another."""
    if name not in presets(group):
        raise InputError(f"There is no {group} {name}. {alternatives(name, presets(group))}")
    settings = read_yaml(preset_files(group)[name]) or {}
    if "defaults" in settings:
        settings = pkgutil.resolve_name("knowsweep.config.composition.compose_preset")(group, name)
    return dict(settings)


def flatten(config: Config, prefix: str = "") -> dict[str, Any]:
    """Put nested settings under their dotted names."""
    flat = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def is_within(key: str, sections: Iterable[str]) -> bool:
    """Tell whether a dotted name is one of `sections`, or lies inside one."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)
