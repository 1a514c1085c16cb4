"""A task with no model: it scores x against a parabola, using artefacts that depend on each other."""

import os
from dataclasses import dataclass
from pathlib import Path

from knowsweep.task import Plan, Resident, Summary
from knowsweep.toolkit.artefacts import Artefact, Item


@dataclass
class ToyShard:
    x: float
    case: int
    needs: list


class Toy:
    headline = ("score",)

    def plan(self, config):
        diary = config["diary"]
        base = Artefact("base", {"diary": diary})
        shards = [
            ToyShard(config["x"], case, [Artefact("offset", {"case": case}, (base,))]) for case in range(3)
        ]
        return Plan(Resident(diary), shards, {"split": config["split"]}, {"x": config["x"]})

    def reduce(self, records):
        return Summary({"score": sum(record["score"] for record in records)})

    def load(self, source):
        _note(source, "load")
        return source

    def prepare(self, loaded, artefacts, items):
        for artefact in artefacts:
            _note(loaded, artefact.kind)
        return [
            Item(
                {"value": sum(items[need.key].facts["value"] * each.spec["case"] for need in each.needs) + 1}
            )
            for each in artefacts
        ]

    def run(self, loaded, shard, items):
        _note(loaded, "run")
        if shard.x == 13:
            raise ValueError("unlucky")
        if shard.x == 66:
            os._exit(1)
        stop = Path(f"{loaded}.stop")
        if stop.exists() and Path(loaded).read_text().count("run") > int(stop.read_text()):
            raise KeyboardInterrupt
        (offset,) = items.values()
        return [{"case": shard.case, "score": offset.facts["value"] - (shard.x - 2) ** 2}]


def _note(diary, event):
    with Path(diary).open("a") as stream:
        stream.write(f"{event}\n")
