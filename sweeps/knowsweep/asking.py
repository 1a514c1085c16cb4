"""`knowsweep ask`: hands a saved file to the task that wrote it."""

import pkgutil
from pathlib import Path

from safetensors import SafetensorError, safe_open

from knowsweep.errors import InputError
from knowsweep.settings import Config


def ask(config: Config) -> None:
    given = [str(config[key]) for key in ("edit", "model") if config[key] is not None]
    if len(given) != 1:
        raise InputError("Name one saved file to ask, as edit=FILE or model=FILE.")
    try:
        with safe_open(Path(given[0]).expanduser(), "numpy") as stored:
            labels = [label for label in stored.metadata() or {} if label in config["answerers"]]
    except (OSError, SafetensorError) as error:
        raise InputError(f"{given[0]} is not a saved edit or model: {error}") from None
    if not labels:
        raise InputError(f"{given[0]} is not a saved edit or model: knowsweep did not write it.")
    pkgutil.resolve_name(config["answerers"][labels[0]])({**config, "edit": given[0], "model": given[0]})
