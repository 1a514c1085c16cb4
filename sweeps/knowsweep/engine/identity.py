"""What later commands on a run folder must repeat."""

import hashlib
import json
import re
from typing import Any

from optuna.distributions import BaseDistribution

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


def identity(sweep: Sweep) -> dict[str, Config]:
    """Two sections of the manifest. The checksum covers every point; the rest lets a change be named."""
    checksum = hashlib.sha256(b"[[")
    for index, point in enumerate(sweep):
        config = point.config()
        refuse_secrets(config)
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
    return {"settings": first | swept | {"the grid's checksum": checksum.hexdigest()}, "presets": presets}


def _binding(config: Config, base: Base) -> dict[str, Any]:
    return {
        key: value
        for key, value in flatten(config).items()
        if not _FREE_TO_CHANGE.match(key) and (key, value) not in _IMPLIED.items()
    } | {key: _bounds(distribution) for key, distribution in (base.space or {}).items()}


def _bounds(distribution: BaseDistribution) -> dict[str, Any]:
    names = ("choices", "low", "high", "log")
    return {name: value for name in names if (value := getattr(distribution, name, None))}
