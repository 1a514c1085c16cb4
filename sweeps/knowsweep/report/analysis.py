"""What a set of trials shows about their settings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from knowsweep.report.tables import shown

_MOST_GROUPS = 5
_MOST_LEVELS = 8  # a numeric setting with more values than this is taken as continuous


@dataclass(frozen=True)
class TrialPoint:
    """As much of a complete trial as the charts need."""

    trial: str
    swept: Mapping[str, Any]
    score: float
    trade_off: tuple[float, float] | None


@dataclass(frozen=True)
class Effect:
    """One setting's value in each trial that has it, beside that trial's score."""

    setting: str
    labels: list[str]
    numbers: np.ndarray | None  # if every value is one
    scores: np.ndarray

    @property
    def is_continuous(self) -> bool:
        levels = len(set(self.labels))
        return self.numbers is not None and (levels > _MOST_LEVELS or 3 < levels == len(self.labels))

    @property
    def groups(self) -> np.ndarray:
        """Each trial's group: its value, or for a continuous setting its quantile."""
        values: Any = self.labels
        if self.numbers is not None and self.is_continuous:
            count = min(_MOST_GROUPS, max(2, len(self.labels) // 4))
            values = np.digitize(self.numbers, np.quantile(self.numbers, np.arange(1, count) / count))
        return np.asarray(np.unique(values, return_inverse=True)[1])

    @property
    def importance(self) -> float:
        """η²: the share of the scores' variance that lies between the groups."""
        groups, centred = self.groups, self.scores - self.scores.mean()
        total = np.square(centred).sum()
        between = (np.bincount(groups, centred) ** 2 / np.bincount(groups)).sum()
        return float(between / total) if total else 0.0

    @property
    def by_chance(self) -> float:
        """The mean η² of a setting that has no effect."""
        return float(self.groups.max() / (len(self.scores) - 1))


def effects(trials: Sequence[TrialPoint]) -> list[Effect]:
    """Find the effect of each setting that varies, the most important first."""
    found = []
    for setting in dict.fromkeys(key for trial in trials for key in trial.swept):
        own = [trial for trial in trials if setting in trial.swept]
        labels = [shown(trial.swept[setting]) for trial in own]
        if len(set(labels)) > 1:
            numbers = np.array([_number(trial.swept[setting]) for trial in own])
            scores = np.array([trial.score for trial in own], float)
            found.append(Effect(setting, labels, numbers if np.isfinite(numbers).all() else None, scores))
    return sorted(found, key=lambda effect: -effect.importance)


def pareto_front(gains: Sequence[tuple[float, float]]) -> list[int]:
    """Find the places of the points that no other equals or beats in both, by falling first gain."""
    front, best = [], -math.inf
    for index in sorted(range(len(gains)), key=gains.__getitem__, reverse=True):
        if gains[index][1] > best:
            front.append(index)
            best = gains[index][1]
    return front


def _number(value: object) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(str(value))
    except ValueError:
        return math.nan
