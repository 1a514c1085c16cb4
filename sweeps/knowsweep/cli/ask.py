"""`knowsweep ask`: hands a saved file to the task that wrote it."""

import pkgutil
from pathlib import Path

from safetensors import SafetensorError, safe_open

from knowsweep.errors import InputError
from knowsweep.presets import conf_table
from knowsweep.settings import Config, flatten, is_within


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
    _refuse_unused(config, labels[0], given[0])
    pkgutil.resolve_name(config["answerers"][labels[0]])({**config, "edit": given[0], "model": given[0]})


def _refuse_unused(config: Config, label: str, file: str) -> None:
    kinds, defaults = conf_table("task_keys")["saved_files"], flatten(conf_table("ask"))
    if label not in kinds:
        return
    kind, own = kinds[label]["kind"], kinds[label]["settings"]
    foreign = {name for each in kinds.values() for name in each["settings"]} - set(own)
    for key, value in flatten(config).items():
        if is_within(key, foreign) and value != defaults.get(key):
            takes = f"That takes {', '.join(own)} or questions."
            raise InputError(f"{key} has no effect, since {file} is {kind}. {takes}")
