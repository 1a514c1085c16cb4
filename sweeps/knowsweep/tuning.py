"""Whether the settings in `conf/tuned` were found for the model that a path names."""

import json
import re
from contextlib import suppress
from pathlib import Path

from knowsweep.presets import presets
from knowsweep.settings import preset


def is_copy_of(backbone: str, path: str) -> bool:
    """For a path given beside a backbone preset: true unless its hub id or its config.json says otherwise."""
    if backbone not in presets("tuned/shapes"):
        return True
    with suppress(OSError, ValueError):  # the task reports a model that it cannot read
        config = json.loads((Path(path).expanduser() / "config.json").read_bytes())
        return all(config.get(key) == value for key, value in preset("tuned/shapes", backbone).items())
    is_hub_id = re.fullmatch(r"\w[\w.-]*/[\w.-]+", path)
    return not is_hub_id or preset("backbone", backbone)["path"] in (path, "???")
