"""What later commands on a run folder must repeat."""

import hashlib
import json
import re
from typing import Any

from optuna.distributions import BaseDistribution

from knowsweep.engine.survey import modules_in
from knowsweep.engine.sweep import Base, Sweep, resolved
from knowsweep.secrets import refuse_secrets
from knowsweep.settings import Config, flatten

# These change how a run goes, not what its trials give.
_FREE_TO_CHANGE = re.compile(
    r"(out|workers|wandb|cluster|limits|experiment|search\.(trials|minutes|spaces)|teacher\.limits"
    r"|backbone\.(batch_gb|cpus|gpus))(\.|$)"
)
# A manifest that lacks one of these keys means this value.
_IMPLIED = {
    "search.sampler": "tpe",
    "search.prune": 0,
    "save_edits": False,
    "backbone.weights": "safetensors",
    "editor.scale_rank": True,
    "editor.scale_alpha": True,
    "editor.random_profile": None,
    "mode": "single",
    "sequence.step": 1,
    "sequence.checkpoints": 5,
    "drift.text": None,
    "drift.passages": 32,
    "drift.questions": None,
    "drift.question_limit": 100,
}


def identity(sweep: Sweep) -> tuple[dict[str, Config], set[str]]:
    """Two sections of the manifest, and the classes that the sweep names.

    The checksum covers every point; the rest lets a change be named.
    """
    checksum, classes = hashlib.sha256(b"[["), set[str]()
    for index, point in enumerate(sweep):
        config = point.config()
        refuse_secrets(config)
        classes.update(classes_in(config, point.base))
        checksum.update(
            b", " * (index > 0) + json.dumps(_binding(config, point.base), sort_keys=True).encode()
        )
    checksum.update(b"]]")

    first = _binding(sweep[0].config(), sweep[0].base)
    swept = {key: list(dict.fromkeys(label for label, _ in axis)) for key, axis in sweep.axes.items()}
    presets: dict[str, Any] = {}
    for base in sweep.bases.values():
        name = " ".join(f"{key}={label}" for key, label in base.presets.items())
        settings = _binding(resolved(base.composed), base) if name else {}
        presets |= {
            f"{key} (with {name})": value
            for key, value in settings.items()
            if key not in swept and value != first.get(key)
        }
    settings = first | swept | {"the grid's checksum": checksum.hexdigest()}
    return {"settings": settings, "presets": presets}, classes


def classes_in(config: Config, base: Base) -> list[str]:
    """Those that a search may choose included."""
    choices = (
        {key: choice} for key, each in (base.space or {}).items() for choice in getattr(each, "choices", ())
    )
    return [str(name) for each in (config, *choices) for name in modules_in(each)]


def _binding(config: Config, base: Base) -> dict[str, Any]:
    return {
        key: value
        for key, value in flatten(config).items()
        if not _FREE_TO_CHANGE.match(key) and (key, value) not in _IMPLIED.items()
    } | {key: _bounds(distribution) for key, distribution in (base.space or {}).items()}


def _bounds(distribution: BaseDistribution) -> dict[str, Any]:
    names = ("choices", "low", "high", "log")
    return {name: value for name in names if (value := getattr(distribution, name, None))}
