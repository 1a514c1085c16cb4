"""Every editor at two sizes: the seconds for its artefacts, and for editing and forced scoring."""

from benchmarks import common
from knowsweep.presets import presets
from knowsweep.settings import preset
from knowsweep_editing.testing import InlineTrial

# Short training, so that a cost which does not grow with it shows.
SHORT = {
    "steps": 5,
    "prefixes": 5,
    "covariance_tokens": 1,
    "meta_steps": 5,
    "train_cases": 50,
    "valid_cases": 2,
    "profile_cases": 2,
    "demonstrations": 2,
}


def main():
    parser = common.parser(__doc__, cases=2)
    parser.add_argument("editors", nargs="*", default=sorted({*presets("editor")} - {"medlasa_paper"}))
    options, backbone = parser.parse_args(), None
    config = common.experiment(options, "none").config
    config["metrics"] = {"fluency": False, "generation": False}
    items = {}
    for name in options.editors:
        own = preset("editor", name)
        editor = own | {key: value for key, value in SHORT.items() if key in own}
        for cases in (options.cases, 10 * options.cases):
            dataset = config["dataset"] | {"limit": cases}
            trial = InlineTrial(config | {"editor": editor, "dataset": dataset}, backbone, items)
            backbone, needs = trial.backbone, [need for shard in trial.shards for need in shard.needs]
            first, then = common.timed(trial.prepare, needs)[1], common.timed(trial.run)[1]
            print(f"{name}, {cases}: artefacts {first:.1f} s, then {then / cases:.2f} s a case", flush=True)


if __name__ == "__main__":
    main()
