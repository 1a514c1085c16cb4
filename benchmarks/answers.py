"""What generated answers add to a trial, once the unedited model's are cached."""

from benchmarks import common


def main():
    parser = common.parser(__doc__, cases=8)
    parser.add_argument("--editor", default="lora")
    options, seconds = parser.parse_args(), {}
    for generation in (False, True):
        trial = common.experiment(options, options.editor, config={"metrics": {"generation": generation}})
        trial.prepare(need for shard in trial.shards for need in shard.needs)
        records, seconds[generation] = common.timed(trial.run)
    added = seconds[True] / seconds[False] - 1
    print(f"without: {seconds[False]:.1f} s; with: {seconds[True]:.1f} s, {added:+.0%}")
    metrics = trial.task.reduce(records).metrics
    for name in ("efficacy", "generality", "locality"):
        print(f"{name}: forced {metrics[name]:.1f}, generated {metrics['generated_' + name]:.1f}")


if __name__ == "__main__":
    main()
