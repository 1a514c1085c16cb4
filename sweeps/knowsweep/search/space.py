"""A search space: one of Optuna's distributions for each dotted setting name."""

import math
from typing import Any, cast

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

type Space = dict[str, BaseDistribution]
choice_of = CategoricalDistribution


def interval_of(low: Any, high: Any, log: bool) -> BaseDistribution:
    kind: Any = IntDistribution if isinstance(low, int) else FloatDistribution
    return cast(BaseDistribution, kind(low, high, log=log))


def bounds_of(distribution: BaseDistribution) -> dict[str, Any]:
    """Describe a distribution as a manifest holds it, without whatever is zero or false."""
    names = ("choices", "low", "high", "log")
    return {name: value for name in names if (value := getattr(distribution, name, None))}


def size(space: Space) -> float:
    """Count the points of a space, which may be infinitely many."""

    def count(distribution: BaseDistribution) -> float:
        if isinstance(distribution, IntDistribution):
            return distribution.high - distribution.low + 1
        if isinstance(distribution, CategoricalDistribution):
            return len(set(distribution.choices))
        return 1 if distribution.single() else math.inf

    return math.prod(map(count, space.values()))


def point_at(space: Space, share: float) -> dict[str, object]:
    """Go that share of the way through every distribution. A share lies in [0, 1)."""

    def value(facts: dict[str, Any]) -> object:
        if "choices" in facts:
            return facts["choices"][int(share * len(facts["choices"]))]
        return type(facts["low"])(facts["low"] + share * (facts["high"] - facts["low"]))

    return {key: value(vars(distribution)) for key, distribution in space.items()}


def extremes(distribution: BaseDistribution) -> list[object]:
    """List every choice, or both ends of an interval."""
    facts = vars(distribution)
    return list(facts["choices"]) if "choices" in facts else [facts["low"], facts["high"]]
