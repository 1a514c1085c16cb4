"""Paired tests between the rows of an experiment, over cases and seeds."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from knowsweep.report.panels import Table
from knowsweep.report.results import Result
from knowsweep.report.statistics import paired_interval, sign_test
from knowsweep.task import Summary


def comparison(
    first: str, metric: str, rows: Mapping[str, Sequence[Result]], summary_of: Callable[[str], Summary]
) -> Table:
    """The row `first` less each other, on the seeds that both have finished. All share one protocol."""

    def by_seed(trials: Sequence[Result]) -> dict[object, np.ndarray]:
        scores = {trial.swept.get("seed"): summary_of(trial.trial).by_case.get(metric) for trial in trials}
        return {seed: np.array(each) for seed, each in scores.items() if each}

    scored, cells = {label: by_seed(trials) for label, trials in rows.items()}, []
    every = [scores for row in scored.values() for scores in row.values()]
    right_or_wrong = all(np.isin(scores[~np.isnan(scores)], (0, 100)).all() for scores in every)
    ours = scored.pop(first)
    for label, theirs in scored.items():
        if differences := [scores - theirs[seed] for seed, scores in ours.items() if seed in theirs]:
            low, high = paired_interval(np.array(differences))
            chances = " ".join(f"{sign_test(each):.2g}" for each in differences)
            verdict = "gain" if low > 0 else "loss" if high < 0 else "not shown"
            cells.append([label, f"{np.nanmean(differences):+.1f} [{low:.1f}, {high:.1f}]", chances, verdict])
    test = "McNemar" if right_or_wrong else "sign test"
    header = ["against", "difference", f"{test} p by seed", "verdict"]
    return Table(f"The {metric} of {first}, paired by case and seed", header, cells)
