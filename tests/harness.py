"""Runs the editing task with no engine, for tests and for benchmarks on machines without Ray or Hydra."""

from knowsweep.settings import preset
from knowsweep.task import CHECKPOINT, StageEnd
from knowsweep_editing.editors.context import Workbench
from knowsweep_editing.task import EditingTask

# Settings that suit the tiny models.
TINY = {
    "lora": {"rank": 4, "lr": 3e-3, "steps": 6},
    "medlasa": {"rank": 4, "lr": 3e-3, "steps": 6, "tracing": "fast", "window": 2, "profile_cases": 2},
    "ft": {"lr": 0.01, "steps": 6},
    "rome": {"prefixes": 2, "steps": 4, "covariance_tokens": 600},
    "memit": {"prefixes": 2, "steps": 4, "covariance_tokens": 600, "span": 2, "covariance_weight": 20},
    "alphaedit": {"prefixes": 2, "steps": 4, "covariance_tokens": 600, "span": 2, "null_threshold": 0.5},
    "mend": {
        "rank": 4,
        "span": 2,
        "lr": 2e-3,
        "meta_lr": 1e-3,
        "meta_steps": 2,
        "meta_batch": 2,
        "valid_cases": 4,
    },
}
# Those that look an edit up for each input, and change no weight for all.
STORING = {
    "grace": {"layers": [1], "steps": 6},
    "ike": {"demonstrations": 0},
    "scoped": {"covariance_tokens": 600, "lr": 0.5, "covariance_weight": 1},
}


class Experiment:
    def __init__(self, model, editor="lora", *, backbone=None, dataset=None, config=None, **settings):
        self.task = EditingTask()
        dataset, config = dataset or {}, config or {}
        if config.get("mode", "single") == "single":  # as the peers of the benchmarks, unless it is asked for
            config = {"drift": {"passages": 0, "question_limit": 0}} | config
        self.plan = self.task.plan(
            {
                "backbone": {"path": str(model), **(backbone or {})},
                "dataset": preset("dataset", dataset.get("name", "sample")) | dataset,
                "editor": preset("editor", editor) | settings,
                **config,
            }
        )
        self.checkpoint = self.plan.resident.source
        self.backbone = self.task.load(self.checkpoint)
        self.shard = self.plan.shards[0]
        self.cases = [
            case
            for shard in self.plan.shards[self.plan.stages :]
            for case in getattr(shard, "work", shard).cases
        ]
        self.items = {}

    def prepare(self, shard):
        missing = {need.key: need for need in shard.needs if need.key not in self.items}
        for need in missing.values():
            self.prepare(need)
        for kind in {need.kind for need in missing.values()}:
            alike = {key: need for key, need in missing.items() if need.kind == kind}
            self.items.update(
                zip(alike, self.task.prepare(self.backbone, [*alike.values()], self.items), strict=True)
            )

    def run(self):
        records = []
        for shard in self.plan.shards:
            self.prepare(shard)
            made = self.task.run(self.backbone, shard, self.items)
            if isinstance(made, StageEnd):
                self.items[CHECKPOINT], made = made.checkpoint, [made.record]
            records += made
        return records

    @property
    def bench(self):
        return Workbench(self.backbone, self.shard.setup, self.items)

    def edits(self):
        """Of the first shard."""
        self.prepare(self.shard)
        shared = [self.items[need.key] for need in self.shard.shared]
        return self.shard.editor.edit(self.bench, shared, [case.request for case in self.shard.cases])
