"""What a trial with many edits reports beside its final scores."""

from collections.abc import Sequence

from knowsweep.report.statistics import Resamples, interval
from knowsweep.task import Record, Summary
from knowsweep_editing.evaluation.metrics import combined_metrics

_NAMED_CONFLICTS = 10


def summarise_stages(stages: Sequence[Record], cases: Sequence[Record]) -> Summary:
    scores = [each for stage in stages for each in stage["immediate"].values()]
    immediate = {
        f"immediate_{name}": values
        for name, values in (combined_metrics(scores, Resamples(len(scores)).mean) if scores else {}).items()
        if name in ("avg", "efficacy", "generality", "locality")
    }
    lost = [f"{case['case']} to {case['overruled_by']}" for case in cases if "overruled_by" in case]
    metrics = {
        **{name: float(values[0]) for name, values in immediate.items()},
        **stages[-1]["checkpoint"],
        **{f"before_{name}": value for name, value in stages[0]["unedited"].items()},
        "conflicts": len(lost),
    }
    curves = {name: [stage["checkpoint"][name] for stage in stages] for name in stages[0]["checkpoint"]}
    more = ", and more in cases.jsonl" if len(lost) > _NAMED_CONFLICTS else ""
    note = f"Edits that lost to a later one of the same prompt: {', '.join(lost[:_NAMED_CONFLICTS])}{more}."
    return Summary(
        metrics,
        {name: interval(values[1:]) for name, values in immediate.items()},
        curves={"edits": [stage["edits"] for stage in stages], **curves},
        notes={"conflicts": note} if lost else {},
    )
