"""Writes the report of one run folder, or of several side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from knowsweep.engine.manifest import manifest_of
from knowsweep.engine.state import State
from knowsweep.engine.store import RunFolder
from knowsweep.engine.worker import load_task
from knowsweep.errors import InputError
from knowsweep.io.files import write_atomically
from knowsweep.io.outputs import write_unnamed
from knowsweep.report.exports import latex, markdown
from knowsweep.report.page import render_page
from knowsweep.report.panels import Panel
from knowsweep.report.results import Result, Standings
from knowsweep.report.tables import Overview, overview, print_overview
from knowsweep.task import Summary

PAGE = "report.html"
_MOST_DIFFERENCES = 4
# These are in the protocol, or change only what is measured and kept.
_SAY_NOTHING = ("dataset.", "the grid", "metrics.", "save_")


class Report:
    """Iterates over the results. With several runs, a trial is named `<run>/<trial>`."""

    def __init__(self, runs: Sequence[RunFolder], task: Any, state: State, standings: Standings) -> None:
        self._task, self._state, self._standings = task, state, standings
        self._runs = dict(zip(_prefixes(runs), runs, strict=True))
        self._differences = _differences(runs) if len(runs) > 1 else [{}]
        self.headline = state.headline or task.headline

    @classmethod
    def of_folders(cls, folders: Sequence[Path]) -> Report:
        tasks = {folder: manifest_of(folder, required=True)["settings"]["task"] for folder in folders}
        if len(set(tasks.values())) > 1:
            raise InputError(f"These runs are of different tasks: {', '.join(sorted(set(tasks.values())))}.")
        runs = [RunFolder(folder) for folder in tasks]
        state = runs[0].state() if len(runs) == 1 else State()
        marks = {
            prefix + trial: mark
            for prefix, run in zip(_prefixes(runs), runs, strict=True)
            for trial, mark in run.marks().items()
        }
        return cls(runs, load_task(tasks[folders[0]]), state, Standings(marks, state.notes))

    def __iter__(self) -> Iterator[Result]:
        for (prefix, run), differences in zip(self._runs.items(), self._differences, strict=True):
            for result in run:
                yield result.model_copy(
                    update={"trial": prefix + result.trial, "swept": differences | result.swept}
                )

    def view(self, paired: bool = True) -> Overview:
        experiment = self._state.experiment if paired else None
        by_case = (lambda trial: self._summary(trial).by_case) if paired and not experiment else None
        view = overview(self, self.headline, self._standings, by_case)
        if experiment:
            return experiment.presented(view, self, self._state.axes, self._standings, self._summary)
        return view

    def write(self, page: Path, named: bool = False) -> Overview:
        """The page, which the user may have `named`, and beside it the tables as Markdown and LaTeX."""
        from knowsweep.report.contents import Contents

        view, (first, *others) = self.view(), self._runs.values()
        trade_off = getattr(self._task, "trade_off", None)
        contents = Contents(
            self.headline, self._standings, trade_off, self._panels, first.is_search and not others
        )
        files = {
            page: render_page(self._name, view, contents.sections(self)).encode(),
            page.with_suffix(".md"): markdown(view.boards).encode(),
            page.with_suffix(".tex"): latex(view.boards).encode(),
        }
        if page == first.folder / PAGE:  # the run's own files
            files |= {page.with_name("figure.png"): view.figure} if view.figure else {}
        else:
            given = {page: files.pop(page)} if named else {}
            write_unnamed(files)
            files = given
        for path, content in files.items():
            write_atomically(path, content)
        return view

    def write_interim(self, page: Path) -> None:
        """Only the rankings, which cost the driver little."""
        view = self.view(paired=False)
        notes = [*view.notes, "The sweep has not ended. `knowsweep report` adds the charts."]
        write_atomically(page, render_page(self._name, replace(view, notes=notes)))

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
        return (
            self._task.panels(run.records(name), run.trial_folder(name))
            if hasattr(self._task, "panels")
            else ()
        )


def report(folders: Sequence[Path], out: Path | None) -> None:
    folders = list(dict.fromkeys(folders))
    page = out or (Path("comparison.html").resolve() if len(folders) > 1 else folders[0] / PAGE)
    if page.suffix.lower() != ".html":
        raise InputError(f"--out {page} must end in .html.")
    print_overview(Report.of_folders(folders).write(page, named=bool(out)), page)


def _prefixes(runs: Sequence[RunFolder]) -> list[str]:
    """As few of each folder's last names as tell them all apart."""
    if len(runs) == 1:
        return [""]
    depths = range(1, max(len(run.folder.parts) for run in runs) + 1)
    tried = (["/".join(run.folder.parts[-depth:]) + "/" for run in runs] for depth in depths)
    return next(names for names in tried if len(set(names)) == len(runs))


def _differences(runs: Sequence[RunFolder]) -> list[dict[str, Any]]:
    """The settings that tell the runs apart. Where two presets differ, their names stand for the rest."""
    settings = [
        {f"{name}.code": code[:8] for name, code in manifest.get("code", {}).items()} | manifest["settings"]
        for manifest in (manifest_of(run.folder) for run in runs)
    ]
    keys = [
        key
        for key, value in settings[0].items()
        if all(key in each and not isinstance(each[key], list | dict) for each in settings)
        and any(each[key] != value for each in settings)
        and not key.startswith(_SAY_NOTHING)
    ]
    named = tuple(key.removesuffix("name") for key in keys if key.endswith(".name"))
    keys = [key for key in keys if key.endswith(".name") or not key.startswith(named)][:_MOST_DIFFERENCES]
    return [{key.removesuffix(".name"): each[key] for key in keys} for each in settings]
