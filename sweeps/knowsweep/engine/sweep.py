"""From Hydra overrides to the points of a grid. Hydra's objects go no further."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from typing import Any

from hydra.core.override_parser.types import Override, ValueType
from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf

from knowsweep.engine.defaults import begun_under_version_1, untuning
from knowsweep.engine.options import MAX_TRIALS
from knowsweep.engine.overrides import Compose, Lenient, parsed
from knowsweep.engine.space import Space, choices, require_known, searchable, space_of
from knowsweep.errors import InputError, alternatives
from knowsweep.report.experiment import VARIANT, Experiment
from knowsweep.settings import Config


def resolved(config: DictConfig) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return dict(plain)


def with_settings(config: dict[str, Any], settings: Config) -> dict[str, Any]:
    """Sets each dotted name in `config`, whether or not it was there."""
    for name, value in settings.items():
        *sections, key = name.split(".")
        reduce(lambda node, section: node.setdefault(section, {}), sections, config)[key] = value
    return config


@dataclass(frozen=True)
class Base:
    """One combination of presets, shared by the points that differ from it only in plain values."""

    presets: Config  # those that the grid varies
    overrides: list[str]
    composed: DictConfig
    space: Space | None  # None without a search


@dataclass(frozen=True)
class Point:
    """One combination of the grid. With a search, it is one study."""

    swept: Config  # as typed
    base: Base
    values: Config
    shared: Config  # see `Sweep.shared`

    def trial_config(self, changes: Config | None = None) -> dict[str, Any]:
        return with_settings(self.config(changes), self.shared)

    def config(self, changes: Config | None = None) -> dict[str, Any]:
        # Every point of a base sets the same keys, so without further changes it needs no copy.
        config = deepcopy(self.base.composed) if changes else self.base.composed
        for key, value in {**self.values, **(changes or {})}.items():
            OmegaConf.update(config, key, value, merge=False)
        return resolved(config)


class Sweep:
    """Comma lists make a grid. So do `choice` and `range`, unless there is a search for them to join.

    Hydra takes 60 ms to compose, so it does so once for each combination of presets.
    """

    def __init__(self, arguments: Sequence[str], compose: Compose) -> None:
        overrides = [each for each in parsed(arguments) if not each.is_hydra_override()]
        self.typed = {each.key_or_group for each in overrides}
        self.experiment = experiment = _experiment(overrides, compose)
        if experiment:
            own = [each for each in parsed(experiment.overrides()) if each.key_or_group not in self.typed]
            overrides = own + overrides
        fixed = [str(each.input_line) for each in overrides if not each.is_sweep_override()]
        sweeps = [each for each in overrides if each.is_sweep_override()]
        lenient = Lenient(compose, fixed)
        compose = _once(lenient)
        first = compose(_first_point(overrides))
        # What every trial is given beyond its config. It follows from the whole sweep, and from its folder.
        self.shared: dict[str, Any] = {}
        is_earlier = begun_under_version_1(first)
        if is_earlier:
            self.shared["protocol_version"] = 1
            if first.get("prompt_format") == "auto":
                fixed.append("prompt_format=plain")
        searched = [each for each in sweeps if _is_searched(each, first)]
        grid = [each for each in sweeps if each not in searched]

        self.axes = {each.key_or_group: choices(each) for each in grid}
        if len(self) > MAX_TRIALS:
            raise InputError(f"The grid has {len(self)} points, over the limit of {MAX_TRIALS}.")
        starts = {key: axis[0][0] for key, axis in self.axes.items()}
        pinned = [each.key_or_group for each in overrides if each not in searched]

        def base(presets: Config) -> Base:
            lines = fixed + [_line(each, {**starts, **presets}[each.key_or_group]) for each in grid]
            composed, own = compose(lines), []
            if experiment and (own := self._variant(experiment, composed.get(VARIANT))):
                lines += [str(each.input_line) for each in own]
                composed = compose(lines)
            paths = [value for _, value in self.axes.get("backbone.path", ())]
            if "editor" in composed and not is_earlier and (dropped := untuning(lines, paths)):
                with suppress(
                    ConfigCompositionException
                ):  # a config of the user's own may have no such groups
                    composed, lines = compose(lines + dropped), lines + dropped
            held = pinned + [each.key_or_group for each in own]
            space = space_of(resolved(composed), searched, held) if composed.get("search") else None
            return Base(presets, lines, composed, space)

        probe = base({}).composed
        self._presets = [key for key, axis in self.axes.items() if not _is_plain(key, axis, probe)]
        self.bases = {
            labels: base(dict(zip(self._presets, labels, strict=True)))
            for labels in product(*([label for label, _ in self.axes[key]] for key in self._presets))
        }
        lenient.require_all_used([base.composed for base in self.bases.values()])
        self._check_search(searched)

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def __getitem__(self, index: int) -> Point:
        """The last axis varies fastest."""
        chosen = {}
        for key, axis in reversed(self.axes.items()):
            index, position = divmod(index, len(axis))
            chosen[key] = axis[position]
        swept = {key: chosen[key][0] for key in self.axes}
        values = {key: value for key, (_, value) in chosen.items() if key not in self._presets}
        return Point(swept, self.bases[tuple(swept[key] for key in self._presets)], values, self.shared)

    def __iter__(self) -> Iterator[Point]:
        return map(self.__getitem__, range(len(self)))

    def repeats(self) -> set[int]:
        """The points that list a value for the second time, as in `seed=0,1,0`."""
        firsts = []
        for axis in self.axes.values():
            first_at = {label: position for position, (label, _) in reversed(list(enumerate(axis)))}
            firsts.append([first_at[label] == position for position, (label, _) in enumerate(axis)])
        return {index for index, flags in enumerate(product(*firsts)) if not all(flags)}

    def change(self, key: str, value: object) -> None:
        """Change a setting in every point that has it."""
        for base in self.bases.values():
            if OmegaConf.select(base.composed, key) is not None:
                OmegaConf.update(base.composed, key, value)

    def _variant(self, experiment: Experiment, name: str | None) -> list[Override]:
        if experiment.variants and name not in experiment.variants:
            raise InputError(f"There is no variant {name}. {alternatives(str(name), experiment.variants)}")
        own = parsed(experiment.variants.get(name or "", ()))
        for override in own:
            if override.key_or_group in self.typed:
                raise InputError(f"The variant {name} sets {override.input_line}. Leave that setting out.")
        return own

    def _check_search(self, searched: Sequence[Override]) -> None:
        studies = [base for base in self.bases.values() if base.space is not None]
        if searched and len(studies) < len(self.bases):
            raise InputError(f"{searched[0].input_line} needs a search to draw from it. Add search=custom.")
        require_known(searched, [key for base in studies for key in searchable(resolved(base.composed))])
        if studies and not any(base.space for base in studies):
            raise InputError(
                "The search has nothing to vary. Add a range, such as 'editor.alpha=interval(2,64)'."
            )


_SEARCHABLE = (ValueType.CHOICE_SWEEP, ValueType.RANGE_SWEEP, ValueType.INTERVAL_SWEEP)


def _once(compose: Compose) -> Compose:
    """The same lines give the very same config."""
    composed = cache(lambda lines: compose(list(lines)))
    return lambda lines: composed(tuple(lines))


def _first_point(overrides: Sequence[Override]) -> list[str]:
    """A preset may lack a key that the search varies, so what a search could take is left out."""
    return [
        _line(each, choices(each)[0][0]) if each.is_sweep_override() else str(each.input_line)
        for each in overrides
        if each.value_type not in _SEARCHABLE
    ]


def _experiment(overrides: Sequence[Override], compose: Compose) -> Experiment | None:
    if any(each.key_or_group == "experiment" and each.is_sweep_override() for each in overrides):
        raise InputError("Run one experiment at a time.")
    # Only what shapes the experiment: other settings may exist only in the presets of its grid.
    own = [each for each in overrides if each.key_or_group.partition(".")[0] == "experiment"]
    section = compose(_first_point(own)).get("experiment")
    return Experiment.parse(resolved(section), "experiment") if section else None


def _is_searched(override: Override, config: DictConfig) -> bool:
    is_preset = isinstance(
        OmegaConf.select(config, override.key_or_group, throw_on_missing=False), DictConfig
    )
    searching = config.get("search") is not None
    return override.is_interval_sweep() or (
        searching and override.value_type in _SEARCHABLE and not is_preset
    )


def _is_plain(key: str, axis: Sequence[tuple[str, Any]], first: DictConfig) -> bool:
    """Whether the axis only sets a value, in which case `first` holds its first one. A preset may be null."""
    value = axis[0][1]
    merges = any(isinstance(each, dict) for _, each in axis)
    return (
        key != VARIANT
        and not merges
        and (value is not None or "." in key)
        and bool(OmegaConf.select(first, key) == value)
    )


def _line(override: Override, label: str) -> str:
    return f"{override.get_key_element()}={label}"
