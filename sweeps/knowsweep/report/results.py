"""What is kept of a finished trial, and what searches concluded from theirs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, Literal

from knowsweep.settings import Settings

FINAL = "-final"  # ends the name of a winner's trial on held-out data
JOINED = " + "  # stands between the names of trials that are averaged
PARTIAL = "partial_"  # begins the names of a pruned trial's metrics


def final_name(winner: str, repeat: int) -> str:
    return f"{winner}{f'-repeat{repeat}' * bool(repeat)}{FINAL}"


def origin_of(trial: str) -> tuple[str, int]:
    """Undo `final_name`. Any other trial is its own origin."""
    winner, _, repeat = trial.removesuffix(FINAL).partition("-repeat")
    return winner, int(repeat or 0)


def signed(name: str) -> tuple[str, int]:
    """Split a name into its metric and a sign: 1 if it is better high, or -1 if low."""
    return name.removeprefix("-"), -1 if name.startswith("-") else 1


class Result(Settings):
    trial: str
    status: Literal["complete", "pruned", "failed"]
    swept: dict[str, Any]
    protocol: dict[str, Any]
    cases: int
    stages: int = 0
    seconds: float  # workers' time on its shards, without loading and shared artefacts
    metrics: dict[str, int | float]
    intervals: dict[str, tuple[float, float]]
    error: str | None
    notes: tuple[str, ...] = ()

    @property
    def cause(self) -> str:
        """The error without its traceback."""
        return (self.error or "").partition("\n")[0]


def averaged(trials: Sequence[Result]) -> Result:
    """Average the metrics that all trials have, and both ends of their intervals over cases."""
    first = trials[0]
    metrics = {
        name: fmean(each.metrics[name] for each in trials)
        for name in first.metrics
        if all(name in each.metrics for each in trials)
    }
    intervals = {
        name: tuple(map(fmean, zip(*(each.intervals[name] for each in trials), strict=True)))
        for name in first.intervals
        if all(name in each.intervals for each in trials)
    }
    name = JOINED.join(each.trial for each in trials)
    return first.model_copy(update={"trial": name, "metrics": metrics, "intervals": intervals})


def over_seeds(results: Iterable[Result]) -> Iterator[Result]:
    """Average the trials that differ in nothing but their seed."""
    repeats: dict[str, list[Result]] = {}
    for result in results:
        if "seed" in result.swept:
            run = result.trial.rpartition("/")[0]
            repeats.setdefault(repr((run, result.swept | {"seed": None}, result.protocol)), []).append(result)
        else:
            yield result
    for trials in repeats.values():
        seeds = ",".join(str(each.swept["seed"]) for each in trials)
        yield averaged(trials).model_copy(update={"swept": trials[0].swept | {"seed": seeds}})


@dataclass(frozen=True)
class SearchSummary:
    """What a sweep's searches concluded. By trial, `marks` holds winner, pareto or superseded."""

    marks: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    decided: bool = True
