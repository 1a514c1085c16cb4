"""Peak memory of a LoRA run, and of one with ten times the cases, each in a process of its own."""

import multiprocessing
import resource

import torch

from benchmarks import common


def peak_gb(options, cases):
    options.cases = cases
    config = {"metrics": {"fluency": False, "generation": False}}
    experiment = common.experiment(options, "lora", steps=options.steps, config=config)
    experiment.run()
    if experiment.backbone.device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main():
    parser = common.parser(__doc__, cases=32)
    parser.add_argument("--steps", type=int, default=2)
    options = parser.parse_args()
    peaks = []
    for cases in (options.cases, 10 * options.cases):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peaks.append(pool.apply(peak_gb, (options, cases)))
        print(f"{cases} cases: {peaks[-1]:.2f} GB", flush=True)
    print(f"ratio: {peaks[1] / peaks[0]:.2f}")


if __name__ == "__main__":
    main()
