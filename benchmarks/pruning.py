"""Case evaluations until a search holds a complete trial within 0.5 Avg of a recorded grid's best.

The real engine runs the searches; only each case's Avg is looked up.
`--record` takes those from a grid's run folder. The warm start is from the same grid on another backbone.
"""

import argparse
import contextlib
import csv
import io
import json
import random
import tempfile
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median

import optuna

from knowsweep.runs.folder import RunFolder
from knowsweep.task import Plan, Resident, Summary, cut_into_shards
from knowsweep_editing.evaluation.metrics import summarise
from tests.inline import run_inline, toy_sweep

GRIDS = Path(__file__).with_name("grids")
EARLIER = {"medlasa_smollm2": "medlasa_gpt2", "ft_gpt2": "ft_distilgpt2"}
TOY_KEYS = ("x", "y", "model")  # stand for those in the toy config
WITHIN = 0.5
SEARCHES = {
    "TPE with pruning (the default)": [],
    "the same at search.prune=0.3": ["search.prune=0.3"],
    "random with pruning": ["search.sampler=random"],
    "random": ["search.sampler=random", "search.prune=0"],
}


@cache
def recorded(path, seed=0):
    """Each seed meets the cases in another order, since a setting may be lucky in the first few."""
    with Path(path).open() as stream:
        rows = list(csv.reader(stream))[1:]
    order = random.Random(seed).sample(range(3, len(rows[0])), len(rows[0]) - 3)
    return {tuple(row[:3]): [float(row[place]) for place in order] for row in rows}


class Scores(list):
    needs = ()


class Replay:
    headline = ("avg",)

    def plan(self, config):
        scores = recorded(config["data"], config["seed"])[tuple(str(config[key]) for key in TOY_KEYS)]
        cuts, rungs = cut_into_shards(len(scores), 32, config)
        return Plan(Resident(None), [Scores(scores[cut]) for cut in cuts], {}, {}, rungs=rungs)

    def load(self, source):
        return None

    def run(self, loaded, shard, items):
        print("evaluated", len(shard))
        return [{"avg": score} for score in shard]

    def reduce(self, records):
        scores = [record["avg"] for record in records]
        print("reduced", json.dumps([len(scores), fmean(scores)]))
        return Summary({"avg": fmean(scores)}, by_case={"avg": scores})


def replay(path, out, axis, settings=()):
    """Runs a sweep over the recording's points, with each axis written as `axis`, and returns its output."""
    axes = zip(TOY_KEYS, zip(*recorded(path), strict=True), strict=True)
    space = [f"{key}={axis.format(','.join(dict.fromkeys(values)))}" for key, values in axes]
    with contextlib.redirect_stdout(log := io.StringIO()), contextlib.redirect_stderr(log):
        where = ["task=benchmarks.pruning.Replay", f"data={path}", f"out={out}"]
        assert run_inline(toy_sweep([*where, *space, *settings]))
    return log.getvalue()


def evaluations(path, seed, settings):
    """Those spent before the goal was reached, or None if it never was, and those of the whole search."""
    grid = recorded(path)
    goal, cases = max(map(fmean, grid.values())) - WITHIN, len(next(iter(grid.values())))
    with tempfile.TemporaryDirectory() as out:
        search = ["search=base", f"search.trials={len(grid)}", f"seed={seed}", *settings]
        log = replay(path, out, "choice({})", search)
    spent, reached = 0, None
    for kind, _, value in (line.partition(" ") for line in log.splitlines()):
        if kind == "evaluated":
            spent += int(value)
        elif kind == "reduced" and json.loads(value)[0] == cases and json.loads(value)[1] >= goal:
            reached = reached or spent
    return reached, spent


def under_asha(path, seed, within=WITHIN, cost=lambda point: 1):
    """The same for Optuna's TPE with asynchronous successive halving. No case of a point is charged twice."""
    grid = recorded(path, seed)
    goal, scored, reached = max(map(fmean, grid.values())) - within, dict.fromkeys(grid, 0), []

    def spent():
        return sum(cost(point) * cases for point, cases in scored.items())

    def objective(trial):
        axes = zip(TOY_KEYS, zip(*grid, strict=True), strict=True)
        point = tuple(trial.suggest_categorical(key, list(dict.fromkeys(values))) for key, values in axes)
        for cases in range(1, len(scores := grid[point]) + 1):
            scored[point] = max(scored[point], cases)
            trial.report(fmean(scores[:cases]), cases)
            if cases < len(scores) and trial.should_prune():
                raise optuna.TrialPruned
        if fmean(scores) >= goal:
            reached.append(spent())
            trial.study.stop()
        return fmean(scores)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=4, reduction_factor=4)
    sampler = optuna.samplers.TPESampler(seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.optimize(objective, n_trials=4 * len(grid))
    return next(iter(reached), None), spent()


def record(folder, path):
    run = RunFolder(folder)
    keys = list(next(iter(run)).swept)
    rows = [
        [
            *result.swept.values(),
            *(round(avg, 2) for avg in summarise(run.records(result.trial)).by_case["avg"]),
        ]
        for result in run
    ]
    with path.open("w") as stream:
        csv.writer(stream, lineterminator="\n").writerows([[*keys, *range(len(rows[0]) - 3)], *rows])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=Path, metavar="RUN")
    parser.add_argument("--grid", default="medlasa_smollm2", help="a file in benchmarks/grids, of three axes")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("settings", nargs="*", help="replay only a search with these overrides")
    options = parser.parse_args()
    path = GRIDS / f"{options.grid}.csv"
    if options.record:
        return record(options.record, path)
    grid = recorded(path)
    means = sorted(map(fmean, grid.values()), reverse=True)
    near = sum(mean >= means[0] - WITHIN for mean in means)
    print(f"grid: {sum(map(len, grid.values()))} evaluations; best {means[0]:.2f}; {near} within {WITHIN}")
    earlier = tempfile.TemporaryDirectory()
    warm = {}
    if options.grid in EARLIER:
        replay(path.with_stem(EARLIER[options.grid]), earlier.name, "{}")
        warm = {"the default, warm-started": [f"search.warm_start={earlier.name}"]}
    ours = {"given": options.settings} if options.settings else warm | SEARCHES
    searches = {name: partial(evaluations, settings=settings) for name, settings in ours.items()}
    searches["Optuna's TPE with ASHA"] = under_asha
    for name, search in searches.items():
        runs = [search(path, seed) for seed in range(options.seeds)]
        # A search that pruned every good point is charged all that it spent, and counted as a miss.
        costs = [reached or spent for reached, spent in runs]
        print(
            f"{name}: mean {fmean(costs):.0f}, median {median(costs):.0f}, "
            f"{sum(not reached for reached, _ in runs)} misses; "
            f"{fmean(spent for _, spent in runs):.0f} in all",
            flush=True,
        )
    return earlier.cleanup()


if __name__ == "__main__":
    main()
