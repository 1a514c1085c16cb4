"""Search spaces: from Hydra's sweep grammar to Optuna's distributions, and back to settings."""

import math
from collections.abc import Collection, Sequence
from copy import deepcopy
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Transformer
from hydra.errors import HydraException
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from knowsweep.engine.options import MAX_TRIALS, SearchSettings
from knowsweep.errors import InputError, alternatives
from knowsweep.settings import Config, flatten

type Space = dict[str, BaseDistribution]


def space_of(config: Config, searched: Sequence[Override], pinned: Collection[str]) -> Space:
    """The preset's space, less what the command line sets, plus what it sweeps that this config has."""
    preset = flatten(SearchSettings.parse(config["search"], "search").space)
    lines = [f"{key}={sweep}" for key, sweep in preset.items() if key not in pinned]
    try:
        overrides = OverridesParser.create().parse_overrides(lines)
    except HydraException as error:
        raise InputError(f"search.space holds something that is not a Hydra sweep: {error}") from None
    known = searchable(config)
    require_known(overrides, known)
    overrides += [override for override in searched if override.key_or_group in known]
    return {override.key_or_group: _distribution(override) for override in overrides}


def searchable(config: Config) -> list[str]:
    return [key for key in flatten(config) if not key.startswith("search.")]


def require_known(overrides: Sequence[Override], known: Collection[str]) -> None:
    for override in overrides:
        if (key := override.key_or_group) not in known:
            raise InputError(f"The search varies {key}, which this config lacks. {alternatives(key, known)}")


def choices(override: Override) -> list[tuple[str, Any]]:
    """Each value of a discrete sweep, as typed and as parsed."""
    override = deepcopy(override)
    sweep: Any = override.value()
    sweep.shuffle = False  # Hydra's shuffle is unseeded, so a resumed grid would number its trials anew
    pairs = zip(override.sweep_string_iterator(), override.sweep_iterator(Transformer.encode), strict=True)
    found = list(islice(pairs, MAX_TRIALS + 1))
    if len(found) > MAX_TRIALS:
        raise InputError(f"{override.input_line} has more than the limit of {MAX_TRIALS} values.")
    if not found:
        raise InputError(f"{override.input_line} has no values.")
    return [(label, _parsed(label) if _is_label(label) else value) for label, value in found]


def settings_from(params: Config) -> dict[str, Any]:
    """Settings from Optuna's parameters, in which a list or mapping is held as its label."""
    return {key: _parsed(value) if _is_label(value) else value for key, value in params.items()}


def size(space: Space) -> float:
    """How many points the space has, which may be infinite."""

    def count(distribution: BaseDistribution) -> float:
        if isinstance(distribution, IntDistribution):
            return distribution.high - distribution.low + 1
        if isinstance(distribution, CategoricalDistribution):
            return len(set(distribution.choices))
        return 1 if distribution.single() else math.inf

    return math.prod(map(count, space.values()))


def extremes(distribution: BaseDistribution) -> list[object]:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return [distribution.low, distribution.high]


def _distribution(override: Override) -> BaseDistribution:
    sweep = override.value()
    if not override.is_sweep_override():
        raise InputError(f"search.space: {override.input_line} is not a choice, range or interval.")
    if isinstance(sweep, IntervalSweep):
        kind: Any = IntDistribution if isinstance(sweep.start, int) else FloatDistribution
        try:
            distribution: BaseDistribution = kind(sweep.start, sweep.end, log="log" in sweep.tags)
            return distribution
        except ValueError as error:
            raise InputError(f"{override.input_line}: {error}") from None
    # Optuna's storage keeps only scalars as they are.
    return CategoricalDistribution(
        [label if _is_label(label) else value for label, value in choices(override)]
    )


def _is_label(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("[", "{"))


def _parsed(label: str) -> Any:
    return OverridesParser.create().parse_override(f"key={label}").value()
