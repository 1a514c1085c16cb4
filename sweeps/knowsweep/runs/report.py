"""Writes the report of one run folder, or of several side by side."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.io.outputs import write_outputs
from knowsweep.presets import conf_table
from knowsweep.report.charts import experiment_figure, rendered
from knowsweep.report.contents import Contents
from knowsweep.report.exports import latex, markdown, render_page
from knowsweep.report.panels import Panel, Picture, Section
from knowsweep.report.results import Result, SearchSummary
from knowsweep.report.tables import Overview, overview, print_overview
from knowsweep.runs.folder import RunFolder, State
from knowsweep.runs.manifest import CHECKSUM, manifest_of
from knowsweep.runs.migrations import moved_classes
from knowsweep.task import Summary, load_task

PAGE = "report.html"
_MOST_DIFFERENCES = 4


class Report:
    """Iterates over the results. With several runs, a trial is named `<run>/<trial>`."""

    def __init__(self, runs: Sequence[RunFolder], task: Any, state: State, searches: SearchSummary) -> None:
        self._task, self._state, self._searches = task, state, searches
        self._runs = dict(zip(_prefixes(runs), runs, strict=True))
        self._differences = _differences(runs) if len(runs) > 1 else [{}]
        self.headline = state.headline or task.headline

    def __iter__(self) -> Iterator[Result]:
        for (prefix, run), differences in zip(self._runs.items(), self._differences, strict=True):
            for result in run:
                changes = {"trial": prefix + result.trial, "swept": differences | result.swept}
                yield result.model_copy(update=changes)

    def view(self, paired: bool = True) -> Overview:
        experiment = self._state.experiment if paired else None
        by_case = (lambda trial: self._summary(trial).by_case) if paired and not experiment else None
        view = overview(self, self.headline, self._searches, by_case)
        if experiment:
            groups = experiment.grouped(self, self._state.axes, self._searches)
            view = replace(view, tables=experiment.tables(groups, self._summary))
            if experiment.figure and groups:
                drawn = experiment_figure(experiment, groups)
                figure = Picture("The tables above, drawn", rendered(drawn, "png"))
                return replace(view, figure=figure, figure_pdf=rendered(drawn, "pdf"))
        return view

    def write(self, page: Path, named: bool = False) -> Overview:
        """Write the page, which the user may have `named`, and beside it the tables as Markdown and LaTeX."""
        view, (first, *others) = self.view(), self._runs.values()
        trade_off = getattr(self._task, "trade_off", None)
        is_search = first.is_search and not others
        contents = Contents(self.headline, self._searches, trade_off, self._panels, is_search)
        sections, is_own = contents.sections(self), page == first.folder / PAGE
        files = _chart_files(sections, page.with_name("charts" if is_own else f"{page.stem}-charts")) | {
            page: render_page(self._name, view, sections).encode(),
            page.with_suffix(".md"): markdown(view.tables).encode(),
            page.with_suffix(".tex"): latex(view.tables, first.folder.name if is_own else page.stem).encode(),
        }
        if is_own:
            if view.figure:
                files |= {
                    page.with_name("figure.png"): view.figure.content,
                    page.with_name("figure.pdf"): view.figure_pdf,
                }
        else:
            given = {page: files.pop(page)} if named else {}
            write_outputs(files)
            files = given
        for path, content in files.items():
            write_atomically(path, content)
        return view

    def write_interim(self) -> None:
        """Write only the rankings, which cost the driver little."""
        view = self.view(paired=False)
        notes = [*view.notes, "The sweep has not ended. `knowsweep report` adds the charts."]
        write_atomically(self._runs[""].folder / PAGE, render_page(self._name, replace(view, notes=notes)))

    @property
    def _name(self) -> str:
        return ", ".join(prefix[:-1] or run.folder.name for prefix, run in self._runs.items())

    def _find(self, trial: str) -> tuple[RunFolder, str]:
        prefix, slash, name = trial.rpartition("/")
        return self._runs[prefix + slash], name

    def _summary(self, trial: str) -> Summary:
        run, name = self._find(trial)
        summary: Summary = self._task.reduce(run.records(name))
        return summary

    def _panels(self, trial: str) -> Sequence[Panel]:
        run, name = self._find(trial)
        panels = getattr(self._task, "panels", None)
        return panels(run.records(name), run.path(name)) if panels else ()


def _chart_files(sections: Sequence[Section], folder: Path) -> dict[Path, bytes]:
    """Name each chart by its section's number and its title."""
    return {
        folder / f"{number}-{'-'.join(re.findall(r'[a-z0-9]+', panel.title.lower()))[:60]}.svg": panel.content
        for number, section in enumerate(sections, 1)
        for panel in section.panels
        if isinstance(panel, Picture) and panel.kind == "svg+xml"
    }


def report(runs: Sequence[Path], out: Path | None) -> None:
    folders = list(dict.fromkeys(runs))
    page = out or (Path("comparison.html").resolve() if len(folders) > 1 else folders[0] / PAGE)
    if page.suffix.lower() != ".html":
        raise InputError(f"--out {page} must end in .html.")
    task, *others = sorted({_settings(folder)["task"] for folder in folders})
    if others:
        raise InputError(f"These runs are of different tasks: {', '.join([task, *others])}.")
    opened = [RunFolder(folder) for folder in folders]
    state = opened[0].state() if len(opened) == 1 else State()
    named = zip(_prefixes(opened), opened, strict=True)
    marks = {prefix + trial: mark for prefix, run in named for trial, mark in run.marks().items()}
    view = Report(opened, load_task(task), state, SearchSummary(marks, state.notes)).write(page, bool(out))
    print_overview(view, page)


def _prefixes(runs: Sequence[RunFolder]) -> list[str]:
    """Take as few of each folder's last names as tell them all apart."""
    if len(runs) == 1:
        return [""]
    depths = range(1, max(len(run.folder.parts) for run in runs) + 1)
    tried = (["/".join(run.folder.parts[-depth:]) + "/" for run in runs] for depth in depths)
    return next(names for names in tried if len(set(names)) == len(runs))


def _settings(folder: Path) -> dict[str, Any]:
    """Read the settings that a run is bound to, with the hashes of the user's own code."""
    manifest = manifest_of(folder, required=True)
    code = {f"{name}.code": digest[:8] for name, digest in manifest.get("code", {}).items()}
    return {**code, **manifest["settings"], **moved_classes(manifest["settings"])}


def _differences(runs: Sequence[RunFolder]) -> list[dict[str, Any]]:
    """Find the settings that tell the runs apart. Where presets differ, their names stand for the rest."""
    settings = [_settings(run.folder) for run in runs]
    keys = [
        key
        for key, value in settings[0].items()
        if all(key in each and not isinstance(each[key], list | dict) for each in settings)
        and any(each[key] != value for each in settings)
        and not key.startswith((CHECKSUM, *conf_table("task_keys")["not_compared"]))
    ]
    named = tuple(key.removesuffix("name") for key in keys if key.endswith(".name"))
    keys = [key for key in keys if key.endswith(".name") or not key.startswith(named)][:_MOST_DIFFERENCES]
    return [{key.removesuffix(".name"): each[key] for key in keys} for each in settings]
