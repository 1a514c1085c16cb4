"""A fusion trial's metrics and report panels, from its records. Nothing here imports torch."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from knowsweep.questions.metrics import accuracy, cases_among
from knowsweep.report.panels import Panel, Picture, Table
from knowsweep.report.statistics import Resamples, interval
from knowsweep.task import Record, Summary

_MOST_PICTURES = 8
_WITH_INTERVALS = ("_gain", "_reliance")


def summarise(records: Sequence[Record]) -> Summary:
    cases = cases_among(records)
    coverage = [case["coverage"] for case in cases if "coverage" in case]
    means = {name: float(np.mean([each[name] for each in coverage])) for name in (coverage or [{}])[0]}
    encoder = {name: value for case in cases for name, value in case.get("graph_encoder", {}).items()}
    tested = [case["faithfulness"] for case in cases if "faithfulness" in case]
    return accuracy(records) | _faithfulness(tested) | Summary(means | encoder)


def _faithfulness(tested: Sequence[Record]) -> Summary:
    """A question whose explained input has no concept has an empty record, and is only counted."""
    measured = [each for each in tested if each]
    if not measured:
        return Summary({"unexplained": len(tested)} if tested else {})
    columns = {name: np.array([each[name] for each in measured], float) for name in measured[0]}
    # Signed so that attention is the better ranking where they are above zero.
    is_ranked = "comprehensiveness_attention" in columns
    for name, sign in (("comprehensiveness", 1), ("sufficiency", -1)) * is_ranked:
        columns[f"{name}_gain"] = sign * columns[f"{name}_attention"] - sign * columns[f"{name}_random"]
    resamples = Resamples(len(measured))
    means = {name: resamples.mean(values.tolist()) for name, values in columns.items()}
    metrics = {name: float(values[0]) for name, values in means.items() if not math.isnan(values[0])}
    intervals = {name: interval(means[name][1:]) for name in metrics if name.endswith(_WITH_INTERVALS)}
    if is_ranked:
        metrics["faithful"] = int(
            all(intervals[f"{name}_gain"][0] > 0 for name in ("comprehensiveness", "sufficiency"))
        )
    counts = {"explained": len(measured), "unexplained": len(tested) - len(measured)}
    return Summary(metrics | counts, intervals)


def explanation_panels(records: Sequence[Record], folder: Path) -> Iterator[Panel]:
    summary = summarise(records)
    if "faithful" in summary.metrics:
        rows = [
            [name, "{:.1f} [{:.1f}, {:.1f}]".format(summary.metrics[name], *bounds)]
            for name, bounds in summary.intervals.items()
            if name.endswith(_WITH_INTERVALS)
        ]
        verdict = "is" if summary.metrics["faithful"] else "is not shown to be"
        note = f"A gain is attention's lead over a random ranking of concepts. Attention {verdict} faithful."
        yield Table("Are the explanations faithful?", ["measure", "value"], rows, note, prose_columns=1)
    for record in [record for record in records if "picture" in record][:_MOST_PICTURES]:
        # By its name alone: a record from a stranger's folder must not draw other files into the page.
        file = folder / "explanations" / Path(record["picture"]).name
        if file.is_file() and not file.is_symlink():
            outcome = ", answered right" if record["chosen"] == record["answer"] else ", answered wrong"
            title = f"Question {record['case']}" + outcome * (record["answer"] is not None)
            yield Picture(title, file.read_bytes())
