"""Tells whether the settings in `conf/tuned` were found for the model that a path names."""

import json
import re
from contextlib import suppress
from pathlib import Path

from knowsweep.presets import presets
from knowsweep.settings import preset

DEFAULT_BACKBONE = "smollm2-135m"  # as in conf/edit.yaml


def is_copy_of(backbone: str | None, path: str) -> bool:
    """Whoever names a preset beside the path is believed, unless its hub id or config.json says otherwise."""
    if backbone is None:
        return bool(path == preset("backbone", DEFAULT_BACKBONE)["path"])
    if backbone not in presets("tuned/shapes"):
        return True
    with suppress(OSError, ValueError):  # the task reports a model that it cannot read
        config = json.loads((Path(path).expanduser() / "config.json").read_bytes())
        return all(config.get(key) == value for key, value in preset("tuned/shapes", backbone).items())
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", path)
    return not is_hub_id or preset("backbone", backbone)["path"] in (path, "???")
