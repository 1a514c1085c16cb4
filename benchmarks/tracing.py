"""Exact and fast traces of some cases' prompts: speed, agreement, and the MedLaSA scores that follow."""

import random
from statistics import fmean, median

import numpy as np

from benchmarks import common
from knowsweep.io.artefacts import compute
from knowsweep_editing.tracing.spec import TraceSpec
from knowsweep_editing.tracing.tracer import corruptions
from tests.reference.plain_editing import PlainModel
from tests.reference.plain_tracing import PlainTracer


def plain_seconds(plain, backbone, spec, sites):
    """The subject's sites, as ours. Each costs one whole pass, so `sites` of them, scaled up, time all."""
    (noised,) = corruptions(backbone, [spec])
    tracer = PlainTracer(plain.model, backbone.architecture, noised.ids, noised.subject, noised.noise)
    everywhere = [
        (part, token, layer)
        for part in ("attention", "mlp")
        for token in noised.subject
        for layer in range(backbone.layers)
    ]
    chosen = random.Random(0).sample(everywhere, min(sites, len(everywhere)))
    return len(everywhere) * fmean(common.timed(tracer.site, *site)[1] for site in chosen)


def main():
    parser = common.parser(__doc__, cases=8)
    parser.add_argument("--sites", type=int, default=3, help="plain passes timed for each prompt")
    for setting in ("--rank", "--alpha", "--weights", "--lr"):
        parser.add_argument(setting)
    options = parser.parse_args()
    settings = {
        name: value for name in ("rank", "alpha", "weights", "lr") if (value := getattr(options, name))
    }

    seconds, profiles, scores = {}, {}, {}
    for tracing in ("fast", "exact"):
        config = {"metrics": {"fluency": False, "generation": False}}
        experiment = common.experiment(
            options, "medlasa", tracing=tracing, profile_cases=options.cases, config=config, **settings
        )
        needs = {
            need.key: need for shard in experiment.plan.shards for need in shard.needs if need.kind == "trace"
        }
        artefacts, seconds[tracing] = list(needs.values()), []
        for start in range(0, len(artefacts), artefacts[0].batch_size):
            job = artefacts[start : start + artefacts[0].batch_size]
            items, spent = common.timed(compute, experiment.backbone, job, {})
            experiment.items.update({need.key: item for need, item in zip(job, items, strict=True)})
            seconds[tracing].append(spent)
        profiles[tracing] = np.concatenate(
            [experiment.items[key].arrays["probabilities"].sum(1) for key in needs]
        )
        scores[tracing] = experiment.task.reduce(experiment.run()).metrics
        print(f"{tracing}: {sum(seconds[tracing]) / len(needs):.2f} s a prompt", flush=True)

    backbone = experiment.backbone
    plain = PlainModel(experiment.checkpoint.folder, backbone.dtype, backbone.device)
    every = [plain_seconds(plain, backbone, TraceSpec.parse(need.spec), options.sites) for need in artefacts]
    print(f"plain: {fmean(every):.1f} s a prompt; {len(every)} prompts, {common.hardware(backbone)}")
    for tracing in ("exact", "fast"):
        print(f"{tracing} speed-up over all prompts: {sum(every) / sum(seconds[tracing]):.1f}×")
    ratios = np.divide(every, seconds["exact"])
    print(f"exact, by prompt: {ratios.min():.1f}× to {ratios.max():.1f}×, median {median(ratios):.1f}×")
    agreement = [np.corrcoef(*pair)[0, 1] for pair in zip(profiles["exact"], profiles["fast"], strict=True)]
    print(
        f"correlation: mean {fmean(agreement):.3f}, median {median(agreement):.3f}, min {min(agreement):.2f}"
    )
    for name in ("avg", "efficacy", "generality", "locality"):
        print(f"{name}: exact {scores['exact'][name]:.2f}, fast {scores['fast'][name]:.2f}")


if __name__ == "__main__":
    main()
