"""Expands Hydra overrides into the points of a grid. Hydra's objects go no further."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

from hydra.core.override_parser.types import Override, ValueType
from hydra.errors import ConfigCompositionException
from omegaconf import DictConfig, OmegaConf

from knowsweep.config.composition import resolved, unresolved
from knowsweep.config.overrides import Compose, OptionalOverrides, drop_tuned_settings, parsed
from knowsweep.config.schema import RunLocation
from knowsweep.config.space import choices, require_known, searchable, space_of
from knowsweep.errors import InputError, alternatives
from knowsweep.report.experiment import VARIANT, Experiment
from knowsweep.runs.migrations import Migration
from knowsweep.search.settings import MAX_TRIALS
from knowsweep.search.space import Space
from knowsweep.settings import Config


def with_settings(config: dict[str, Any], settings: Config) -> dict[str, Any]:
    """Set each dotted name in `config`, whether or not it was there."""
    for name, value in settings.items():
        *sections, key = name.split(".")
        reduce(lambda node, section: node.setdefault(section, {}), sections, config)[key] = value
    return config


@dataclass(frozen=True)
class Composition:
    """One combination of presets, shared by the points that differ from it only in plain values."""

    presets: Config  # those that the grid varies
    overrides: list[str]
    config: DictConfig
    space: Space | None  # None without a search


@dataclass(frozen=True)
class Point:
    """One combination of the grid. With a search, it is one study."""

    swept: Config  # as typed
    composition: Composition
    values: Config
    shared: Config  # see `Sweep.shared`

    def trial_config(self, changes: Config | None = None) -> dict[str, Any]:
        return with_settings(self.config(changes), self.shared)

    def config(self, changes: Config | None = None) -> dict[str, Any]:
        # Every point of a composition sets the same keys, so without further changes it needs no copy.
        config = deepcopy(self.composition.config) if changes else self.composition.config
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
            for each in overrides:
                if each.key_or_group == experiment.rows and not each.is_sweep_override():
                    self.experiment = experiment.model_copy(update={"only_row": each.get_value_string()})
        fixed = [str(each.input_line) for each in overrides if not each.is_sweep_override()]
        sweeps = [each for each in overrides if each.is_sweep_override()]
        optional = OptionalOverrides(compose, fixed)
        first = optional.compose(*_first_point(overrides))
        out = OmegaConf.select(first, "out", throw_on_resolution_failure=False)
        self.migration = Migration(RunLocation.parse({"out": out}).folder() if out else None)
        fixed += self.migration.overrides(first.get, {each.key_or_group for each in overrides})
        # What every trial is given beyond its config. It follows from the whole sweep, and from its folder.
        self.shared: dict[str, Any] = {"protocol_version": 1} if self.migration.is_protocol_1 else {}
        searched = [each for each in sweeps if _is_searched(each, first)]
        grid = [each for each in sweeps if each not in searched]

        self.axes = {each.key_or_group: choices(each) for each in grid}
        if len(self) > MAX_TRIALS:
            raise InputError(f"The grid has {len(self)} points, over the limit of {MAX_TRIALS}.")
        starts = {key: axis[0][0] for key, axis in self.axes.items()}
        pinned = [each.key_or_group for each in overrides if each not in searched]

        def composition(presets: Config) -> Composition:
            lines = fixed + [_line(each, {**starts, **presets}[each.key_or_group]) for each in grid]
            composed, own = optional.compose(*lines), []
            if experiment and (own := self._variant(experiment, composed.get(VARIANT))):
                lines += [str(each.input_line) for each in own]
                composed = optional.compose(*lines)
            if not self.migration.is_protocol_1 and (dropped := drop_tuned_settings(lines, self.axes)):
                with suppress(ConfigCompositionException):  # a user's own config may have no such groups
                    composed, lines = optional.compose(*lines, *dropped), lines + dropped
            for key, value in self.migration.changes(unresolved(composed), self.typed, presets).items():
                OmegaConf.update(composed, key, value)
            held = pinned + [each.key_or_group for each in own]
            space = space_of(resolved(composed), searched, held) if composed.get("search") else None
            return Composition(presets, lines, composed, space)

        probe = composition({}).config
        self._presets = [key for key, axis in self.axes.items() if not _is_plain(key, axis, probe)]
        self.compositions = {
            labels: composition(dict(zip(self._presets, labels, strict=True)))
            for labels in product(*([label for label, _ in self.axes[key]] for key in self._presets))
        }
        optional.require_all_used([composition.config for composition in self.compositions.values()])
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
        labels = tuple(swept[key] for key in self._presets)
        return Point(swept, self.compositions[labels], values, self.shared)

    def __iter__(self) -> Iterator[Point]:
        return map(self.__getitem__, range(len(self)))

    def _variant(self, experiment: Experiment, name: str | None) -> list[Override]:
        if experiment.variants and name not in experiment.variants:
            raise InputError(f"There is no variant {name}. {alternatives(str(name), experiment.variants)}")
        own = parsed(experiment.variants.get(name or "", ()))
        for override in own:
            if override.key_or_group in self.typed:
                raise InputError(f"The variant {name} sets {override.input_line}. Leave that setting out.")
        return own

    def _check_search(self, searched: Sequence[Override]) -> None:
        studies = [each for each in self.compositions.values() if each.space is not None]
        if searched and len(studies) < len(self.compositions):
            raise InputError(f"{searched[0].input_line} needs a search to draw from it. Add search=custom.")
        require_known(searched, [key for each in studies for key in searchable(resolved(each.config))])
        if studies and not any(composition.space for composition in studies):
            raise InputError(
                "The search has nothing to vary. Add a range, such as 'editor.alpha=interval(2,64)', "
                "or give the editor's preset a search_space."
            )


_SEARCHABLE = (ValueType.CHOICE_SWEEP, ValueType.RANGE_SWEEP, ValueType.INTERVAL_SWEEP)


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
    is_preset = isinstance(OmegaConf.select(config, override.key_or_group), DictConfig)
    searching = config.get("search") is not None and not is_preset
    return override.is_interval_sweep() or (searching and override.value_type in _SEARCHABLE)


def _is_plain(key: str, axis: Sequence[tuple[str, Any]], first: DictConfig) -> bool:
    """Tell whether the axis only sets a value, so that `first` holds its first one. A preset may be null."""
    value = axis[0][1]
    merges = any(isinstance(each, dict) for _, each in axis)
    may_be_plain = key != VARIANT and not merges and (value is not None or "." in key)
    return may_be_plain and bool(OmegaConf.select(first, key) == value)


def _line(override: Override, label: str) -> str:
    return f"{override.get_key_element()}={label}"
