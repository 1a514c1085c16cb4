"""A search, from the command to a complete trial within a point of a recorded grid's best.

Ours runs for real, with an empty artefact cache. The other side is stock PEFT under Optuna's TPE with ASHA.
It is costed from the recorded scores and a measured time for each evaluation, on one thread, and is credited
with perfect use of all cores, a warm model and no start-up.
"""

import argparse
import os
import signal
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path
from statistics import fmean

import torch

from benchmarks import common
from benchmarks.pruning import GRIDS, recorded, under_asha
from knowsweep.runs.folder import RunFolder
from knowsweep_editing.editors.lora import WEIGHT_SETS
from tests.commands import BIN
from tests.harness import Experiment
from tests.reference.plain_editing import PlainModel

GRID, BACKBONE, CASES, RANK, WITHIN = GRIDS / "lora_distilgpt2.csv", "distilbert/distilgpt2", 24, 8, 1
SEARCH = (
    f"edit -m search=custom search.objective=avg editor=lora editor.rank={RANK} backbone.path={BACKBONE} "
    f"dataset.limit={CASES} editor.weights=choice(qv,up,down,all) editor.lr=choice(1e-4,3e-4,1e-3) "
    "editor.steps=choice(4,8,16) metrics.fluency=false metrics.generation=false drift.passages=0 "
    "drift.question_limit=0"
)


def ours(medcf, seed):
    goal = max(map(fmean, recorded(GRID).values())) - WITHIN
    with tempfile.TemporaryDirectory() as folder:
        out, start = Path(folder, "run"), time.perf_counter()
        command = [BIN / "knowsweep", *SEARCH.split(), f"dataset.path={medcf}", f"seed={seed}", f"out={out}"]
        environment = os.environ | {"KNOWSWEEP_CACHE": f"{folder}/cache"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment, **quiet) as search:
            while search.poll() is None:
                time.sleep(1)
                if any(
                    each.metrics.get("avg", 0) >= goal and each.protocol["split"] == "valid"
                    for each in RunFolder(out)
                ):
                    search.send_signal(signal.SIGINT)
                    return time.perf_counter() - start
    raise RuntimeError(f"The search with seed {seed} ended without such a trial.")


def plain_timer(medcf):
    trial = Experiment(BACKBONE, dataset={"name": "medcf", "path": medcf, "limit": CASES})
    plain, by_length = PlainModel(BACKBONE), sorted(trial.cases, key=lambda each: len(str(each.probes)))
    case = by_length[CASES // 2]

    def evaluate(weights, steps):
        paths = [
            each.path for each in trial.backbone.weights(WEIGHT_SETS[weights], range(trial.backbone.layers))
        ]
        with plain.lora(dict.fromkeys(paths, RANK), dict.fromkeys(paths, 32)):
            plain.train(case.request.prompt.text, case.request.target, 1e-4, int(steps), True)
            return [plain.predict(probe.prompt.text, probe.continuation) for probe in case.probes]

    evaluate("all", 1)
    return cache(lambda weights, steps: common.timed(evaluate, weights, steps)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("medcf", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    seconds, cores = plain_timer(options.medcf), os.process_cpu_count()
    runs = [
        under_asha(GRID, seed, WITHIN, lambda point: seconds(point[0], point[2]) / cores)
        for seed in range(20)
    ]
    theirs = fmean(reached or spent for reached, spent in runs)
    print(f"PEFT with ASHA, 20 seeds: {theirs:.0f} s", flush=True)
    times = [ours(options.medcf.resolve(), seed) for seed in range(options.seeds)]
    print(f"ours: {', '.join(f'{each:.0f}' for each in times)} s; speed-up {theirs / fmean(times):.1f}×")


if __name__ == "__main__":
    main()
