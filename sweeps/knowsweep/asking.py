"""`knowsweep ask`: hands a saved file to the task that wrote it."""

import pkgutil
from pathlib import Path

import yaml
from safetensors import SafetensorError, safe_open

from knowsweep.errors import InputError
from knowsweep.presets import CONF
from knowsweep.settings import Config, flatten

_QUESTION = ("question", "options", "answers")
# By the label in a file's metadata: what it is, and the settings that only some kinds of file take.
_KINDS = {
    "knowsweep_edit": ("a saved edit", ("prompt", "max_tokens")),
    "knowsweep_fusion": ("a fusion model", (*_QUESTION, "out", "semrep")),
    "knowsweep_student": ("a student", (*_QUESTION, "context", "teacher")),
}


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
    if labels[0] in _KINDS:
        _refuse_unused(config, labels[0], given[0])
    pkgutil.resolve_name(config["answerers"][labels[0]])({**config, "edit": given[0], "model": given[0]})


def _refuse_unused(config: Config, label: str, file: str) -> None:
    kind, own = _KINDS[label]
    foreign = {name for _, names in _KINDS.values() for name in names} - set(own)
    defaults = flatten(yaml.safe_load((CONF / "ask.yaml").read_bytes()))
    for key, value in flatten(config).items():
        if key.partition(".")[0] in foreign and value != defaults.get(key):
            raise InputError(
                f"{key} has no effect, since {file} is {kind}. That takes {', '.join(own)} or questions."
            )
