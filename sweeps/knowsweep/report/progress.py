"""Shows progress on standard error: live bars on a terminal, plain lines in a log."""

from collections import Counter
from collections.abc import Sequence

import rich.progress
from rich.console import Console

from knowsweep.report.results import Result, signed
from knowsweep.report.tables import as_typed


def plural(kind: str, count: int = 2) -> str:
    return kind if count == 1 or kind.endswith("s") else f"{kind}s"


class Progress:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False)
        self.display = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.TextColumn("{task.description}"),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            rich.progress.TimeRemainingColumn(),
            console=self._console,
            refresh_per_second=2,
            speed_estimate_period=3600,  # a trial may take minutes
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._bars: dict[str, rich.progress.TaskID] = {}
        self.expected: Counter[str] = Counter()
        self.done: Counter[str] = Counter()

    def expect(self, kind: str, count: int) -> None:
        if kind not in self._bars:
            self._bars[kind] = self.display.add_task(plural(kind))
        self.expected[kind] += count
        self.display.update(self._bars[kind], total=self.expected[kind])

    def advance(self, kind: str, count: int, message: str = "") -> None:
        self.done[kind] += count
        self.display.advance(self._bars[kind], count)
        self.expect(kind, max(0, self.done[kind] - self.expected[kind]))  # a time budget gives no total
        if message or not self._console.is_terminal:
            line = f"{plural(kind)} {self.done[kind]}/{self.expected[kind]}  {message}"
            self.say(line.rstrip())

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True)

    def finished(self, result: Result, headline: Sequence[str]) -> None:
        names = [signed(name)[0] for name in headline]
        scores = [f"{name} {result.metrics[name]:.1f}" for name in names if name in result.metrics]
        reached = f"{result.stages} stages" if result.stages else f"{result.cases} cases"
        ends = {"pruned": f"pruned after {reached}", "failed": f"failed: {result.cause}"}
        outcome = ends.get(result.status, "".join(scores[:1]))
        self.advance("trial", 1, f"#{result.trial} {outcome}  {as_typed(result.swept)}")
