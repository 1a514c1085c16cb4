"""What a report is made of. Tasks give these as plain data, and every string in them is shown as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from knowsweep.report.results import signed


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    prose_columns: int = 0  # the first so many hold text that may wrap
    caption: str = ""  # for a paper, in place of the title
    signs: Mapping[str, int] = field(default_factory=dict)  # by column: 1 if it is better high, -1 if low


@dataclass(frozen=True)
class Picture:
    title: str
    content: bytes
    note: str = ""
    kind: Literal["png", "svg+xml"] = "png"


@dataclass(frozen=True)
class Curves:
    """A plot for each series, over the same x."""

    title: str
    x_label: str
    x: Sequence[float]
    series: Mapping[str, Sequence[float]]
    note: str = ""


@dataclass(frozen=True)
class HeatMaps:
    """Each map is [rows, columns]."""

    title: str
    x_label: str
    rows: Sequence[str]
    maps: Mapping[str, Sequence[Sequence[float]]]
    note: str = ""


type Panel = Table | Picture | Curves | HeatMaps


@dataclass(frozen=True)
class TradeOff:
    """Two metrics that pull against each other. A leading minus marks one that is better low."""

    title: str
    x: str
    y: str
    y_parts: Sequence[str] = ()  # if given, y is the mean of those of these that a trial has

    def point(self, metrics: Mapping[str, float]) -> tuple[float, float] | None:
        x, y = signed(self.x)[0], signed(self.y)[0]
        parts = [metrics[name] for name in self.y_parts or [y] if name in metrics]
        return (metrics[x], fmean(parts)) if parts and x in metrics else None


@dataclass(frozen=True)
class Section:
    title: str
    subtitle: str
    panels: Sequence[Panel]
