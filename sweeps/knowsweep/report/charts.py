"""Draws panels, analyses and an experiment's figure."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from knowsweep.report.analysis import Effect, TrialPoint, pareto_front
from knowsweep.report.experiment import Experiment, Rows, scores_of
from knowsweep.report.panels import Curves, HeatMaps, Picture, TradeOff
from knowsweep.report.results import signed

_BLUE, _ORANGE, _GREY = "#2563a8", "#d9730d", "#9aa3ad"
_STYLE: Any = {
    "text.parse_math": False,  # users' text is never read as mathematics
    "svg.fonttype": "none",  # the browser sets the text, in any script
    "svg.hashsalt": "knowsweep",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "legend.frameon": False,
}
_COLUMNS, _MOST_LABELS, _MOST_VECTOR_POINTS = 4, 12, 500


class _Subplots:
    def __init__(self, plots: int, size: tuple[float, float], **sharing: Any) -> None:
        columns, rows = min(plots, _COLUMNS), math.ceil(plots / _COLUMNS)
        self.figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
        grid = self.figure.subplots(rows, columns, squeeze=False, **sharing).flatten()
        self.plots: Any = grid[:plots]
        for spare in grid[plots:]:
            spare.remove()

    def picture(self, title: str, note: str) -> Picture:
        drawn = io.BytesIO()
        self.figure.savefig(drawn, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
        return Picture(title, drawn.getvalue(), note, "svg+xml")


@contextmanager
def styled() -> Iterator[None]:
    """Apply the report's style. Every `_chart` function must be called inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def trade_off_chart(trade_off: TradeOff, trials: Sequence[TrialPoint]) -> Picture:
    (x_name, x_sign), (y_name, y_sign) = signed(trade_off.x), signed(trade_off.y)
    points = np.array([spot.trade_off for spot in trials], float)
    front = pareto_front([(x_sign * x, y_sign * y) for x, y in points])
    sheet = _Subplots(1, (5.4, 3.4))
    (plot,) = sheet.plots
    _dots(plot, *points.T, label="trial")
    plot.plot(*points[front].T, "o-", color=_ORANGE, label="Pareto front")
    stride = math.ceil(len(front) / _MOST_LABELS)
    named = points[:, 1].argsort() if len(trials) <= _MOST_LABELS else front[::stride]
    for rank, index in enumerate(named):  # neighbours take opposite sides
        side = {"xytext": (-6, 0), "ha": "right"} if rank % 2 else {"xytext": (6, 0)}
        label = _short(trials[index].trial)
        plot.annotate(label, points[index], textcoords="offset points", va="center", size=8, **side)
    plot.margins(0.1)
    plot.set(xlabel=x_name, ylabel=y_name)
    plot.legend()
    names = ", ".join(trials[index].trial for index in front[: 4 * _MOST_LABELS])
    return sheet.picture(trade_off.title, f"No trial beats these in both: {names}.")


def effects_chart(effects: Sequence[Effect], metric: str) -> Picture:
    sheet = _Subplots(len(effects), (2.7, 2.7), sharey=True)
    for plot, effect in zip(sheet.plots, effects, strict=True):
        if (places := effect.numbers) is None or not effect.is_continuous:
            order = dict(zip(effect.labels, effect.labels if places is None else places, strict=True))
            levels = {label: place for place, label in enumerate(sorted(order, key=order.__getitem__))}
            places = np.array([levels[label] for label in effect.labels])
            named = list(levels)[:: math.ceil(len(levels) / _MOST_LABELS)]
            slant = {"rotation": 35, "ha": "right"} if sum(map(len, named)) > 22 else {}
            plot.set_xticks([levels[label] for label in named], list(map(_short, named)), **slant)
            plot.margins(x=0.15)
        elif places.min() > 0 and places.max() > 20 * places.min():
            plot.set_xscale("log")
            if places.max() < 300 * places.min():
                plot.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            plot.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
        _dots(plot, places, effect.scores)
        groups = effect.groups
        x, y = (np.bincount(groups, each) / np.bincount(groups) for each in (places, effect.scores))
        plot.plot(np.sort(x), y[x.argsort()], "D" if effect.numbers is None else "D-", color=_ORANGE, ms=4)
        plot.set_xlabel(_short(effect.setting, 36))
    sheet.plots[0].set_ylabel(metric)
    return sheet.picture("The effect of each setting", "A dot is a trial, and a diamond the mean of a group.")


def history_chart(studies: Mapping[str, Mapping[int, float]], objective: str) -> Picture:
    """Draw each study's scores by trial number. A trial that was pruned or failed has NaN."""
    metric, sign = signed(objective)
    sheet = _Subplots(len(studies), (5.4, 3.4) if len(studies) == 1 else (2.7, 2.7), sharey=True)
    for plot, (name, by_number) in zip(sheet.plots, studies.items(), strict=True):
        numbers, scores = np.array(sorted(by_number.items())).T
        _dots(plot, numbers, scores)
        plot.step(numbers, sign * np.fmax.accumulate(sign * scores), where="post", color=_ORANGE)
        stopped = numbers[np.isnan(scores)]
        plot.plot(stopped, [0.02] * len(stopped), "x", color=_GREY, transform=plot.get_xaxis_transform())
        plot.set(xlabel="trial", title=_short(name, 36))
        plot.xaxis.set_major_locator(MaxNLocator(integer=True))
    sheet.plots[0].set_ylabel(metric)
    return sheet.picture("Search history", "The line is the best so far. A cross was pruned or failed.")


def curves_chart(curves: Curves) -> Picture:
    sheet = _Subplots(len(curves.series), (3.2, 2.4))
    for plot, (name, values) in zip(sheet.plots, curves.series.items(), strict=True):
        plot.plot(curves.x, values, ".-", color=_BLUE)
        plot.set(xlabel=curves.x_label, ylabel=name)
        plot.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return sheet.picture(curves.title, curves.note)


def heat_maps_chart(heat: HeatMaps) -> Picture:
    sheet = _Subplots(len(heat.maps), (10.8 / len(heat.maps), 1 + 0.17 * len(heat.rows)), sharey=True)
    for plot, (name, values) in zip(sheet.plots, heat.maps.items(), strict=True):
        image = plot.imshow(values, cmap="Blues", aspect="auto", interpolation="nearest")
        sheet.figure.colorbar(image, ax=plot)
        plot.set(title=name, xlabel=heat.x_label)
        plot.set_yticks(range(len(heat.rows)), [_short(row, 44) for row in heat.rows], size=8)
    return sheet.picture(heat.title, heat.note)


def experiment_figure(experiment: Experiment, tables: Mapping[str, Rows]) -> Figure:
    """Draw an experiment's tables as one figure, in matplotlib's default style."""
    figure, x = Figure((8, 3.6 * len(tables)), layout="constrained"), experiment.x
    plots = figure.subplots(len(tables), squeeze=False)[:, 0]
    for plot, (title, rows) in zip(plots, tables.items(), strict=True):
        metrics = [name for name in experiment.measured(rows) if name != x]
        for index, name in enumerate(metrics):
            if experiment.figure == "curve":
                plot.plot(_means(rows, x) if x else range(len(rows)), _means(rows, name), "o-", label=name)
            else:
                width = 0.8 / len(metrics)
                places = [row - 0.4 + width * (index + 0.5) for row in range(len(rows))]
                plot.bar(places, _means(rows, name), width, label=name)
        if not x:
            plot.set_xticks(range(len(rows)), list(rows), parse_math=False, fontsize="small")
        plot.set_xlabel(x or experiment.rows, parse_math=False)
        plot.set_title(title, parse_math=False, fontsize="small")
        plot.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def rendered(figure: Figure, format: str) -> bytes:
    undated = {"CreationDate": None} if format == "pdf" else None
    figure.savefig(picture := io.BytesIO(), format=format, dpi=110, metadata=undated)
    return picture.getvalue()


def _means(rows: Rows, metric: str) -> list[float]:
    return [fmean(scores_of(trials, metric) or [math.nan]) for trials in rows.values()]


def _dots(plot: Any, x: Any, y: Any, **more: Any) -> None:
    rasterized = len(x) > _MOST_VECTOR_POINTS
    plot.plot(x, y, "o", color=_BLUE, alpha=0.55, ms=5, mew=0, rasterized=rasterized, **more)


def _short(text: str, width: int = 20) -> str:
    """Put text on one short line, without the control characters that XML cannot hold."""
    line = "".join(each if each.isprintable() else " " for each in text)
    return line if len(line) <= width else line[: width - 1] + "…"
