"""An experiment: a grid that a preset describes, and the table or figure that it ends in."""

import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import Literal

from knowsweep.report.comparison import comparison
from knowsweep.report.panels import Table
from knowsweep.report.results import FINAL, Result, Standings
from knowsweep.report.tables import Overview, described, shown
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

    def presented(
        self,
        view: Overview,
        results: Iterable[Result],
        axes: Sequence[str],
        standings: Standings,
        summary_of: Callable[[str], Summary],
    ) -> Overview:
        """The experiment's own tables in place of the rankings. After a search they hold the winners."""
        complete = [result for result in results if result.status == "complete"]
        if standings.marks:
            winners = {name for name, mark in standings.marks.items() if mark == "winner"}
            complete = [result for result in complete if result.trial.removesuffix(FINAL) in winners]
            complete = [result for result in complete if result.trial.endswith(FINAL)] or complete
        tables: dict[str, dict[str, list[Result]]] = {}
        for result in complete:
            apart = {key: result.swept[key] for key in axes if key not in (self.rows, "seed")}
            label = shown(result.swept.get(self.rows, ""))
            label = label.partition("/")[0] if self.rows == VARIANT else label
            tables.setdefault(described(apart | result.protocol), {}).setdefault(label, []).append(result)
        boards = []
        for title, rows in tables.items():
            boards.append(self._table(title, rows))
            if self.compare in rows and len(rows) > 1:
                boards.append(comparison(str(self.compare), self.metrics[0], rows, summary_of))
        return replace(view, boards=boards, figure=self._drawn(tables) if self.figure and tables else b"")

    def _measured(self, rows: Rows) -> list[str]:
        return [name for name in self.metrics if any(_scores(trials, name) for trials in rows.values())]

    def _table(self, title: str, rows: Rows) -> Table:
        metrics = self._measured(rows)
        cells = [
            [label, *(_cell(trials, name, with_spread=name == metrics[0]) for name in metrics)]
            for label, trials in rows.items()
        ]
        return Table(title, [self.rows.rpartition(".")[2], *metrics], cells)

    def _drawn(self, tables: Mapping[str, Rows]) -> bytes:
        from matplotlib.figure import Figure

        figure = Figure((8, 3.6 * len(tables)), layout="constrained")
        for plot, (title, rows) in zip(
            figure.subplots(len(tables), squeeze=False)[:, 0], tables.items(), strict=True
        ):
            metrics = [name for name in self._measured(rows) if name != self.x]
            across = (
                [fmean(_scores(trials, self.x) or [math.nan]) for trials in rows.values()] if self.x else None
            )
            for index, name in enumerate(metrics):
                means = [fmean(_scores(trials, name) or [math.nan]) for trials in rows.values()]
                if self.figure == "curve":
                    plot.plot(across or range(len(means)), means, marker="o", label=name)
                else:
                    width = 0.8 / len(metrics)
                    places = [row - 0.4 + width * (index + 0.5) for row in range(len(rows))]
                    plot.bar(places, means, width, label=name)
            if not across:
                plot.set_xticks(range(len(rows)), list(rows), parse_math=False, fontsize="small")
            plot.set_xlabel(self.x or self.rows, parse_math=False)
            plot.set_title(title, parse_math=False, fontsize="small")
            plot.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def _scores(trials: Sequence[Result], metric: str) -> list[float]:
    return [trial.metrics[metric] for trial in trials if metric in trial.metrics]


def _cell(trials: Sequence[Result], metric: str, with_spread: bool) -> str:
    scores = _scores(trials, metric)
    text = f"{fmean(scores):.1f}" if scores else ""
    if with_spread and len(scores) > 1:
        return f"{text} ± {stdev(scores):.1f} ({len(scores)} trials)"
    if with_spread and metric in trials[0].intervals:
        return text + " [{:.1f}, {:.1f}]".format(*trials[0].intervals[metric])
    return text
