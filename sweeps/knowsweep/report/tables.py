"""Results as leaderboards and as CSV."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from knowsweep.report.results import Result


@dataclass(frozen=True)
class Leaderboard:
    title: str
    header: list[str]
    rows: list[list[str]]


def leaderboards(results: Sequence[Result], headline: Sequence[str]) -> list[Leaderboard]:
    """One ranking of the complete trials for each protocol."""
    groups: dict[str, list[Result]] = {}
    for result in _in_trial_order(results):
        if result.status == "complete":
            title = ", ".join(f"{key} {value}" for key, value in result.protocol.items())
            groups.setdefault(title, []).append(result)
    return [_leaderboard(title, group, headline) for title, group in groups.items()]


def _leaderboard(title: str, results: Sequence[Result], headline: Sequence[str]) -> Leaderboard:
    metrics = [name for name in headline if all(name in result.metrics for result in results)]
    swept = list(dict.fromkeys(key for result in results for key in result.swept))
    rows = []
    for result in sorted(results, key=lambda result: [-result.metrics[name] for name in metrics[:1]]):
        scores = [f"{result.metrics[name]:.1f}" for name in metrics]
        if metrics and metrics[0] in result.intervals:
            scores[0] += " [{:.1f}, {:.1f}]".format(*result.intervals[metrics[0]])
        rows.append([result.trial, *(shown(result.swept.get(key, "")) for key in swept), *scores])
    short = [key.rpartition(".")[2] for key in swept]
    return Leaderboard(title, ["trial", *(short if len(set(short)) == len(short) else swept), *metrics], rows)


def shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(shown, value))}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def print_leaderboards(results: Sequence[Result], headline: Sequence[str], folder: Path) -> None:
    console = Console(markup=False, highlight=False)
    for board in leaderboards(results, headline):
        columns = [Column(Text(name), justify="right") for name in board.header]
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for row in board.rows:
            table.add_row(*map(Text, row))
        console.print(f"\n{board.title}", style="bold", soft_wrap=True)
        # At its full width: a narrow terminal wraps lines, where rich would cut numbers short.
        Console(width=10_000).print(table)
    for result in _in_trial_order(results):
        if result.status == "failed":
            console.print(f"Trial {result.trial} failed: {result.cause}", style="red", soft_wrap=True)
    console.print(f"Results are in {folder}", soft_wrap=True)


def results_csv(results: Sequence[Result], headline: Sequence[str]) -> str:
    rows = [
        {"trial": result.trial, "status": result.status}
        | result.swept
        | {"cases": result.cases, "seconds": round(result.seconds, 3)}
        | {name: result.metrics[name] for name in [*headline, *result.metrics] if name in result.metrics}
        | {
            f"{name}_{end}": bound
            for name in headline
            for end, bound in zip(("low", "high"), result.intervals.get(name, ()), strict=False)
        }
        | {f"protocol.{key}": value for key, value in result.protocol.items()}
        | {"error": result.cause}
        for result in _in_trial_order(results)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, list):
        return shown(value)
    is_formula = isinstance(value, str) and re.match(r"\s*[=+@-](?![\d.]+$)", value)
    return f"'{value}" if is_formula else value


def _in_trial_order(results: Sequence[Result]) -> list[Result]:
    """By number, with the final scores of searches last."""
    return sorted(
        results,
        key=lambda each: (each.trial.endswith("final"), list(map(int, re.findall(r"\d+", each.trial)))),
    )
