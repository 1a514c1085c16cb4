"""`knowsweep status`, for a run folder."""

from collections import Counter
from datetime import timedelta
from pathlib import Path

from knowsweep.engine.manifest import is_running
from knowsweep.engine.state import Pace
from knowsweep.engine.store import RunFolder
from knowsweep.report.results import Standings
from knowsweep.report.tables import overview


def print_status(folder: Path) -> None:
    run = RunFolder(folder)
    state, counts = run.state(), Counter(run.statuses.values())
    print(
        f"Trials in {folder}: "
        + ", ".join(f"{counts[each]} {each}" for each in ("complete", "pruned", "failed"))
    )
    print(_outlook(state.pace, is_running(folder)))
    view = overview(run, state.headline, Standings(run.marks(), []))
    for board in view.boards if state.headline else ():
        cells = (f"{name} {cell}" for name, cell in zip(board.header, board.rows[0], strict=True) if cell)
        print(f"Best so far ({board.title}):\n  {', '.join(cells)}")
    for failure in view.failures:
        print(failure)


def _outlook(pace: Pace | None, running: bool) -> str:
    left = f"{pace.trials_left} to go" if pace and pace.trials_left else ""
    if not running:
        return f"Not running, with {left}. The same command resumes it." if left else "Not running."
    seconds = pace.seconds_left() if pace else None
    time = "time left not yet known" if seconds is None else f"about {timedelta(seconds=round(seconds))} left"
    return f"Running: {', '.join(filter(None, (left, time)))}."
