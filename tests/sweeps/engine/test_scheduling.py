"""The scheduler against workers on a simulated clock, where who waited for whom can be told exactly."""

import heapq
import itertools
from collections import Counter

import pytest

from knowsweep.engine.worker import InlinePool, Worker, WorkerHandle
from knowsweep.io.artefacts import ArtefactCache


class ClockedPool(InlinePool):
    """A shard takes y seconds and any other job one."""

    def __init__(self, size):
        self.workers = [WorkerHandle() for _ in range(size)]
        self.now, self.shards_by_worker = 0, Counter()
        self._workers = {worker: Worker() for worker in self.workers}
        self._due, self._order = [], itertools.count()

    def submit(self, worker, job):
        worker.idle = False
        self.shards_by_worker[worker] += bool(job.shards)
        end = self.now + (job.shards[0].config["y"] if job.shards else 1)
        heapq.heappush(self._due, (end, next(self._order), worker, job))

    def wait(self):
        self.now, _, worker, job = heapq.heappop(self._due)
        worker.idle = True
        return worker, self._workers[worker].work(job)


def test_no_worker_waits_for_a_slow_trial(sweeps):
    pool = ClockedPool(2)
    assert sweeps.run("diary=null", "cases=1", "y=21,1,2,3,4,5,6", pool=pool)
    assert pool.now == 21


def test_one_trial_uses_every_worker_for_its_artefacts_and_shards(sweeps):
    pool = ClockedPool(4)
    assert sweeps.run("cases=8", "y=10", pool=pool)
    assert list(pool.shards_by_worker.values()) == [2] * 4
    assert pool.now <= 1 + 2 + 20
    assert (sweeps.events()["base"], sweeps.events()["offset"]) == (1, 8)


def test_workers_divide_the_backbones_between_them(sweeps):
    pool = ClockedPool(4)
    assert sweeps.run("x=range(0,8)", "model=a,b", "y=10", "cases=1", pool=pool)
    assert Counter(entry["model"] for entry in sweeps.diary("load")) == {"a": 2, "b": 2}
    assert pool.now <= 2 + 40


def test_other_trials_fill_the_workers_while_one_climbs_its_rungs(sweeps):
    pool = ClockedPool(4)
    search = ["search=base", "x=interval(-5,5)", "search.trials=24", "cases=16", "shard_cases=4", "noise=1"]
    assert sweeps.run(*search, "diary=null", "y=1", pool=pool)
    assert ("pruned",) in sweeps.rows("status")
    assert pool.now <= pool.shards_by_worker.total() / 4 + 3  # the last trial's three rungs may run alone


@pytest.mark.parametrize("workers", [1, 3])
def test_an_item_is_read_once_and_stays_one_object_on_each_worker(sweeps, workers, monkeypatch):
    reads, read = Counter(), ArtefactCache.__getitem__
    monkeypatch.setattr(
        ArtefactCache, "__getitem__", lambda cache, each: reads.update([each.kind]) or read(cache, each)
    )
    assert sweeps.run("task=tests.toy.Heavy", "x=1,2", "y=5", "cases=6", pool=ClockedPool(workers))
    assert reads == {"table": 1, "base": 1, "offset": 6}
    assert sweeps.events()["new item"] == workers


def test_items_that_are_no_longer_used_leave_memory(sweeps, monkeypatch):
    monkeypatch.setattr("knowsweep.engine.worker._SPARE_BYTES", 2**19)
    assert sweeps.run("task=tests.toy.Heavy", "y=1,2,3,4")
    assert [entry["alive"] for entry in sweeps.diary("new item")] == [1] * 4
