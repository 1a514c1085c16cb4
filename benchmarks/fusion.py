"""A fusion trial on cached vectors, against the same trial with the frozen encoder run in every epoch.

Arguments are overrides of `knowsweep fuse`.
"""

import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import torch

from benchmarks.common import timed
from knowsweep.graphs.graph import Graph
from knowsweep.graphs.linking.aliases import AliasLinker
from knowsweep_fusion import trainer
from knowsweep_fusion.model import inputs, network
from knowsweep_fusion.model.inputs import first_token_states
from knowsweep_fusion.task import FusionTask
from tests.inline import sweep_of
from tests.staged import Trial


def re_encoding(trial):
    def examples(backbone, data, items):
        return inputs.examples_of(backbone, replace(data, text=[]), items)

    encode = torch.no_grad(lambda _, rows: first_token_states(trial.loaded.backbone.frozen, rows))
    with (
        mock.patch.object(trainer, "examples_of", examples),
        mock.patch.object(network, "first_token_states", encode),
    ):
        return trial.run()


if __name__ == "__main__":
    trial = Trial(FusionTask(), sweep_of("fuse", sys.argv[1:])[0].config())
    _, first = timed(trial.run)
    (cached, ours), (plain, theirs) = timed(trial.run), timed(re_encoding, trial)
    gap = np.abs(
        np.subtract(
            *([each["probabilities"] for each in records if "case" in each] for records in (cached, plain))
        )
    )
    print(f"first trial {first:.1f} s, later {ours:.2f} s, re-encoding {theirs:.1f} s: {theirs / ours:.0f}x")
    print(f"largest difference in a probability: {gap.max():.1e}")

    whole = sweep_of("fuse", [each for each in sys.argv[1:] if "limit=" not in each] + ["dataset.split=test"])
    plan = FusionTask().plan(whole[0].config())
    splits = [plan.shards[0].train, plan.shards[0].valid, plan.shards[-1].data]
    texts = [text for each in splits for question in each.questions for text in question.content]
    graph = Graph.from_item(trial.items(trial.exam)[splits[0].kg.graph.key])
    _, seconds = timed(lambda: AliasLinker(graph)(texts))
    print(f"linking {sum(len(each.questions) for each in splits)} questions: {seconds:.1f} s")
