"""A fusion trial that fills the cache, a later one, and linking a whole dataset.

Arguments are overrides of `knowsweep fuse`.
"""

import sys

from benchmarks.common import timed
from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.aliases import AliasLinker
from knowsweep_fusion.task import FusionTask
from tests.inline import sweep_of
from tests.staged import Trial

if __name__ == "__main__":
    trial = Trial(FusionTask(), sweep_of("fuse", ["fusion=cma", "linker=alias", *sys.argv[1:]])[0].config())
    (_, first), (_, later) = timed(trial.run), timed(trial.run)
    print(f"first trial {first:.1f} s, later {later:.2f} s")

    whole = sweep_of("fuse", [each for each in sys.argv[1:] if "limit=" not in each] + ["dataset.split=test"])
    plan = FusionTask().plan(whole[0].config())
    splits = [plan.shards[0].train, plan.shards[0].valid, plan.shards[-1].data]
    texts = [text for each in splits for question in each.questions for text in question.content]
    graph = Graph.from_item(trial.items(trial.exam)[splits[0].kg.graph.key])
    _, seconds = timed(lambda: AliasLinker(graph)(texts))
    print(f"linking {sum(len(each.questions) for each in splits)} questions: {seconds:.1f} s")
