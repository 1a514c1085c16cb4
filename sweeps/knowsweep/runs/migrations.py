"""Lets run folders of earlier releases open and resume, by applying `conf/migrations.yaml`."""

import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from knowsweep.presets import conf_table
from knowsweep.runs.manifest import manifest_of
from knowsweep.settings import Config

VERSION_KEY = "the protocol's version"  # among a manifest's data, from protocol 2 on


def names_a_class(key: str) -> bool:
    return key == "task" or key.endswith("_target_")


def key_with(key: str, presets: Config) -> str:
    """Name, in a manifest, a setting's value under one combination of the presets that a grid varies."""
    return f"{key} (with {' '.join(f'{group}={label}' for group, label in presets.items())})"


def moved_classes(settings: Config) -> dict[str, str]:
    """Find the settings that name a class where it once was, and give each the present name."""
    moved = conf_table("migrations")["moved"]
    return {key: moved[name] for key, name in settings.items() if names_a_class(key) and str(name) in moved}


class Migration:
    """What a sweep must do differently in order to go on in a folder in which trials have run."""

    def __init__(self, folder: Path | None) -> None:
        stored = manifest_of(folder) if folder and (folder / "trials").exists() else {}
        self._table, text = conf_table("migrations"), json.dumps(stored)
        self._earlier_names = {new: old for old, new in self._table["moved"].items() if f'"{old}"' in text}
        self._bound = stored.get("settings", {}) | stored.get("presets", {})
        self.bound_keys = set(self._bound)
        self.is_protocol_1 = bool(stored) and VERSION_KEY not in stored.get("data", ())

    def overrides(self, value_of: Callable[[str], object], given: Collection[str]) -> list[str]:
        """Make the overrides that give settings the meaning that they had when the folder was begun."""
        table = self._table["protocol_1"].items() if self.is_protocol_1 else ()
        presets = [
            line
            for line, sign in self._table["former_presets"].items()
            if sign.items() <= self._bound.items() and line.partition("=")[0] not in given
        ]
        return presets + [
            f"{key}={then}" for key, each in table for now, then in each.items() if value_of(key) == now
        ]

    def changes(self, settings: Config, typed: Collection[str], presets: Config) -> dict[str, Any]:
        """Give moved classes their present names, and keep what the folder was begun with by default."""
        given = {key.partition(" ")[0] for key in (*self.bound_keys, *typed)}
        kept = [key for key in self._table["kept"] if self.bound_keys and key in settings.keys() - given]
        former = {
            key: then
            for key, then in self._table["former_defaults"].items()
            if key in settings.keys() - typed
            and self._bound.get(key_with(key, presets), self._bound.get(key)) == then
        }
        return moved_classes(settings) | former | {key: self._table["implied"][key] for key in kept}

    def as_stored(self, settings: Config) -> dict[str, Any]:
        """Put flat settings as the folder's manifest and checksum have them."""
        return {
            key: self._earlier_names.get(str(value), value) if names_a_class(key) else value
            for key, value in settings.items()
            if (key, value) not in self._table["implied"].items()
        }
