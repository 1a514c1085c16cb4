"""From results to a report's sections. Each protocol is analysed apart."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from knowsweep.report import charts
from knowsweep.report.analysis import Spot, effects
from knowsweep.report.panels import Curves, HeatMaps, Panel, Section, Table, TradeOff
from knowsweep.report.results import FINAL, Result, Standings
from knowsweep.report.tables import described, signed

_MOST_PROTOCOLS, _MOST_PLOTS = 8, 12


@dataclass(frozen=True)
class Contents:
    headline: Sequence[str]
    standings: Standings
    trade_off: TradeOff | None
    panels_of: Callable[[str], Sequence[Panel]]  # the task's own, for a trial
    is_search: bool

    def sections(self, results: Iterable[Result]) -> list[Section]:
        objective = self.headline[0] if self.headline else ""
        spots: dict[str, list[Spot]] = {}
        objectives: dict[str, str] = {}
        histories: dict[str, dict[str, dict[int, float]]] = {}
        for result in results:
            title = described(result.protocol)
            if result.status == "complete" and self.standings.marks.get(result.trial) != "superseded":
                measured = (name for name in self.headline if signed(name)[0] in result.metrics)
                objective = objectives.setdefault(title, next(measured, ""))
                if (metric := signed(objective)[0]) in result.metrics:
                    spots.setdefault(title, []).append(self._spot(result, metric))
            if self.is_search and not result.trial.endswith(FINAL):
                study, _, number = result.trial.rpartition("-")
                score = result.metrics.get(signed(objective)[0], math.nan)
                histories.setdefault(title, {}).setdefault(study and f"study {study}", {})[int(number)] = (
                    score
                )
        sections = []
        with charts.styled():
            for title, own in list(spots.items())[:_MOST_PROTOCOLS]:
                objective, studies = (
                    objectives[title],
                    dict(list(histories.get(title, {}).items())[:_MOST_PLOTS]),
                )
                panels = list(self._across(own, objective))
                panels[1:1] = [charts.history_chart(studies, objective)] if studies else []
                best = max(own, key=lambda spot: signed(objective)[1] * spot.score).trial
                sections += [
                    Section("Across trials", title, panels),
                    Section(f"Inside trial {best}", title, list(map(_drawn, self.panels_of(best)))),
                ]
        return [section for section in sections if section.panels]

    def _spot(self, result: Result, metric: str) -> Spot:
        names = [signed(name)[0] for name in (self.trade_off.x, self.trade_off.y)] if self.trade_off else [""]
        pair = [result.metrics[name] for name in names if name in result.metrics]
        return Spot(
            result.trial, result.swept, result.metrics[metric], (pair[0], pair[1]) if pair[1:] else None
        )

    def _across(self, spots: Sequence[Spot], objective: str) -> Iterator[Panel]:
        metric, traded = signed(objective)[0], [spot for spot in spots if spot.trade_off]
        if self.trade_off and len(traded) > 1:
            yield charts.trade_off_chart(self.trade_off, traded)
        if len(spots) > 2 and (found := effects(spots)):
            yield charts.effects_chart(found[:_MOST_PLOTS], metric)
            yield Table(
                "The importance of each setting",
                ["setting", "importance", "by chance", "trials"],
                [
                    [each.setting, f"{each.importance:.0%}", f"{each.by_chance:.0%}", str(len(each.scores))]
                    for each in found
                ],
                f"The share of the variance of {metric} that lies between a setting's groups. "
                "A search varies settings together, so there one can take credit for another.",
                prose_columns=1,
            )


def _drawn(panel: Panel) -> Panel:
    if isinstance(panel, Curves):
        return charts.curves_chart(panel)
    return charts.heat_maps_chart(panel) if isinstance(panel, HeatMaps) else panel
