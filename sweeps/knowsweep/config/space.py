"""Turns Hydra's sweep grammar into a search space, and a search's parameters back into settings."""

from collections.abc import Collection, Sequence
from copy import deepcopy
from itertools import islice
from typing import Any

from hydra.core.override_parser.types import Glob, IntervalSweep, Override, Transformer
from hydra.errors import HydraException

from knowsweep.config.overrides import parsed
from knowsweep.errors import InputError, alternatives
from knowsweep.presets import presets
from knowsweep.search.settings import MAX_TRIALS, SearchSettings
from knowsweep.search.space import Space, choice_of, interval_of
from knowsweep.settings import Config, flatten


def space_of(config: Config, searched: Sequence[Override], pinned: Collection[str]) -> Space:
    """Take the preset's space, less what the command line sets, plus what it sweeps in this config."""
    preset = flatten(SearchSettings.parse(config["search"], "search").space)
    lines = [f"{key}={sweep}" for key, sweep in preset.items() if key not in pinned and sweep is not None]
    try:
        overrides = parsed(lines)
    except HydraException as error:
        raise InputError(f"search.space holds something that is not a Hydra sweep: {error}") from None
    known = searchable(config)
    require_known(overrides, known)
    overrides += [override for override in searched if override.key_or_group in known]
    return {override.key_or_group: _distribution(override) for override in overrides}


def searchable(config: Config) -> list[str]:
    return [key for key in flatten(config) if not key.startswith("search.") and ".search_space." not in key]


def require_known(overrides: Sequence[Override], known: Collection[str]) -> None:
    for override in overrides:
        if (key := override.key_or_group) not in known:
            raise InputError(f"The search varies {key}, which this config lacks. {alternatives(key, known)}")


def choices(override: Override) -> list[tuple[str, Any]]:
    """List each value of a discrete sweep, as typed and as parsed."""
    override = deepcopy(override)
    sweep: Any = override.value()
    if isinstance(sweep, Glob):
        if not (names := sweep.filter(presets(override.key_or_group))):
            raise InputError(f"{override.input_line} matches no preset.")
        return [(name, name) for name in names]
    sweep.shuffle = False  # Hydra's shuffle is unseeded, so a resumed grid would number its trials anew
    pairs = zip(override.sweep_string_iterator(), override.sweep_iterator(Transformer.encode), strict=True)
    found = list(islice(pairs, MAX_TRIALS + 1))
    if len(found) > MAX_TRIALS:
        raise InputError(f"{override.input_line} has more than the limit of {MAX_TRIALS} values.")
    if not found:
        raise InputError(f"{override.input_line} has no values.")
    return [(label, _value_of(label) if _is_label(label) else value) for label, value in found]


def settings_from(params: Config) -> dict[str, Any]:
    """Make settings from Optuna's parameters, in which a list or mapping is held as its label."""
    return {key: _value_of(value) if _is_label(value) else value for key, value in params.items()}


def _distribution(override: Override) -> Any:
    sweep = override.value()
    if not override.is_sweep_override():
        raise InputError(f"search.space: {override.input_line} is not a choice, range or interval.")
    if isinstance(sweep, IntervalSweep):
        try:
            return interval_of(sweep.start, sweep.end, "log" in sweep.tags)
        except ValueError as error:
            raise InputError(f"{override.input_line}: {error}") from None
    # Optuna's storage keeps only scalars as they are.
    return choice_of([label if _is_label(label) else value for label, value in choices(override)])


def _is_label(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("[", "{"))


def _value_of(label: str) -> Any:
    return parsed([f"key={label}"])[0].value()
