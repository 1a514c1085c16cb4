"""Batched MEMIT, without scoring or covariances: `python -m benchmarks.batch MEDCF EDITS...`."""

import sys
import time
from functools import partial
from statistics import fmean

from knowsweep.io.artefacts import ArtefactCache, compute
from knowsweep_editing.evaluation.metrics import MetricSettings, score
from knowsweep_editing.evaluation.scoring import Scorer
from tests.harness import Experiment

# EasyEdit's settings for Llama-7B, with fewer steps.
SETTINGS = {"layers": [4, 5, 6, 7, 8], "steps": 10, "covariance_tokens": 32_000, "stop_token": False}


def main(folder, count):
    dataset = {"name": "medcf", "path": folder, "split": "test", "limit": count}
    experiment = Experiment("HuggingFaceTB/SmolLM2-135M", "memit", dataset=dataset, **SETTINGS)
    shard, cases = experiment.shard, experiment.cases
    shared = list(ArtefactCache().resolve(shard.shared, partial(compute, experiment.backbone)).values())
    edits, start = shard.editor.restore(experiment.context, [], {}), time.perf_counter()
    next(edits.grow(shared, [[case.request for case in cases]]))
    seconds = time.perf_counter() - start
    seen = Scorer(experiment.context, MetricSettings(fluency=False, generation=False)).observe_through(
        edits, cases
    )
    efficacy = fmean(score(case, each, each)["efficacy"] for case, each in zip(cases, seen, strict=True))
    print(
        f"{count} edits: {seconds:.1f} s, {seconds / count:.2f} s an edit; efficacy {efficacy:.1f}",
        flush=True,
    )
    return cases, shared


if __name__ == "__main__":
    for count in sys.argv[2:]:
        main(sys.argv[1], int(count))
