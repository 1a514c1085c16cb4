"""Kills the workers and the driver of a real sweep at random, and checks that nothing is lost or repeated."""

import json
import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress

from tests import toy
from tests.commands import TOY, Process, records, rows, until, wandb_logs

CASES = 4
SIGNALS = {signal.SIGKILL: -signal.SIGKILL, signal.SIGTERM: 143, signal.SIGINT: 130}


def survive(folder, seed, trials, lives, workers_each):
    """Ends `lives` drivers, each after `workers_each` of its workers. Returns the kills and reruns."""
    generator, diary, out = random.Random(seed), folder / "diary", folder / "out"
    arguments = [*TOY, f"x=range(0,{trials})", f"cases={CASES}", "sleep=0.15", f"diary={diary}", f"out={out}"]
    arguments += ["workers=2", "wandb.mode=offline", "limits.worker_deaths=100"]
    endings = generator.sample(list(SIGNALS), 3) + generator.choices(list(SIGNALS), k=lives)
    kills, stored_at = Counter(), {}
    for ending in endings[:lives]:
        driver = Process(folder, *arguments)
        for _ in range(workers_each):
            victim = _next_shard(diary)["pid"]
            time.sleep(generator.uniform(0, 0.3))
            with suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
                kills["worker"] += 1
        _next_shard(diary)
        time.sleep(generator.uniform(0, 0.5))
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if ending == signal.SIGINT else os.kill)(driver.popen.pid, ending)
        driver.finish(SIGNALS[ending])
        assert "Traceback" not in driver.stderr, driver.stderr
        until(lambda driver=driver: not driver.family(), 60)
        kills[ending.name] += 1
        stored_at = dict.fromkeys(_stored(out), time.time()) | stored_at
    last = Process(folder, *arguments).finish()
    until(lambda: not last.family(), 60)

    assert [(row["x"], row["status"]) for row in rows(out)] == [(str(x), "complete") for x in range(trials)]
    for x in range(trials):
        found = [(record["case"], record["score"]) for record in records(out, x)]
        assert found == [(case, case + 1 - (x - 2) ** 2) for case in range(CASES)]
    assert stored_at
    runs = toy.read_diary(diary, "run")
    assert all(run["time"] < stored_at.get((run["x"], *run["cases"]), float("inf")) for run in runs)
    # Only what was in flight runs again: one shard a killed worker, and two a killed driver.
    reruns = len(runs) - trials * CASES
    assert reruns <= kills["worker"] + 2 * lives
    names = [
        entry["run"]["display_name"]
        for log in wandb_logs(out)
        for entry in map(json.loads, log.splitlines())
        if "run" in entry
    ]
    assert sorted(names) == sorted(f"out-{name}" for name in [*range(trials), "summary"])
    return kills, reruns


def _next_shard(diary):
    seen = len(toy.read_diary(diary, "run"))
    return until(lambda: toy.read_diary(diary, "run")[seen:])[-1]


def _stored(out):
    shards = [(int(file.parents[1].name), int(file.stem)) for file in out.glob("trials/*/shards/*.json")]
    trials = [int(file.parent.name) for file in out.glob("trials/*/result.json")]
    return shards + [(trial, case) for trial in trials for case in range(CASES)]
