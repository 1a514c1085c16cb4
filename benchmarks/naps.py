"""Trials that only sleep, for knowsweep and its peers. Every sweep sleeps the same lengths in order."""

import random
import time
from pathlib import Path

from knowsweep.task import Plan, Resident, Summary

SIGMA = 0.9


def nap(folder, median, x):
    with Path(folder, "tickets").open("ab", buffering=0) as tickets:
        tickets.write(b".")
        seconds = median * random.Random(tickets.tell()).lognormvariate(0, SIGMA)
    start = time.time()
    time.sleep(seconds)
    with Path(folder, "naps").open("a") as naps:
        naps.write(f"{start} {time.time()}\n")
    return -((x - 0.3) ** 2)


def read_naps(folder):
    """How many, their total length, and the time from the first start to the last end."""
    naps = [tuple(map(float, line.split())) for line in Path(folder, "naps").read_text().splitlines()]
    starts, ends = zip(*naps, strict=True)
    return len(naps), sum(ends) - sum(starts), max(ends) - min(starts)


class Nap(tuple):
    needs = ()


class Naps:
    headline = ("score",)

    def plan(self, config):
        return Plan(
            Resident(None), [Nap((config["data"], config["sleep"], config["x"]))], {}, {"x": config["x"]}
        )

    def load(self, source):
        return None

    def run(self, loaded, shard, items):
        return [{"score": nap(*shard)}]

    def reduce(self, records):
        return Summary(records[0])
