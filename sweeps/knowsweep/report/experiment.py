"""An experiment: a grid that a preset describes, and the table or figure that it ends in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Literal

import numpy as np

from knowsweep.report.panels import Table
from knowsweep.report.results import FINAL, Result, SearchSummary
from knowsweep.report.statistics import paired_interval, sign_test
from knowsweep.report.tables import described, shown
from knowsweep.settings import Settings
from knowsweep.task import Summary

VARIANT = "variant"

type Rows = Mapping[str, Sequence[Result]]  # the trials that are averaged in each row, by its label


class Experiment(Settings):
    grid: tuple[str, ...] = ()  # overrides, as typed; the command line may replace them
    variants: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (named overrides, which make one more axis)
    rows: str = VARIANT  # the swept setting that names a table's rows
    metrics: tuple[str, ...]
    figure: Literal["bars", "curve"] | None = None
    x: str | None = None  # a metric to draw the curve against, in place of the rows' labels
    compare: str | None = None  # the row that is tested against each other, by the first metric

    def overrides(self) -> list[str]:
        return [*self.grid, *([f"{VARIANT}={','.join(self.variants)}"] if self.variants else [])]

    def grouped(
        self, results: Iterable[Result], axes: Sequence[str], searches: SearchSummary
    ) -> Mapping[str, Rows]:
        """Sort the complete trials into the rows of each table. After a search, only the winners count."""
        complete = [result for result in results if result.status == "complete"]
        if searches.marks:
            winners = {name for name, mark in searches.marks.items() if mark == "winner"}
            complete = [result for result in complete if result.trial.removesuffix(FINAL) in winners]
            complete = [result for result in complete if result.trial.endswith(FINAL)] or complete
        tables: dict[str, dict[str, list[Result]]] = {}
        for result in complete:
            apart = {key: result.swept[key] for key in axes if key not in (self.rows, "seed")}
            label = shown(result.swept.get(self.rows, ""))
            label = label.partition("/")[0] if self.rows == VARIANT else label
            tables.setdefault(described(apart | result.protocol), {}).setdefault(label, []).append(result)
        return tables

    def tables(self, groups: Mapping[str, Rows], summary_of: Callable[[str], Summary]) -> list[Table]:
        tables = []
        for title, rows in groups.items():
            tables.append(self._table(title, rows))
            if self.compare in rows and len(rows) > 1:
                tables.append(comparison(str(self.compare), self.metrics[0], rows, summary_of))
        return tables

    def measured(self, rows: Rows) -> list[str]:
        return [name for name in self.metrics if any(scores_of(trials, name) for trials in rows.values())]

    def _table(self, title: str, rows: Rows) -> Table:
        metrics = self.measured(rows)
        cells = [
            [label, *(_cell(trials, name, with_spread=name == metrics[0]) for name in metrics)]
            for label, trials in rows.items()
        ]
        return Table(title, [self.rows.rpartition(".")[2], *metrics], cells)


def comparison(first: str, metric: str, rows: Rows, summary_of: Callable[[str], Summary]) -> Table:
    """Test the row `first` against each other row, paired over the cases and the seeds that both have."""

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


def scores_of(trials: Sequence[Result], metric: str) -> list[float]:
    return [trial.metrics[metric] for trial in trials if metric in trial.metrics]


def _cell(trials: Sequence[Result], metric: str, with_spread: bool) -> str:
    scores = scores_of(trials, metric)
    text = f"{fmean(scores):.1f}" if scores else ""
    if with_spread and len(scores) > 1:
        return f"{text} ± {stdev(scores):.1f} ({len(scores)} trials)"
    if with_spread and metric in trials[0].intervals:
        return text + " [{:.1f}, {:.1f}]".format(*trials[0].intervals[metric])
    return text
