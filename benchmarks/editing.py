"""Stacked LoRA beside one edit at a time with stock PEFT: training, scoring and fluency, before and after."""

import tempfile
from statistics import fmean
from types import SimpleNamespace

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from benchmarks import common
from knowsweep_editing.editors.lora import WEIGHT_SETS, initial_seed
from knowsweep_editing.evaluation.scoring import fluency_draws
from knowsweep_editing.training.updates import new_stack
from tests.reference.plain_editing import PlainModel, edit_and_score


def save_random_llama(folder, tokenizer_from, layers):
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_from)
    config = LlamaConfig(num_hidden_layers=layers, vocab_size=max(32000, len(tokenizer)))  # defaults are 7B's
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    torch.cuda.empty_cache()
    return folder


def compare(options):
    config = {"metrics": {"generation": False}}
    experiment = common.experiment(options, "lora", steps=options.steps, config=config)
    backbone, editor, cases = experiment.backbone, experiment.shard.editor, experiment.cases
    print(f"{len(cases)} {options.dataset} cases, {options.steps} steps, {common.hardware(backbone)}")

    records, seconds = common.timed(experiment.run)
    stacked = seconds / len(cases)
    print(f"stacked: {stacked:.2f} s a case", flush=True)

    torch.cuda.empty_cache()
    plain = PlainModel(experiment.checkpoint.folder, backbone.dtype, backbone.device)
    weights = dict.fromkeys(backbone.weights(WEIGHT_SETS["all"], range(backbone.layers)), editor.rank)
    ranks = {weight.path: editor.rank for weight in weights}
    alphas = dict.fromkeys(ranks, editor.alpha)
    settings = SimpleNamespace(**editor.model_dump(), generation=False)
    times, differences = [], []
    for index in spread_by_length(plain, cases, options.plain_cases or len(cases)):
        case = cases[index]
        initial = {
            b.weight.path: b.a[0] for b in new_stack(weights, [initial_seed(0, case.request)]).branches
        }
        result, seconds = common.timed(
            edit_and_score, plain, case, ranks, lambda _: alphas, settings, fluency_draws(0, case), initial
        )
        times.append(seconds)
        differences += [
            abs(records[index]["after"][name] - value) for name, value in result["scores"].items()
        ]
    print(f"plain: {fmean(times):.2f} s a case, over {len(times)} cases")
    print(f"speed-up: {fmean(times) / stacked:.2f}×; largest difference in any score: {max(differences):.3g}")


def spread_by_length(plain, cases, count):
    """Plain edits share nothing, so cases at even quantiles of length stand for all."""
    lengths = [sum(map(len, plain.tokens(case.request.prompt.text, case.request.target))) for case in cases]
    by_length = sorted(range(len(cases)), key=lengths.__getitem__)
    chosen = [by_length[int((part + 0.5) * len(cases) / count)] for part in range(count)]
    print(f"mean tokens: all cases {fmean(lengths):.1f}, plain ones {fmean(lengths[i] for i in chosen):.1f}")
    return chosen


def main():
    parser = common.parser(__doc__, cases=32)
    parser.add_argument("--steps", type=int, default=70)
    parser.add_argument("--plain-cases", type=int, help="time the plain version on this many of the cases")
    parser.add_argument(
        "--random-llama", type=int, metavar="LAYERS", help="7B-wide random weights (32 layers make 7B)"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.random_llama:
            options.backbone = save_random_llama(folder, options.backbone, options.random_llama)
        compare(options)


if __name__ == "__main__":
    main()
