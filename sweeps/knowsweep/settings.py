"""Typed settings: where plain config data is checked and Hydra's objects stop."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from knowsweep.errors import InputError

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


def flatten(config: Config, prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted names."""
    flat = {}
    for key, value in config.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat
