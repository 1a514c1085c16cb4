"""From Hydra overrides to grid points and search spaces. Hydra's objects go no further than this file."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, Transformer, ValueType
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import ConfigDict, PositiveInt

from knowsweep.errors import InputError, alternatives
from knowsweep.settings import Config, Settings, flatten
from knowsweep.toolkit.files import digest

Compose = Callable[[list[str]], DictConfig]
MAX_TRIALS = 100_000
# These change how a run goes, not what its trials give.
_FREE_TO_CHANGE = (
    "out",
    "workers",
    "wandb.mode",
    "wandb.project",
    "wandb.entity",
    "search.trials",
    "backbone.batch_gb",
    "backbone.cpus",
    "backbone.gpus",
)


class SearchSettings(Settings):
    trials: PositiveInt
    startup_trials: PositiveInt = 10  # drawn at random before TPE takes over
    objective: str | None = None  # maximised; the task's first headline metric by default
    space: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    select: dict[str, Any] = {}  # noqa: RUF012 (what every trial of a search must say)
    final: dict[str, Any] = {}  # noqa: RUF012 (what changes when the winner is scored)


class WandbSettings(Settings):
    mode: Literal["offline", "online", "disabled"] = "offline"
    project: str = "knowsweep"
    entity: str | None = None


class RunSettings(Settings):
    model_config = ConfigDict(extra="ignore")  # the task's own keys lie beside these

    task: str
    out: str | None = None
    seed: int = 0
    workers: PositiveInt | None = None
    wandb: WandbSettings = WandbSettings()
    search: SearchSettings | None = None


@dataclass(frozen=True)
class Point:
    """One combination of the grid. With a search, it is one study."""

    swept: Config
    space: dict[str, BaseDistribution]
    composed: DictConfig

    def config(self, changes: Config | None = None) -> dict[str, Any]:
        changed = deepcopy(self.composed)
        for key, value in (changes or {}).items():
            OmegaConf.update(changed, key, value, merge=False)
        return resolved(changed)

    def values(self, params: Config) -> dict[str, Any]:
        """Settings from Optuna's parameters, in which a list or mapping is held as its label."""
        return {key: _value(value) if _is_label(value) else value for key, value in params.items()}


def resolved(config: DictConfig) -> dict[str, Any]:
    plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return dict(plain)


def expand(arguments: Sequence[str], compose: Compose) -> list[Point]:
    """Comma lists make a grid. So do `choice` and `range`, unless there is a search for them to join."""
    overrides = OverridesParser.create().parse_overrides(list(arguments))
    overrides = [each for each in overrides if not each.is_hydra_override()]
    fixed = [str(each.input_line) for each in overrides if not each.is_sweep_override()]
    sweeps = [each for each in overrides if each.is_sweep_override()]
    for each in sweeps:
        if not each.is_interval_sweep() and not any(True for _ in each.sweep_string_iterator()):
            raise InputError(f"{each.input_line} has no values.")

    first = compose(fixed + [_choices(each)[0] for each in sweeps if not each.is_interval_sweep()])
    searching = first.get("search") is not None
    searched = [
        each
        for each in sweeps
        if each.is_interval_sweep()
        or (
            searching
            and each.value_type in (ValueType.CHOICE_SWEEP, ValueType.RANGE_SWEEP)
            and not isinstance(OmegaConf.select(first, each.key_or_group), DictConfig)
        )
    ]
    if searched and not searching:
        raise InputError(f"{searched[0].input_line} needs a search to draw from it. Add search=custom.")
    grid = [each for each in sweeps if each not in searched]

    points = []
    for lines in _combinations(grid):
        composed = compose(fixed + list(lines))
        swept = {each.key_or_group: line.partition("=")[2] for each, line in zip(grid, lines, strict=True)}
        pinned = [each.key_or_group for each in overrides if each not in searched]
        points.append(Point(swept, _space(composed, searched, pinned) if searching else {}, composed))
    return points


def identity(points: Sequence[Point]) -> dict[str, Any]:
    """What later commands on a run folder must repeat."""
    configs = [
        {key: value for key, value in flatten(point.config()).items() if key not in _FREE_TO_CHANGE}
        | {key: _bounds(distribution) for key, distribution in point.space.items()}
        for point in points
    ]
    swept = {key: list(dict.fromkeys(point.swept[key] for point in points)) for key in points[0].swept}
    return configs[0] | swept | {"the grid's checksum": digest(configs)}


def _bounds(distribution: BaseDistribution) -> dict[str, Any]:
    return {
        name: value
        for name in ("choices", "low", "high", "log")
        if (value := getattr(distribution, name, None))
    }


def _choices(override: Override) -> list[str]:
    values = []
    for value in override.sweep_string_iterator():
        values.append(f"{override.get_key_element()}={value}")
        if len(values) > MAX_TRIALS:
            raise InputError(f"{override.input_line} has more than the limit of {MAX_TRIALS} values.")
    return values


def _combinations(grid: Sequence[Override]) -> list[tuple[str, ...]]:
    choices, size = [_choices(override) for override in grid], 1
    for values in choices:
        size *= len(values)
    if size > MAX_TRIALS:
        raise InputError(f"The grid has {size} points, over the limit of {MAX_TRIALS}.")
    return list(product(*choices))


def _space(
    composed: DictConfig, searched: Sequence[Override], pinned: Sequence[str]
) -> dict[str, BaseDistribution]:
    """The preset's space, less what the command line sets, plus what it sweeps."""
    config = resolved(composed)
    preset = flatten(SearchSettings.parse(config.pop("search"), "search").space)
    lines = [f"{key}={sweep}" for key, sweep in preset.items() if key not in pinned]
    try:
        overrides = [*OverridesParser.create().parse_overrides(lines), *searched]
    except HydraException as error:
        raise InputError(f"search.space holds something that is not a Hydra sweep: {error}") from None
    known = flatten(config)
    for override in overrides:
        if (key := override.key_or_group) not in known:
            raise InputError(f"The search varies {key}, which this config lacks. {alternatives(key, known)}")
    if not overrides:
        raise InputError(
            "The search has nothing to vary. Add a range, such as 'editor.alpha=interval(2,64)'."
        )
    return {override.key_or_group: _distribution(override) for override in overrides}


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
    labels = [line.partition("=")[2] for line in _choices(override)]
    values: list[Any] = list(override.sweep_iterator(Transformer.encode))
    # Optuna's storage keeps only scalars as they are.
    return CategoricalDistribution(
        [label if _is_label(label) else value for label, value in zip(labels, values, strict=True)]
    )


def _is_label(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("[", "{"))


def _value(label: str) -> Any:
    return OverridesParser.create().parse_override(f"key={label}").value()
