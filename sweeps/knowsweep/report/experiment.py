"""An experiment: a grid that a preset describes, and the table or figure that it ends in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import Literal

import numpy as np

from knowsweep.report.panels import Table
from knowsweep.report.results import FINAL, Result, SearchSummary, averaged, origin_of
from knowsweep.report.statistics import corrected_test, paired_interval, sign_test
from knowsweep.report.tables import caption_of, described, direction, shown
from knowsweep.settings import Settings
from knowsweep.task import Summary

VARIANT = "variant"

type Rows = Mapping[str, Sequence[Result]]  # the trials that are averaged in each row, by its label


class Experiment(Settings):
    grid: tuple[str, ...] = ()  # overrides, as typed; the command line may replace them
    variants: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (named overrides, which make one more axis)
    rows: str = VARIANT  # the swept setting that names a table's rows
    metrics: tuple[str, ...]
    intervals: tuple[str, ...] = ()  # the metrics, beside the first, that are shown with their uncertainty
    figure: Literal["bars", "curve"] | None = None
    x: str | None = None  # a metric to draw the curve against, in place of the rows' labels
    compare: str | None = None  # the row that is tested against each other, by the first metric
    compare_all: bool = False  # every pair of rows is tested, with a correction for their number
    only_row: str = ""  # the value that the command line has fixed `rows` at

    def overrides(self) -> list[str]:
        return [*self.grid, *([f"{VARIANT}={','.join(self.variants)}"] if self.variants else [])]

    def grouped(
        self, results: Iterable[Result], axes: Sequence[str], searches: SearchSummary
    ) -> Mapping[str, Rows]:
        """Sort the complete trials into the rows of each table. After a search, only the winners count."""
        complete = [result for result in results if result.status == "complete"]
        if searches.marks:
            winners = {name for name, mark in searches.marks.items() if mark == "winner"}
            complete = [result for result in complete if origin_of(result.trial)[0] in winners]
            complete = [result for result in complete if result.trial.endswith(FINAL)] or complete
        tables: dict[str, dict[str, list[Result]]] = {}
        for result in complete:
            apart = {key: result.swept[key] for key in axes if key not in (self.rows, "seed")}
            label = shown(result.swept.get(self.rows, self.only_row))
            label = label.partition("/")[0] if self.rows == VARIANT else label
            tables.setdefault(described(apart | result.protocol), {}).setdefault(label, []).append(result)
        return tables

    def tables(self, groups: Mapping[str, Rows], summary_of: Callable[[str], Summary]) -> list[Table]:
        tables = []
        for title, rows in groups.items():
            tables.append(self._table(title, rows))
            if self.compare in rows and len(rows) > 1:
                tables.append(comparison(str(self.compare), self.metrics[0], rows, summary_of))
            if self.compare_all and len(rows) > 1:
                tables.append(all_comparisons(self.metrics[0], rows, summary_of))
        return tables

    def measured(self, rows: Rows) -> list[str]:
        return [name for name in self.metrics if any(scores_of(trials, name) for trials in rows.values())]

    def _table(self, title: str, rows: Rows) -> Table:
        metrics = self.measured(rows)
        cells = [
            [
                label,
                *(_cell(trials, name, with_spread=name in (metrics[0], *self.intervals)) for name in metrics),
            ]
            for label, trials in rows.items()
        ]
        protocol = next(iter(rows.values()))[0].protocol
        apart = title.removesuffix(described(protocol)).strip(", ")
        caption = caption_of(dict(protocol) | ({"with": apart} if apart else {}))
        caption += " A ± is the standard deviation over repeats." * any(each[1:] for each in rows.values())
        signs = {name: sign for name in metrics if (sign := direction(name))}
        return Table(title, [self.rows.rpartition(".")[2], *metrics], cells, caption=caption, signs=signs)


def comparison(first: str, metric: str, rows: Rows, summary_of: Callable[[str], Summary]) -> Table:
    """Test the row `first` against each other row, paired over the cases and the seeds that both have."""
    scored, cells = _by_seed(metric, rows, summary_of), []
    every = [scores for row in scored.values() for scores in row.values()]
    right_or_wrong = all(np.isin(scores[~np.isnan(scores)], (0, 100)).all() for scores in every)
    ours = scored.pop(first)
    for label, theirs in scored.items():
        if len(differences := _paired(ours, theirs)):
            chances = " ".join(f"{sign_test(each):.2g}" for each in differences)
            cells.append([label, *_verdict(differences, *paired_interval(differences), chances)])
    test = "McNemar" if right_or_wrong else "sign test"
    header = ["against", "difference", f"{test} p by seed", "verdict"]
    return Table(f"The {metric} of {first}, paired by case and seed", header, cells)


def all_comparisons(metric: str, rows: Rows, summary_of: Callable[[str], Summary]) -> Table:
    scored, pairs, cells = _by_seed(metric, rows, summary_of), {}, []
    ranked = sorted(filter(scored.get, rows), key=lambda label: -fmean(scores_of(rows[label], metric)))
    for first, second in combinations(ranked, 2):
        if len(differences := _paired(scored[first], scored[second])):
            pairs[first, second] = differences
    for labels, differences in pairs.items():
        low, high, chance = corrected_test(differences, len(pairs))
        cells.append([*labels, *_verdict(differences, low, high, f"{chance:.2g}")])
    title = f"Differences in {metric}, paired by case and seed, with Bonferroni's correction for {len(pairs)}"
    return Table(title, ["this", "against", "difference", "p", "verdict"], cells, prose_columns=2)


def _paired(ours: Mapping[object, np.ndarray], theirs: Mapping[object, np.ndarray]) -> np.ndarray:
    """Gives the differences, [seeds, cases], over the seeds that both have."""
    return np.array([scores - theirs[seed] for seed, scores in ours.items() if seed in theirs])


def _verdict(differences: np.ndarray, low: float, high: float, chances: str) -> list[str]:
    verdict = "gain" if low > 0 else "loss" if high < 0 else "not shown"
    return [f"{np.nanmean(differences):+.1f} [{low:.1f}, {high:.1f}]", chances, verdict]


def _by_seed(
    metric: str, rows: Rows, summary_of: Callable[[str], Summary]
) -> dict[str, dict[object, np.ndarray]]:
    """Gives each row's scores for each seed and case."""
    return {
        label: {
            trial.swept.get("seed"): np.array(scores)
            for trial in trials
            if (scores := summary_of(trial.trial).by_case.get(metric))
        }
        for label, trials in rows.items()
    }


def scores_of(trials: Sequence[Result], metric: str) -> list[float]:
    if metric == "seconds_a_case":
        return [trial.seconds / trial.cases for trial in trials]
    return [trial.metrics[metric] for trial in trials if metric in trial.metrics]


def _cell(trials: Sequence[Result], metric: str, with_spread: bool) -> str:
    scores = scores_of(trials, metric)
    text = f"{fmean(scores):{',.0f' if metric == 'bytes' else '.1f'}}" if scores else ""
    if with_spread and (bounds := averaged(trials).intervals.get(metric)):
        text += " [{:.1f}, {:.1f}]".format(*bounds)
    if with_spread and len(scores) > 1:
        text += f" ± {stdev(scores):.1f} ({len(scores)} trials)"
    return text
