"""Eight small LoRA trials in one stack, beside the same trials run one by one."""

from benchmarks import common
from knowsweep_editing.testing import InlineTrial


def main():
    parser = common.parser(__doc__, cases=4)
    parser.add_argument("--steps", type=int, default=10)
    options = parser.parse_args()
    config = {"metrics": {"fluency": False, "generation": False}}
    first = common.experiment(options, "lora", steps=options.steps, config=config)
    first.prepare(first.shard.needs)
    editors = [first.config["editor"] | {"lr": 1e-5 * 2**doublings} for doublings in range(8)]
    trials = [InlineTrial(first.config | {"editor": each}, first.backbone, first.items) for each in editors]
    shards = [trial.shards[0] for trial in trials]
    _, stacked = common.timed(first.task.run_group, first.backbone, shards, first.items)
    apart = 4 * sum(common.timed(trial.run)[1] for trial in trials[::4])  # the rate changes no cost
    print(f"stacked {stacked:.1f} s; one by one {apart:.1f} s, from two timed: {apart / stacked:.1f}×")


if __name__ == "__main__":
    main()
