"""Turns results into a report's sections. Each protocol is analysed apart."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from knowsweep.report import charts
from knowsweep.report.analysis import TrialPoint, effects
from knowsweep.report.panels import Curves, HeatMaps, Panel, Section, Table, TradeOff
from knowsweep.report.results import FINAL, Result, SearchSummary, signed
from knowsweep.report.tables import described

_MOST_PROTOCOLS, _MOST_PLOTS = 8, 12


@dataclass
class _Trials:
    """The trials that share one protocol."""

    objective: str = ""
    points: list[TrialPoint] = field(default_factory=list)
    studies: dict[str, dict[int, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Contents:
    headline: Sequence[str]
    searches: SearchSummary
    trade_off: TradeOff | None
    panels_of: Callable[[str], Sequence[Panel]]  # the task's own, for a trial
    is_search: bool

    def sections(self, results: Iterable[Result]) -> list[Section]:
        protocols: dict[str, _Trials] = {}
        for result in results:
            self._add(protocols.setdefault(described(result.protocol), _Trials()), result)
        sections = []
        with charts.styled():
            for title, trials in [each for each in protocols.items() if each[1].points][:_MOST_PROTOCOLS]:
                best = max(trials.points, key=lambda point: signed(trials.objective)[1] * point.score).trial
                sections += [
                    Section("Across trials", title, list(self._across(trials))),
                    Section(f"Inside trial {best}", title, list(map(_drawn, self.panels_of(best)))),
                ]
        return [section for section in sections if section.panels]

    def _add(self, trials: _Trials, result: Result) -> None:
        measured = (name for name in self.headline if signed(name)[0] in result.metrics)
        trials.objective = trials.objective or next(measured, "")
        score = result.metrics.get(signed(trials.objective)[0], math.nan)  # only a complete trial has one
        if not math.isnan(score) and self.searches.marks.get(result.trial) != "superseded":
            point = self.trade_off.point(result.metrics) if self.trade_off else None
            trials.points.append(TrialPoint(result.trial, result.swept, score, point))
        if self.is_search and not result.trial.endswith(FINAL):
            study, _, number = result.trial.rpartition("-")
            trials.studies.setdefault(study and f"study {study}", {})[int(number)] = score

    def _across(self, trials: _Trials) -> Iterator[Panel]:
        points, metric = trials.points, signed(trials.objective)[0]
        if self.trade_off and len(traded := [point for point in points if point.trade_off]) > 1:
            yield charts.trade_off_chart(self.trade_off, traded)
        if trials.studies:
            yield charts.history_chart(dict(list(trials.studies.items())[:_MOST_PLOTS]), trials.objective)
        if len(points) > 2 and (found := effects(points)):
            yield charts.effects_chart(found[:_MOST_PLOTS], metric)
            shares = ((each, f"{each.importance:.0%}", f"{each.by_chance:.0%}") for each in found)
            yield Table(
                "The importance of each setting",
                ["setting", "importance", "by chance", "trials"],
                [[each.setting, share, chance, str(len(each.scores))] for each, share, chance in shares],
                f"The share of the variance of {metric} that lies between a setting's groups. "
                "A search varies settings together, so there one can take credit for another.",
                prose_columns=1,
            )


def _drawn(panel: Panel) -> Panel:
    if isinstance(panel, Curves):
        return charts.curves_chart(panel)
    return charts.heat_maps_chart(panel) if isinstance(panel, HeatMaps) else panel
