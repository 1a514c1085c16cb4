"""Runs the editing task with no engine, for tests and for benchmarks on machines without Ray or Hydra."""

import yaml

from knowsweep.settings import CONF
from knowsweep_editing.task import EditingTask


def preset(group, name):
    settings = yaml.safe_load((CONF / group / f"{name}.yaml").read_text())
    parents = [preset(group, parent) for parent in settings.pop("defaults", []) if parent != "_self_"]
    return {key: value for each in [*parents, settings] for key, value in each.items()}


class Experiment:
    def __init__(self, model, editor="lora", *, backbone=None, dataset=None, config=None, **settings):
        self.task = EditingTask()
        dataset = dataset or {}
        self.plan = self.task.plan(
            {
                "backbone": {"path": str(model), **(backbone or {})},
                "dataset": preset("dataset", dataset.get("name", "sample")) | dataset,
                "editor": preset("editor", editor) | settings,
                **(config or {}),
            }
        )
        self.checkpoint = self.plan.resident.source
        self.backbone = self.task.load(self.checkpoint)
        self.shard = self.plan.shards[0]
        self.cases = [case for shard in self.plan.shards for case in shard.cases]
        self.items = {}

    def prepare(self, shard):
        missing = {need.key: need for need in shard.needs if need.key not in self.items}
        for kind in {need.kind for need in missing.values()}:
            alike = {key: need for key, need in missing.items() if need.kind == kind}
            self.items.update(
                zip(alike, self.task.prepare(self.backbone, [*alike.values()], {}), strict=True)
            )

    def run(self):
        records = []
        for shard in self.plan.shards:
            self.prepare(shard)
            records += self.task.run(self.backbone, shard, self.items)
        return records
