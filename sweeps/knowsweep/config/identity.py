"""Works out what later commands on a run folder must repeat."""

import hashlib
import json
from functools import cache, partial
from typing import Any

from knowsweep.config.composition import resolved
from knowsweep.config.sweep import Composition, Sweep
from knowsweep.presets import conf_table
from knowsweep.runs.manifest import CHECKSUM
from knowsweep.runs.migrations import key_with, names_a_class
from knowsweep.search.space import Space, bounds_of
from knowsweep.secrets import refuse_secrets
from knowsweep.settings import Config, flatten, is_within


def identity_of(sweep: Sweep) -> tuple[dict[str, Config], set[str]]:
    """Make two sections of the manifest, and list the classes that the sweep names.

    The checksum covers every point; the rest lets a change be named.
    """
    is_free = cache(partial(is_within, sections=conf_table("task_keys")["free_to_change"]))

    def bound(config: Config, composition: Composition) -> dict[str, Any]:
        settings = {key: value for key, value in flatten(config).items() if not is_free(key)}
        space = {key: bounds_of(each) for key, each in (composition.space or {}).items()}
        return sweep.migration.as_stored(settings) | space

    checksum, classes = hashlib.sha256(b"[["), set[str]()
    for index, point in enumerate(sweep):
        config = point.config()
        refuse_secrets(config)
        classes.update(classes_named(config, point.composition.space))
        text = json.dumps(bound(config, point.composition), sort_keys=True)
        checksum.update(b", " * (index > 0) + text.encode())
    checksum.update(b"]]")

    first = bound(sweep[0].config(), sweep[0].composition)
    swept = {key: list(dict.fromkeys(label for label, _ in axis)) for key, axis in sweep.axes.items()}
    presets = {
        key_with(key, each.presets): value
        for each in sweep.compositions.values()
        if each.presets
        for key, value in bound(resolved(each.config), each).items()
        if key not in swept and value != first.get(key)
    }
    return {"settings": first | swept | {CHECKSUM: checksum.hexdigest()}, "presets": presets}, classes


def classes_named(config: Config, space: Space | None = None) -> list[str]:
    """List the dotted names of the classes that a config calls for, or that a search may choose."""
    choices = [(key, one) for key, each in (space or {}).items() for one in getattr(each, "choices", ())]
    return [str(value) for key, value in [*flatten(config).items(), *choices] if names_a_class(key)]
