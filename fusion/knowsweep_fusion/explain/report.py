"""A fusion trial's metrics, from its records."""

import math
from collections.abc import Sequence

import numpy as np

from knowsweep.questions.metrics import accuracy, cases_among
from knowsweep.report.statistics import Resamples, interval
from knowsweep.task import Record, Summary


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
    columns["comprehensiveness_gain"] = (
        columns["comprehensiveness_attention"] - columns["comprehensiveness_random"]
    )
    columns["sufficiency_gain"] = columns["sufficiency_random"] - columns["sufficiency_attention"]
    resamples = Resamples(len(measured))
    means = {name: resamples.mean(values.tolist()) for name, values in columns.items()}
    metrics = {name: float(values[0]) for name, values in means.items() if not math.isnan(values[0])}
    intervals = {name: interval(means[name][1:]) for name in metrics if name.endswith(("_gain", "_reliance"))}
    faithful = all(intervals[name][0] > 0 for name in ("comprehensiveness_gain", "sufficiency_gain"))
    counts = {
        "explained": len(measured),
        "unexplained": len(tested) - len(measured),
        "faithful": int(faithful),
    }
    return Summary(metrics | counts, intervals)
