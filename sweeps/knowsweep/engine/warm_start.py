"""The first points of a search, taken from the best trials of earlier runs."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import yaml

from knowsweep.config.identity import classes_named
from knowsweep.config.space import settings_from
from knowsweep.report.results import FINAL
from knowsweep.runs.folder import RunFolder
from knowsweep.runs.manifest import manifest_of
from knowsweep.runs.migrations import moved_classes
from knowsweep.search.space import Space
from knowsweep.settings import Config, flatten


def best_points(
    folders: Sequence[Path], config: Config, space: Space, metric: str, sign: int
) -> list[Config]:
    """Rank the earlier trials that ran the same classes as `config`, and give each as a point of `space`.

    Scores under different protocols cannot be compared, so each protocol's best comes first, in turn.
    """
    rankings: dict[str, list[tuple[float, Config]]] = {}
    for folder in (each.expanduser() for each in folders):
        manifest_of(folder, required=True)
        for result in (run := RunFolder(folder)):
            is_held_out = result.trial.endswith(FINAL) or result.protocol.get("split") == "test"
            score = (result.metrics | {"seconds": result.seconds}).get(metric)
            if result.status != "complete" or is_held_out or score is None:
                continue
            earlier = flatten(yaml.safe_load(run.path(result.trial, "config.yaml").read_bytes()))
            if sorted(classes_named(earlier | moved_classes(earlier))) == sorted(classes_named(config)):
                ranking = rankings.setdefault(f"{folder} {result.protocol}", [])
                ranking.append((-sign * score, within(space, earlier)))
    ordered = [[point for _, point in sorted(each, key=lambda pair: pair[0])] for each in rankings.values()]
    return list({str(point): point for rank in zip_longest(*ordered) for point in rank if point}.values())


def within(space: Space, settings: Config) -> Config:
    """A number outside its range moves to the nearest end. A choice that is not offered is left open."""
    point: dict[str, object] = {}
    for key, distribution in space.items():
        value, facts = settings.get(key), vars(distribution)
        if "choices" in facts:
            for choice in facts["choices"]:
                if settings_from({key: choice})[key] == value:
                    point[key] = choice
        elif isinstance(value, int | float):
            point[key] = type(facts["low"])(min(max(value, facts["low"]), facts["high"]))
    return point
