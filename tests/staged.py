"""Runs a task that trains with no engine, for tests and for benchmarks."""

from functools import partial

from knowsweep.io.artefacts import ArtefactCache, compute
from knowsweep.task import CHECKPOINT


class Trial:
    def __init__(self, task, config):
        self.task, self.plan = task, task.plan(config)
        self.loaded = task.load(self.plan.resident.source)
        self.epoch, self.exam = self.plan.shards[0], self.plan.shards[self.plan.stages]
        self.carried = {}

    def items(self, shard):
        return ArtefactCache().resolve(shard.needs, partial(compute, self.loaded)) | self.carried

    def train(self):
        records, self.carried = [], {}
        for epoch in self.plan.shards[: self.plan.stages]:
            end = self.task.run(self.loaded, epoch, self.items(epoch))
            records.append(end.record)
            self.carried = {CHECKPOINT: end.checkpoint}
            if end.last:
                break
        return records

    def run(self):
        return self.train() + self.task.run(self.loaded, self.exam, self.items(self.exam))
