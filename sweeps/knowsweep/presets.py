"""Finds presets and reads the tables in `conf`. `--help` needs this, so it imports little."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import yaml

_PACKAGE = Path(__file__).parent
# A wheel holds `conf` inside the package; a checkout holds it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
OWN_FOLDER = "KNOWSWEEP_CONFIG_DIR"


def folders() -> list[Path]:
    """List the config folders in Hydra's order: ours, then the user's."""
    return [CONF, *([Path(own).expanduser()] if (own := os.environ.get(OWN_FOLDER)) else [])]


def preset_files(group: str) -> dict[str, Path]:
    return {file.stem: file for folder in reversed(folders()) for file in (folder / group).glob("*.yaml")}


def presets(group: str) -> list[str]:
    return sorted(preset_files(group))


def groups() -> list[str]:
    return sorted({each.name for folder in folders() for each in folder.glob("*/")} - {"hydra", "tuned"})


def read_yaml(file: Path) -> Any:
    return yaml.load(file.read_bytes(), yaml.CSafeLoader)


@cache
def conf_table(name: str) -> Any:
    """Read one of the YAML files at the top of `conf`. Callers share the result, and never change it."""
    return read_yaml(CONF / f"{name}.yaml")
