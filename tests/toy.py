"""A task with no model. It scores x against a parabola, keeps a diary, and fails on request."""

import json
import math
import os
import random
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from knowsweep.errors import InputError
from knowsweep.task import CHECKPOINT, Plan, Resident, StageEnd, Summary
from knowsweep.toolkit.artefacts import Artefact, Item
from knowsweep.toolkit.processes import GROUP
from knowsweep.toolkit.rungs import cut_into_shards

CONF = Path(__file__).parent / "toy_conf"


@dataclass
class ToyShard:
    config: dict
    cases: range
    needs: list


class Toy:
    headline = ("score",)
    inputs = ("data",)

    def plan(self, config):
        if config["fault"] == "plan" and 1 < config["x"] < 4:
            raise InputError("x does not suit y")
        diary, model = config["diary"], config["model"]
        base = Artefact("base", {"diary": diary})
        cuts, rungs = cut_into_shards(config["cases"], config["shard_cases"], config)
        groups = [range(config["cases"])[cut] for cut in cuts]
        shards = [
            ToyShard(config, cases, [Artefact("offset", {"case": case}, (base,)) for case in cases if diary])
            for cases in groups
        ]
        paths = (Path(config["weights"]),) if config["weights"] else ()
        resident = Resident((diary, model), gpus=config["gpus"].get(model, 0), paths=paths)
        data = {"data": Path(config["data"], "valid.json").read_text()} if config["data"] else {}
        return Plan(resident, shards, {"split": config["split"]}, {"x": config["x"]}, data, rungs)

    def reduce(self, records):
        by_case = {name: [record[name] for record in records] for name in ("score", "cost")}
        means = {name: fmean(values) for name, values in by_case.items()}
        return Summary(means, by_case=by_case, curves={"loss": [0.75, 0.25]})

    def load(self, source):
        diary, model = source
        if model == "huge":
            raise InputError("It does not fit. Raise backbone.gpus.")
        note(diary, "load", model=model)
        return source

    def prepare(self, loaded, artefacts, items):
        for artefact in artefacts:
            note(loaded[0], artefact.kind)
        return [
            Item(
                {"value": sum(items[need.key].facts["value"] * each.spec["case"] for need in each.needs) + 1}
            )
            for each in artefacts
        ]

    def run(self, loaded, shard, items):
        config, (diary, model) = shard.config, loaded
        x, y = config["x"], config["y"]
        facts = {"x": x, "y": y, "split": config["split"], "cases": list(shard.cases), "model": model}
        note(diary, "run", **facts, gpus=os.environ.get("CUDA_VISIBLE_DEVICES"))
        _misbehave(config["fault"], diary)
        time.sleep(config["sleep"])
        note(diary, "done", **facts)
        offsets = [items[need.key].facts["value"] for need in shard.needs] or [0] * len(shard.cases)
        return [
            {
                "case": case,
                "text": "a patient's words",
                "score": math.nan
                if config["fault"] == "diverge"
                else offset - (x - 2) ** 2 + _noise(config, case),
                "cost": x,
            }
            for case, offset in zip(shard.cases, offsets, strict=True)
        ]


class Pair(Toy):
    """One stage on two workers. Where x is 0, the second fails while the first waits for it."""

    def plan(self, config):
        plan = super().plan(config)
        return replace(plan, resident=replace(plan.resident, processes=2), stages=1)

    def run(self, loaded, shard, items):
        if CHECKPOINT in items:
            return super().run(loaded, shard, items)
        rank = json.loads(os.environ[GROUP])[0]
        if shard.config["x"] == 0:
            _misbehave("raise" if rank else "hang", None)
        return StageEnd(Item({}), {"score": rank, "cost": 0})


def _noise(config, case):
    return random.Random(f"{config['x']} {case}").gauss(0, config["noise"])


def _misbehave(fault, diary):
    if fault == "raise":
        raise ValueError("unlucky")
    if fault == "leak":
        raise ValueError(f"refused {os.environ['HF_TOKEN']}")
    if fault == "die":
        os._exit(1)
    if fault == "hang":
        time.sleep(600)
    stop = Path(f"{diary}.stop")
    if diary and stop.exists() and len(read_diary(diary, "run")) > int(stop.read_text()):
        raise KeyboardInterrupt


def note(diary, event, **facts):
    if diary:
        line = {"event": event, "pid": os.getpid(), "node": os.getppid(), "time": time.time()}
        with Path(diary).open("a") as stream:
            stream.write(json.dumps(line | facts) + "\n")


def read_diary(diary, event=None):
    lines = Path(diary).read_text().split("\n")[:-1] if Path(diary).exists() else []
    return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]
