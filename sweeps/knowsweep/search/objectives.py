"""A search's objectives and bounds, and whether a partly scored trial can still deliver them."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from knowsweep.report.results import signed
from knowsweep.report.statistics import chance_of_positive_mean
from knowsweep.search.settings import SearchSettings

type Scores = Mapping[str, Sequence[float]]  # each metric's value for each case


class Objectives:
    """Signs turn every objective into one to maximise, and every bound into a floor."""

    def __init__(self, settings: SearchSettings, default: str) -> None:
        named = settings.objective or default
        objectives = [named] if isinstance(named, str) else named
        self.signs = dict(map(signed, objectives))
        self._bounds = [(name, 1, bound) for name, bound in settings.at_least.items()]
        self._bounds += [(name, -1, bound) for name, bound in settings.at_most.items()]
        self.metrics = list(dict.fromkeys([*self.signs, *(name for name, _, _ in self._bounds)]))
        self.headline = [*objectives, *self.metrics[len(self.signs) :]]

    def gains(self, values: Sequence[float]) -> tuple[float, ...]:
        return tuple(sign * value for sign, value in zip(self.signs.values(), values, strict=True))

    def violations(self, metrics: Mapping[str, float]) -> dict[str, float]:
        """Say by how much each bound is missed. Zero or less meets it."""
        return {
            f"{name} {'>=' if sign > 0 else '<='} {bound:g}": sign * (bound - metrics[name])
            for name, sign, bound in self._bounds
        }

    def chance(self, scores: Scores, rivals: Iterable[Scores], in_training: bool = False) -> float:
        """Bound from above the chance that the trial, run on all cases, would join `rivals` on the front.

        It must meet every bound, and beat each rival in some objective. A metric with no score for each case
        is given the benefit of the doubt. A trial `in_training` has scores for all cases, but they will
        change: its cases count as a sample of endless ones, and bounds do not apply yet.
        """

        def of_exceeding(name: str, sign: int, other: Sequence[float]) -> float:
            if name not in scores or not len(other):
                return 1.0
            differences = np.subtract(scores[name], other[: len(scores[name])])
            return chance_of_positive_mean(sign * differences, math.inf if in_training else len(other))

        chances = [1.0]
        for rival in rivals:
            ahead = (of_exceeding(name, sign, rival.get(name, ())) for name, sign in self.signs.items())
            chances.append(sum(ahead))
            # A score that always equals its bound meets it, hence the slack.
            chances += [
                of_exceeding(name, sign, [bound - sign * 1e-9] * len(rival.get(name, ())))
                for name, sign, bound in self._bounds
                if not in_training
            ]
        return min(chances)


def dominates(gains: Sequence[float], other: Sequence[float]) -> bool:
    """Tell whether `gains` is at least as good in every objective."""
    return all(mine >= theirs for mine, theirs in zip(gains, other, strict=True))
