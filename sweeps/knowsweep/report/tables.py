"""Presents results as leaderboards and as CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from knowsweep.presets import conf_table
from knowsweep.report.panels import Picture, Table
from knowsweep.report.results import JOINED, Result, SearchSummary, over_seeds, signed
from knowsweep.report.statistics import paired_interval

MAX_ROWS = 100
GENERATED = "generated_"
type ByCase = Callable[[str], Mapping[str, Sequence[float]]]  # a trial's `Summary.by_case`


@dataclass(frozen=True)
class Overview:
    tables: list[Table]
    notes: list[str]
    failures: list[str]
    figure: Picture | None = None
    figure_pdf: bytes = b""


def ranked_groups(
    results: Iterable[Result], headline: Sequence[str], searches: SearchSummary
) -> tuple[dict[str, list[Result]], Counter[str]]:
    """Give the best complete trials of each protocol, averaged over seeds, and how many there were.

    A minus before a metric ranks lowest first.
    """
    groups, counts = dict[str, list[Result]](), Counter[str]()
    standing = (
        each
        for each in results
        if each.status == "complete" and searches.marks.get(each.trial) != "superseded"
    )
    for result in over_seeds(standing):
        counts[title := described(result.protocol)] += 1
        (group := groups.setdefault(title, [])).append(result)
        if len(group) > 2 * MAX_ROWS:
            group[:] = _best(group, headline)
    return {title: _best(group, headline) for title, group in groups.items()}, counts


def overview(
    results: Iterable[Result], headline: Sequence[str], searches: SearchSummary, by_case: ByCase | None = None
) -> Overview:
    """Rank the trials, and gather what else a reader must know."""
    failed: dict[str, list[str]] = {}
    pruned, remarks = 0, list[str]()

    def noted(result: Result) -> Result:
        nonlocal pruned, remarks
        pruned += result.status == "pruned"
        remarks = remarks or [f"Trial {result.trial}: {note}" for note in result.notes]
        if result.status == "failed":
            failed.setdefault(result.cause, []).append(result.trial)
        return result

    groups, counts = ranked_groups(map(noted, results), headline, searches)
    cut = {title: f" (the best {MAX_ROWS} of {count})" for title, count in counts.items() if count > MAX_ROWS}
    tables = [
        _leaderboard(title + cut.get(title, ""), group, headline, by_case) for title, group in groups.items()
    ]
    notes = [f"Pruned, and so not ranked: {pruned}."] * bool(pruned) + [*searches.notes, *remarks]
    more = {cause: f" and {len(names) - 1} more" for cause, names in failed.items() if names[1:]}
    failures = [f"Trial {names[0]}{more.get(cause, '')} failed: {cause}" for cause, names in failed.items()]
    return Overview(tables, notes, failures)


def described(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items())


def caption_of(protocol: Mapping[str, object]) -> str:
    """Say in a sentence what a table was measured on, without the hashes that tell protocols apart."""
    facts = {
        key: value for key, value in protocol.items() if key not in conf_table("task_keys")["not_captioned"]
    }
    where = [str(facts.pop("dataset"))] if "dataset" in facts else []
    where += [f"{facts.pop('split')} split".replace("valid ", "validation ")] if "split" in facts else []
    where += [f"{facts.pop('cases')} cases"] if "cases" in facts else []
    where += [described(facts).replace("_", " ")] if facts else []
    return f"Results{' on ' * bool(where)}{', '.join(where)}. Brackets hold 95% intervals over cases."


def direction(metric: str, lowest: Collection[str] = ()) -> int:
    """Give 1 if a metric is better high, -1 if low, and 0 if it is no matter of better or worse."""
    listed = conf_table("task_keys")["directions"].items()
    return -1 if metric in lowest else next((sign for pattern, sign in listed if fnmatch(metric, pattern)), 1)


def as_typed(swept: Mapping[str, object]) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in swept.items())


def _shared(results: Sequence[Result], headline: Sequence[str]) -> list[str]:
    return [name for name in headline if all(signed(name)[0] in result.metrics for result in results)]


def _best(results: Sequence[Result], headline: Sequence[str]) -> list[Result]:
    for name in _shared(results, headline)[:1]:
        metric, sign = signed(name)
        results = sorted(results, key=lambda result: result.metrics[metric], reverse=sign > 0)
    return list(results[:MAX_ROWS])


def _leaderboard(
    title: str, results: Sequence[Result], headline: Sequence[str], by_case: ByCase | None
) -> Table:
    metrics = [signed(name)[0] for name in _shared(results, headline)]
    # A metric whose earlier value is a headline too shares its column with it.
    paired = {name for name in metrics[1:] if f"before_{name}" in metrics[1:]}
    metrics = [name for name in metrics if name in paired or name.removeprefix("before_") not in paired]
    # So does a forced score with its generated one.
    twinned = {name for name in metrics if GENERATED + name in metrics[1:]} - paired
    metrics = [name for name in metrics if name in twinned or name.removeprefix(GENERATED) not in twinned]
    swept = list(dict.fromkeys(key for result in results for key in result.swept))
    rows, ranked = [], results
    behind = _behind_the_best(ranked, metrics[0], by_case) if by_case and metrics and ranked[1:] else []
    for place, result in enumerate(ranked):
        columns = ([f"before_{name}"] * (name in paired) + [name] for name in metrics)
        scores = [" → ".join(f"{result.metrics[name]:.1f}" for name in names) for names in columns]
        if metrics and metrics[0] in result.intervals:
            scores[0] += " [{:.1f}, {:.1f}]".format(*result.intervals[metrics[0]])
        for column, name in enumerate(metrics):
            scores[column] += f" / {result.metrics[GENERATED + name]:.1f}" if name in twinned else ""
        scores[1:1] = behind[place : place + 1]
        rows.append([result.trial, *(shown(result.swept.get(key, "")) for key in swept), *scores])
    short = [key.rpartition(".")[2] for key in swept]
    metrics[1:1] = ["from the best"] * bool(behind)
    header = ["trial", *(short if len(set(short)) == len(short) else swept), *metrics]
    title += "; a / b is forced / generated" * bool(twinned)
    caption = caption_of(results[0].protocol) + " A pair a / b is forced / generated." * bool(twinned)
    lowest = frozenset(name[1:] for name in headline if name.startswith("-"))
    signs = {name: sign for name in metrics if name not in paired and (sign := direction(name, lowest))}
    return Table(title, header, rows, prose_columns=1 + len(swept), caption=caption, signs=signs)


def _behind_the_best(ranked: Sequence[Result], metric: str, by_case: ByCase) -> list[str]:
    """Pair each trial with the best, over the cases that both have scored. This needs `by_case`."""

    def scores_of(result: Result) -> np.ndarray:
        return np.asarray(
            np.mean([by_case(trial).get(metric, ()) for trial in result.trial.split(JOINED)], 0)
        )

    best, cells = scores_of(ranked[0]), [""]
    for result in ranked[1:] if len(best) else ():
        scores = scores_of(result)
        paired = len(scores) == len(best) and not np.isnan(differences := scores - best).all()
        figures = (np.nanmean(differences), *paired_interval(differences[None])) if paired else ()
        cells.append("{:+.1f} [{:.1f}, {:.1f}]".format(*figures) if paired else "")
    return cells if any(cells) else []


def shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(shown, value))}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def print_overview(view: Overview, folder: Path) -> None:
    console = Console(markup=False, highlight=False)
    for board in view.tables:
        columns = [rich.table.Column(Text(name), justify="right") for name in board.header]
        table = rich.table.Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for row in board.rows:
            table.add_row(*map(Text, row))
        console.print(f"\n{board.title}", style="bold", soft_wrap=True)
        # At its full width: a narrow terminal wraps lines, where rich would cut numbers short.
        Console(width=10_000).print(table)
    for failure in view.failures:
        console.print(failure, style="red", soft_wrap=True)
    console.print(*view.notes, f"Results are in {folder}", sep="\n", soft_wrap=True)


def results_csv(results: Iterable[Result], headline: Sequence[str], searches: SearchSummary) -> str:
    """`results` is read twice: for the columns, then for the rows."""
    names = [signed(name)[0] for name in headline]

    def sections(result: Result) -> list[Mapping[str, object]]:
        return [
            {"trial": result.trial, "status": result.status},
            result.swept,
            {"cases": result.cases, "seconds": round(result.seconds, 3)},
            {name: result.metrics[name] for name in [*names, *result.metrics] if name in result.metrics},
            {
                f"{name}_{end}": bound
                for name in names
                for end, bound in zip(("low", "high"), result.intervals.get(name, ()), strict=False)
            },
            {f"protocol.{key}": value for key, value in result.protocol.items()},
            {"error": result.cause}
            | ({"standing": searches.marks.get(result.trial, "")} if searches.marks else {}),
        ]

    section_of = {
        key: index for result in results for index, part in enumerate(sections(result)) for key in part
    }
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted(section_of, key=section_of.__getitem__))
    writer.writeheader()
    for result in results:
        writer.writerow({key: _cell(value) for part in sections(result) for key, value in part.items()})
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, list):
        return shown(value)
    is_formula = isinstance(value, str) and re.match(r"\s*[=+@-](?![\d.]+$)", value)
    return f"'{value}" if is_formula else value
